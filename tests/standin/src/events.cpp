// Events: marks in one stream that the host or another stream can wait for. They never report a fault.
#include "streams.h"

namespace standin {
namespace {

struct Event {
    Context* context = nullptr;
    StreamPtr stream;  // null until recorded
    uint64_t position = 0;
    Progress before, uses;  // what its completion proves; the record and the waits that need it alive
    std::shared_ptr<Time> reached;

    bool complete() const { return stream && stream->finished >= position; }
};
auto& events = *new std::map<Handle, Event>;

Event& find_event(Handle handle, bool destroying = false) {
    current_context();
    Event& event = look_up(events, handle, "event", destroying);
    require_context(event.context, "event");
    return event;
}

bool check_recorded(const Event& event) {
    if (!event.stream) violation("event not recorded: a wait for it waits for nothing");
    return bool(event.stream);
}

int64_t event_limit() { return control().max_events >= 0 ? control().max_events : family() == F310P ? 1023 : 65000; }

}  // namespace

extern "C" {

int aclrtCreateEvent(Handle* handle) {
    return enter(__func__, [&](Call&) {
        Context& context = current_context();
        if (context.live[EVENTS] >= event_limit()) fail(207007, "the device has no event left");
        result_slot(handle) = new_handle();
        events[*handle].context = &context;
        count_live(&context, EVENTS, +1);
    });
}

int aclrtDestroyEvent(Handle handle) {
    return enter(__func__, [&](Call&) {
        Event& event = find_event(handle, true);
        if (!observed(event.uses)) violation("work outstanding: the event's record, or a wait for it, is still queued");
        count_live(event.context, EVENTS, -1);
        events.erase(handle);
    });
}

int aclrtRecordEvent(Handle handle, Handle stream_handle) {
    return enter(__func__, [&](Call&) {
        Event& event = find_event(handle);
        StreamPtr stream = find_stream(stream_handle);
        if (event.stream) violation("event recorded twice: each record needs its own event");
        event.reached = std::make_shared<Time>();
        submit(stream, [reached = event.reached] { *reached = std::chrono::steady_clock::now(); });
        event.stream = stream;
        event.position = event.uses[stream] = stream->submitted;
        event.before = progress_of(stream);
    });
}

int aclrtStreamWaitEvent(Handle stream_handle, Handle handle) {
    return enter(__func__, [&](Call&) {
        StreamPtr stream = find_stream(stream_handle);
        Event& event = find_event(handle);
        if (!check_recorded(event)) return;
        submit(stream, [source = event.stream, position = event.position] {
            std::unique_lock lock(runtime_mutex());
            wait_for(lock, *source, position);
        });
        event.uses[stream] = stream->submitted;
        for (auto& [other, tasks] : event.before)
            if (other != stream) stream->awaited[other] = std::max(stream->awaited[other], tasks);
    });
}

int aclrtQueryEventStatus(Handle handle, int32_t* complete) {
    return enter(__func__, [&](Call&) {
        Event& event = find_event(handle);
        result_slot(complete) = event.complete();
        if (*complete) observe(event.before);
    });
}

int aclrtSynchronizeEvent(Handle handle) {
    return enter(__func__, [&](Call& call) {
        Event event = find_event(handle);  // a copy, since waiting lets other threads in
        if (!check_recorded(event)) return;
        wait_for(call.lock, *event.stream, event.position);
        if (!events.count(handle)) violation("use after free: the event was destroyed during this wait");
        observe(event.before);
    });
}

int aclrtEventElapsedTime(float* milliseconds, Handle start_handle, Handle end_handle) {
    return enter(__func__, [&](Call&) {
        Event &start = find_event(start_handle), &end = find_event(end_handle);
        if (!start.stream || start.stream != end.stream)
            reject(BAD_PARAMETER, "bad argument: the events were not recorded on one stream");
        if (start.stream->observed < std::max(start.position, end.position))
            reject(BAD_PARAMETER, "work outstanding: the events are not known to be complete");
        result_slot(milliseconds) = std::chrono::duration<float, std::milli>(*end.reached - *start.reached).count();
    });
}

}  // extern "C"
}  // namespace standin
