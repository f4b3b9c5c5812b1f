// Copies and fills, at once or on a stream.
#include <cstring>

#include "memory.h"

namespace standin {
namespace {

enum Kind { TO_DEVICE = 1, TO_HOST = 2, ON_DEVICE = 3 };

struct End {
    Block* block;  // null for pageable host memory
    std::shared_ptr<char> bytes;
};

// Without a stream the access is judged as happening now.
End open_end(uintptr_t address, size_t count, bool on_device, const StreamPtr& stream, bool writes) {
    const char* what = writes ? "the destination" : "the source";
    if (!address) reject(100000, std::string("null pointer: ") + what + " is null");
    Block* block = on_device ? &device_block(address, count, what) : block_at(address);
    if (!block) return {nullptr, {std::shared_ptr<char>(), reinterpret_cast<char*>(address)}};
    if (!on_device && !block->pinned) reject(100000, std::string("wrong memory: ") + what + " is not on the host");
    check_bounds(*block, address, count, what);
    if (stream) queue_access(*block, stream, {address, count}, writes);
    else immediate_access(*block, {address, count}, writes);
    return {block, block->at(address)};
}

void check_count(size_t count, size_t capacity) {
    current_context();
    if (!count) reject(100000, "size 0: there is nothing to copy or fill");
    if (count > capacity)
        reject(100000, "out of bounds: " + to_string(count) + " bytes into a capacity of " + to_string(capacity));
}

void perform(Call& call, const StreamPtr& stream, Work work) {
    if (stream) return submit(stream, std::move(work));
    call.lock.unlock();
    work();
    call.lock.lock();
}

void copy(Call& call, uintptr_t to, size_t capacity, uintptr_t from, size_t count, int kind, const StreamPtr& stream) {
    check_count(count, capacity);
    if (kind < TO_DEVICE || kind > ON_DEVICE) reject(100000, "bad argument: the kind of copy is " + to_string(kind));
    if (kind == ON_DEVICE && (to % 64 || from % 64))
        reject(100000, "misaligned: both ends of a copy on the device must be multiples of 64");
    if (kind == ON_DEVICE && Footprint{to, count}.overlaps({from, count}))
        reject(100000, "bad argument: the ends of the copy overlap");
    End source = open_end(from, count, kind != TO_DEVICE, stream, false);
    End target = open_end(to, count, kind != TO_HOST, stream, true);
    perform(call, stream, [=] { memcpy(target.bytes.get(), source.bytes.get(), count); });
    if (!stream || (source.block && target.block)) return;
    Progress progress = progress_of(stream);
    wait_for(call.lock, *stream, stream->submitted);
    observe(progress);
}

void fill(Call& call, uintptr_t address, size_t capacity, int value, size_t count, const StreamPtr& stream) {
    check_count(count, capacity);
    Block* block = block_at(address);
    End target = open_end(address, count, !(block && block->pinned), stream, true);
    perform(call, stream, [=] { memset(target.bytes.get(), value, count); });
}

}  // namespace

extern "C" {

int aclrtMemcpy(uintptr_t to, size_t capacity, uintptr_t from, size_t count, int32_t kind) {
    return enter(__func__, [&](Call& call) { copy(call, to, capacity, from, count, kind, nullptr); });
}

int aclrtMemcpyAsync(uintptr_t to, size_t capacity, uintptr_t from, size_t count, int32_t kind, Handle stream) {
    return enter(__func__, [&](Call& call) { copy(call, to, capacity, from, count, kind, find_stream(stream)); });
}

int aclrtMemset(uintptr_t address, size_t capacity, int32_t value, size_t count) {
    return enter(__func__, [&](Call& call) { fill(call, address, capacity, value, count, nullptr); });
}

int aclrtMemsetAsync(uintptr_t address, size_t capacity, int32_t value, size_t count, Handle stream) {
    return enter(__func__, [&](Call& call) { fill(call, address, capacity, value, count, find_stream(stream)); });
}

}  // extern "C"
}  // namespace standin
