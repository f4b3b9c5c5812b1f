#include "streams.h"

#include <thread>
#include <utility>

namespace standin {
namespace {

auto& streams = *new std::map<Handle, StreamPtr>;
uint32_t time_limit = 0;

void run(StreamPtr stream) {
    std::unique_lock lock(runtime_mutex());
    for (;;) {
        stream->wake.wait(lock, [&] { return stream->destroyed || !stream->queue.empty(); });
        if (stream->queue.empty()) return;
        auto& [due, queued] = stream->queue.front();
        if (std::chrono::steady_clock::now() < due)
            stream->wake.wait_until(lock, due, [&] { return stream->wanted > stream->finished; });
        Work work = std::move(queued);
        std::optional<Failure> fault;
        lock.unlock();
        try {
            work();
        } catch (const Failure& failure) {
            fault = failure;
        }
        lock.lock();
        if (!stream->fault) stream->fault = fault;
        stream->queue.pop_front();
        ++stream->finished;
        stream->advanced.notify_all();
    }
}

int64_t stream_limit() {
    if (control().max_streams >= 0) return control().max_streams;
    return family() == F910 ? 2048 : family() == F310P ? 1024 : family() == F310B ? 512 : 1984;
}

// An injected fault arrives after the work, as a real one does; an injected timeout leaves the work outstanding.
void synchronise(Call& call, Handle handle, int timeout_ms) {
    constexpr int TIMED_OUT = 507046;
    StreamPtr stream = find_stream(handle);
    if (timeout_ms == 0 || timeout_ms < -1)
        reject(BAD_PARAMETER, "bad timeout: " + to_string(timeout_ms) + " is neither positive nor -1");
    auto injected = call.injection();
    if (injected == TIMED_OUT) fail_as_injected(TIMED_OUT);
    Progress progress = progress_of(stream);
    if (!wait_for(call.lock, *stream, stream->submitted, timeout_ms)) fail(TIMED_OUT, "the stream is still busy");
    observe(progress);
    if (injected) fail_as_injected(*injected);
    if (auto fault = std::exchange(stream->fault, std::nullopt)) throw *fault;
}

}  // namespace

StreamPtr find_stream(Handle handle) {
    current_context();
    StreamPtr stream = look_up(streams, handle, "stream");
    require_context(stream->context, "stream");
    return stream;
}

void submit(const StreamPtr& stream, Work work) {
    auto due = std::chrono::steady_clock::now() + std::chrono::microseconds(control().delay_us);
    stream->queue.emplace_back(due, std::move(work));
    if (stream->submitted++ == 0) std::thread(run, stream).detach();
    if (stream->queue.size() == 1) stream->wake.notify_one();
}

Progress progress_of(const StreamPtr& stream) {
    Progress& awaited = stream->awaited;
    for (auto entry = awaited.begin(); entry != awaited.end();)
        entry = entry->second <= entry->first->observed ? awaited.erase(entry) : std::next(entry);
    Progress progress = awaited;
    progress[stream] = stream->submitted;
    return progress;
}

bool wait_for(std::unique_lock<std::mutex>& lock, Stream& stream, uint64_t tasks, int timeout_ms) {
    auto done = [&] { return stream.finished >= tasks; };
    if (done()) return true;
    stream.wanted = std::max(stream.wanted, tasks);
    stream.wake.notify_one();
    if (timeout_ms >= 0) return stream.advanced.wait_for(lock, std::chrono::milliseconds(timeout_ms), done);
    stream.advanced.wait(lock, done);
    return true;
}

void observe(const Progress& progress) {
    for (auto& [stream, tasks] : progress) stream->observed = std::max(stream->observed, tasks);
}

bool observed(const Progress& progress) {
    for (auto& [stream, tasks] : progress)
        if (stream->observed < tasks) return false;
    return true;
}

uint32_t operator_time_limit() { return time_limit; }

extern "C" {

int aclrtCreateStream(Handle* handle) {
    return enter(__func__, [&](Call&) {
        Context& context = current_context();
        if (!context.mode_chosen && family() != F910 && family() != F310P && family() != F310B)
            violation("start-up order: the inf/NaN mode was not set before this stream");
        if (context.live[STREAMS] >= stream_limit()) fail(207008, "the device has no stream left");
        result_slot(handle) = new_handle();
        (streams[*handle] = std::make_shared<Stream>())->context = &context;
        count_live(&context, STREAMS, +1);
    });
}

int aclrtDestroyStream(Handle handle) {
    return enter(__func__, [&](Call&) {
        StreamPtr stream = look_up(streams, handle, "stream", true);
        require_context(stream->context, "stream");
        if (stream->observed < stream->submitted) violation("work outstanding: the stream was not synchronised");
        stream->destroyed = true;
        stream->awaited.clear();
        stream->wake.notify_one();
        streams.erase(handle);
        count_live(stream->context, STREAMS, -1);
    });
}

int aclrtSynchronizeStream(Handle handle) {
    return enter_raw(__func__, [&](Call& call) { synchronise(call, handle, -1); });
}

int aclrtSynchronizeStreamWithTimeout(Handle handle, int32_t timeout_ms) {
    return enter_raw(__func__, [&](Call& call) { synchronise(call, handle, timeout_ms); });
}

int aclrtStreamQuery(Handle handle, int32_t* busy) {
    return enter(__func__, [&](Call&) {
        StreamPtr stream = find_stream(handle);
        result_slot(busy) = stream->finished < stream->submitted;
        if (!*busy) observe(progress_of(stream));
    });
}

int aclrtSetOpExecuteTimeOut(uint32_t seconds) {
    return enter(__func__, [&](Call&) {
        current_context();
        time_limit = seconds;
    });
}

}  // extern "C"
}  // namespace standin
