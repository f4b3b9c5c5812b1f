// Allocation. A device address is an unreadable mapping; its bytes live elsewhere.
#include "memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace standin {
namespace {

constexpr int OUT_OF_MEMORY = 207001;
constexpr size_t TILE = 4 << 20, GUARD = 4096, REMEMBERED_FREES = 4096;
constexpr size_t SKEW = 64;  // addresses have the promised alignment and no more
constexpr int UNBACKED = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

auto& blocks = *new std::map<uintptr_t, Block>;
auto& freed = *new std::deque<uintptr_t>;

size_t charged(size_t size) { return (size + 31) / 32 * 32 + 32; }
size_t reserved(size_t size) { return SKEW + size + GUARD; }

char* reserve(size_t size) {
    void* mapping = mmap(nullptr, size, PROT_NONE, UNBACKED, -1, 0);
    if (mapping == MAP_FAILED) fail(OUT_OF_MEMORY, "the host has no address space left");
    return static_cast<char*>(mapping);
}

// Large ranges are copy-on-write views of one tile, so that garbage which nobody touches costs no memory.
void map_garbage(char* start, size_t size) {
    static int tile = [] {
        int file = memfd_create("garbage", MFD_CLOEXEC);
        std::string garbage(TILE, char(GARBAGE));
        return write(file, garbage.data(), TILE) == ssize_t(TILE) ? file : -1;
    }();
    for (size_t done = 0; done < size; done += TILE)
        if (mmap(start + done, std::min(TILE, size - done), PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, tile, 0) == MAP_FAILED)
            fail(OUT_OF_MEMORY, "the host has no mapping left");
}

std::shared_ptr<char> device_bytes(size_t size) {
    if (size < TILE) return {static_cast<char*>(memset(malloc(size), GARBAGE, size)), free};
    std::shared_ptr<char> bytes(reserve(size), [size](char* start) { munmap(start, size); });
    map_garbage(bytes.get(), size);
    return bytes;
}

// Once released, pinned memory faults when the host touches it.
std::shared_ptr<char> pinned_bytes(char* mapping, size_t size) {
    map_garbage(mapping, SKEW + size);
    return {mapping + SKEW, [=](char*) { mmap(mapping, SKEW + size, PROT_NONE, UNBACKED | MAP_FIXED, -1, 0); }};
}

void allocate(uintptr_t& address, size_t size, bool pinned) {
    Context& context = current_context();
    if (!size) reject(100000, "size 0: an allocation needs at least one byte");
    size_t left = pinned ? size_t(1) << 36 : control().memory - context.memory_used;
    if (size > left || charged(size) > left)
        fail(OUT_OF_MEMORY, "out of memory: " + to_string(size) + " bytes asked, " + to_string(left) + " free");
    char* mapping = reserve(reserved(size));
    auto bytes = pinned ? pinned_bytes(mapping, size) : device_bytes(size);
    address = uintptr_t(mapping) + SKEW;
    blocks[address] = Block{&context, address, size, pinned, bytes, {}};
    if (!pinned) context.memory_used += charged(size);
    count_live(&context, pinned ? PINNED : ALLOCATIONS, +1);
}

void release(uintptr_t address, bool pinned) {
    current_context();
    Block* block = block_at(address);
    if (!block || block->address != address || block->pinned != pinned)
        reject(100000, std::string("bad free: not the start of a ") + (pinned ? "pinned" : "device") + " allocation");
    if (!block->bytes) reject(100000, "double free: the memory was freed before");
    if (!pinned) require_context(block->context, "memory");
    immediate_access(*block, {address, block->size}, true);
    if (!pinned) block->context->memory_used -= charged(block->size);
    count_live(block->context, pinned ? PINNED : ALLOCATIONS, -1);
    bool in_use = block->bytes.use_count() > 1;
    block->bytes.reset();
    block->accesses = {};
    if (pinned && in_use) return;  // queued work still needs the mapping, so its address is never given back
    freed.push_back(address);
    if (freed.size() <= REMEMBERED_FREES) return;
    munmap(reinterpret_cast<void*>(freed.front() - SKEW), reserved(blocks[freed.front()].size));
    blocks.erase(freed.front());
    freed.pop_front();
}

}  // namespace

Block* block_at(uintptr_t address) {
    auto after = blocks.upper_bound(address);
    if (after == blocks.begin()) return nullptr;
    Block& block = std::prev(after)->second;
    return address < block.address + block.size + GUARD ? &block : nullptr;
}

void check_bounds(const Block& block, uintptr_t address, size_t size, const std::string& what) {
    if (!block.bytes) reject(BAD_PARAMETER, "use after free: the memory of " + what + " was freed");
    size_t offset = address - block.address;
    if (size > block.size || offset > block.size - size)
        reject(BAD_PARAMETER, "out of bounds: " + what + " needs " + to_string(size) + " bytes at " +
                                  to_string(offset) + " of an allocation of " + to_string(block.size));
}

Block& device_block(uintptr_t address, size_t size, const std::string& what) {
    Block* block = block_at(address);
    if (!block || block->pinned) reject(BAD_PARAMETER, "wrong memory: " + what + " is not on the device");
    check_bounds(*block, address, size, what);
    require_context(block->context, "memory");
    return *block;
}

extern "C" {

int aclrtMalloc(uintptr_t* address, size_t size, int32_t /*policy*/) {
    return enter(__func__, [&](Call&) { allocate(result_slot(address), size, false); });
}

int aclrtMallocHost(uintptr_t* address, size_t size) {
    return enter(__func__, [&](Call&) { allocate(result_slot(address), size, true); });
}

int aclrtFree(uintptr_t address) {
    return enter(__func__, [&](Call&) { release(address, false); });
}

int aclrtFreeHost(uintptr_t address) {
    return enter(__func__, [&](Call&) { release(address, true); });
}

int aclrtGetMemInfo(int32_t kind, size_t* unused, size_t* total) {
    return enter(__func__, [&](Call&) {
        if (kind != 0 && kind != 1) reject(100000, "bad argument: the kind of memory is " + to_string(kind));
        result_slot(unused) = control().memory - current_context().memory_used;
        result_slot(total) = control().memory;
    });
}

}  // extern "C"
}  // namespace standin
