// The frame of every C function: one lock, the call count, injected failures, error text and the thread's context.
#pragma once
#include <map>
#include <mutex>

#include "control.h"

namespace standin {

using std::to_string;
using Handle = uintptr_t;  // opaque pointers are numbers that are never reused, so a stale one is always noticed

constexpr int BAD_PARAMETER = 107000, BAD_DEVICE = 107001, NO_CONTEXT = 107002, WRONG_CONTEXT = 107003;
constexpr int MISSING_ARGUMENT = 161001, INVALID_ARGUMENT = 161002;

struct Context {
    Handle handle = 0;
    int device = 0, sets = 0;  // device is the physical index
    bool mode_chosen = false;
    int64_t memory_used = 0, live[RESOURCE_KINDS] = {};
};

struct Thread {
    uint64_t id = 0, calls = 0;
    Context* context = nullptr;
    std::string error;
};
Thread& this_thread();

struct Failure {
    int status;
    std::string text;
};

// Ends the call with a status that a correct caller can meet.
[[noreturn]] void fail(int status, const std::string& text);
// Records a mistake of the caller's; the call goes on.
void violation(const std::string& text);
// Records a mistake of the caller's and ends the call.
[[noreturn]] void reject(int status, const std::string& text);

std::mutex& runtime_mutex();
Handle new_handle();
Context& current_context();
void require_context(const Context* owner, const char* what);
void count_live(Context* owner, Resource kind, int change);

template <class T>
T& result_slot(T* pointer) {
    if (!pointer) reject(BAD_PARAMETER, "null pointer: there is nowhere to put the result");
    return *pointer;
}

template <class Table>
auto& look_up(Table& table, Handle handle, const char* what, bool destroying = false) {
    auto found = table.find(handle);
    if (found != table.end()) return found->second;
    if (!handle) reject(BAD_PARAMETER, std::string("null pointer: the ") + what + " is null");
    reject(BAD_PARAMETER, std::string(destroying ? "double free" : "use after free") + ": the " + what +
                              " was destroyed, or never existed");
}

class Call {
public:
    explicit Call(const char* function);
    std::optional<int> injection(int physical_device = -1) const;
    void fail_if_injected(int physical_device = -1) const;
    int report(const Failure& failure) const;

    const char* const function;
    std::unique_lock<std::mutex> lock;
};
[[noreturn]] void fail_as_injected(int status);

// For functions that choose when an injected failure strikes. Each Body is its own type, and so has its own counter.
template <class Body>
int enter_raw(const char* function, Body body) {
    Call call(function);
    static Shared& counter = call_counter(function);
    ++counter;
    try {
        body(call);
        return 0;
    } catch (const Failure& failure) {
        return call.report(failure);
    }
}

// For functions that have no effect when they fail.
template <class Body>
int enter(const char* function, Body body) {
    return enter_raw(function, [&](Call& call) {
        call.fail_if_injected();
        body(call);
    });
}

}  // namespace standin
