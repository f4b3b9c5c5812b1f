// What the library shares with the test that steers it. control.py mirrors this layout, field for field.
#pragma once
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

namespace standin {

using Shared = std::atomic<int64_t>;
enum Resource { ALLOCATIONS, PINNED, STREAMS, EVENTS, TENSORS, DESCRIPTORS, EXECUTORS, RESOURCE_KINDS };

struct Injection {
    char name[96];  // a C function, or one of the kernel faults in executors.cpp
    int64_t status, device;
    Shared skip, times;
};
struct Counter {
    char name[96];
    Shared calls;
};
struct Census {
    Shared pid, hanging, live[RESOURCE_KINDS];
};
struct Control {
    char soc_name[64], version[64], wrong_dtype[64];
    int64_t devices, memory, delay_us, max_streams, max_events;
    int64_t refuse_repeatable, departures, difference_fails_stream;
    Shared resumes, injections_used, processes_seen;
    Injection injections[256];
    Counter counters[512];
    Census processes[1024];
};

enum Family { F950, A3, A2, F910, F310P, F310B, UNLISTED };

Control& control();
Census& census();  // this process's
Family family();
bool version_before(int major, int minor);
Shared& call_counter(const char* function);
// Uses up one pending injection of that name. A device of -1 matches only injections that name no device.
std::optional<int> take_injection(const char* name, int physical_device);
void record_violation(const std::string& text);

}  // namespace standin
