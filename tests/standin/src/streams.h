// Streams, and what the host can know about their progress. Everything here needs the runtime's mutex.
#pragma once
#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>

#include "call.h"

namespace standin {

struct Stream;
using StreamPtr = std::shared_ptr<Stream>;
using Time = std::chrono::steady_clock::time_point;
// A vector clock: for each stream, the number of its tasks that come before some point.
using Progress = std::map<StreamPtr, uint64_t>;
// Runs on the stream's thread without the mutex, and may throw a Failure, which becomes the stream's fault.
using Work = std::function<void()>;

struct Stream {
    Context* context = nullptr;
    std::deque<std::pair<Time, Work>> queue;
    uint64_t submitted = 0, finished = 0;
    uint64_t wanted = 0;    // someone waits for this many tasks, so they skip the delay
    uint64_t observed = 0;  // the host was told of this many; rules are judged by it, never by lucky timing
    Progress awaited;       // the work of other streams that comes before the next task
    std::optional<Failure> fault;
    bool destroyed = false;
    std::condition_variable wake, advanced;
};

StreamPtr find_stream(Handle handle);
void submit(const StreamPtr& stream, Work work);
Progress progress_of(const StreamPtr& stream);
// False when the time ran out. A negative timeout waits for ever.
bool wait_for(std::unique_lock<std::mutex>& lock, Stream& stream, uint64_t tasks, int timeout_ms = -1);
void observe(const Progress& progress);
bool observed(const Progress& progress);
uint32_t operator_time_limit();  // in seconds; 0 for none

}  // namespace standin
