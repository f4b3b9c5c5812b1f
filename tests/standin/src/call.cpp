#include "call.h"

namespace standin {
namespace {
thread_local const char* current_function = "";
}

Thread& this_thread() {
    static std::atomic<uint64_t> threads{0};
    thread_local Thread thread{++threads, 0, nullptr, {}};
    return thread;
}

// Like all the library's state it is never destroyed: stream threads may still run while the process exits.
std::mutex& runtime_mutex() {
    static auto* mutex = new std::mutex;
    return *mutex;
}

// Above 32 bits, so that a caller who passes a handle as a C int loses it.
Handle new_handle() {
    static Handle last = 0x5a0000000000;
    return last += 16;
}

void fail(int status, const std::string& text) { throw Failure{status, text}; }
void fail_as_injected(int status) { fail(status, "injected failure"); }
void violation(const std::string& text) { record_violation(current_function + (": " + text)); }

void reject(int status, const std::string& text) {
    violation(text);
    fail(status, text);
}

Context& current_context() {
    Context* context = this_thread().context;
    if (!context || !context->sets) reject(NO_CONTEXT, "missing context: this thread has no live context");
    return *context;
}

void require_context(const Context* owner, const char* what) {
    if (owner != &current_context())
        reject(WRONG_CONTEXT, std::string("wrong context: the ") + what + " belongs to another context");
}

void count_live(Context* owner, Resource kind, int change) {
    if (owner) owner->live[kind] += change;
    census().live[kind] += change;
}

Call::Call(const char* name) : function(name), lock(runtime_mutex()) {
    current_function = name;
    ++this_thread().calls;
}

std::optional<int> Call::injection(int physical_device) const {
    if (physical_device < 0 && this_thread().context) physical_device = this_thread().context->device;
    return take_injection(function, physical_device);
}

void Call::fail_if_injected(int physical_device) const {
    if (auto status = injection(physical_device)) fail_as_injected(*status);
}

int Call::report(const Failure& failure) const {
    this_thread().error = "E" + to_string(failure.status) + ": " + function + ": " + failure.text;
    return failure.status;
}

extern "C" const char* aclGetRecentErrMsg() {
    thread_local std::string handed_out;
    int status = enter(__func__, [](Call&) { handed_out = this_thread().error; });
    this_thread().error.clear();
    return status || handed_out.empty() ? nullptr : handed_out.c_str();
}

}  // namespace standin
