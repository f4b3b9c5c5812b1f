// Loading, start-up, devices, contexts and teardown.
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <vector>

#include "call.h"

namespace standin {
namespace {

std::atomic<bool> initialised{false};
auto& contexts = *new std::map<int, Context*>;  // by physical index; a reset context stays allocated for its leftovers
long child_faults_at_start;
bool had_children_at_start;

bool variable_is(const char* name, const char* value) { return getenv(name) && !strcmp(getenv(name), value); }

void die(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

__attribute__((constructor)) void on_load() {
    census();
    if (!variable_is("DISABLE_L2_CACHE", "1"))
        record_violation("libacl_rt.so: plan cache: DISABLE_L2_CACHE=1 was not set before loading");
    if (!variable_is("ASCEND_COREDUMP_SIGNAL", "none"))
        for (int number : {SIGINT, SIGTERM}) signal(number, die);
    auto before_fork = [] {
        if (initialised) record_violation("fork: subprocess: the process forked after aclInit");
    };
    pthread_atfork(before_fork, nullptr, nullptr);
}

// vfork and posix_spawn run no fork handler. Their children show as page faults once reaped, and to waitid before.
long child_faults() {
    rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt;
}

bool has_children() {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// The list ends at the first entry that is malformed, absent or out of order.
std::vector<int> visible_devices() {
    std::vector<int> visible;
    const char* text = getenv("ASCEND_RT_VISIBLE_DEVICES");
    for (int i = 0; !text && i < control().devices; ++i) visible.push_back(i);
    while (text && isdigit(*text)) {
        char* end;
        long index = strtol(text, &end, 10);
        if (index >= control().devices || (!visible.empty() && index <= visible.back())) break;
        visible.push_back(index);
        text = *end == ',' ? end + 1 : nullptr;
    }
    return visible;
}

void require_initialised() {
    if (!initialised) reject(100000, "start-up order: called before aclInit, or after aclFinalize");
}

int physical_index(int32_t id) {
    require_initialised();
    std::vector<int> visible = visible_devices();
    if (visible.empty()) fail(207004, "no device is visible");
    if (id < 0 || size_t(id) >= visible.size())
        fail(BAD_DEVICE, "device " + to_string(id) + " is not among the " + to_string(visible.size()) + " visible");
    return visible[id];
}

void report_leak(int kind, int64_t count) {
    static const char* names[] = {"allocations", "pinned allocations", "streams", "events",
                                  "tensors", "scalars, arrays or lists", "executors"};
    if (count) violation("leak: " + to_string(count) + " " + names[kind] + " still alive");
}

void close_context(Context& context) {
    for (int kind = 0; kind < RESOURCE_KINDS; ++kind) report_leak(kind, context.live[kind]);
    context.sets = 0;
}

}  // namespace

extern "C" {

int aclInit(const char*) {
    return enter_raw(__func__, [](Call& call) {
        constexpr int REPEATED = 100002;
        auto injected = call.injection();
        if (injected && *injected != REPEATED) fail_as_injected(*injected);
        if (initialised.exchange(true)) fail(REPEATED, "already initialised");
        child_faults_at_start = child_faults();
        had_children_at_start = has_children();
        if (injected) fail_as_injected(*injected);
    });
}

int aclFinalize() {
    return enter(__func__, [](Call&) {
        if (!initialised.exchange(false)) reject(100000, "teardown order: there is no aclInit to match");
        for (auto [device, context] : contexts) {
            violation("teardown order: device " + to_string(device) + " was not reset");
            close_context(*context);
        }
        contexts.clear();
        for (Resource kind : {TENSORS, DESCRIPTORS}) report_leak(kind, census().live[kind]);
        if (child_faults() != child_faults_at_start || (has_children() && !had_children_at_start))
            violation("subprocess: a child process ran after aclInit");
    });
}

const char* aclrtGetSocName() {
    return enter(__func__, [](Call&) {}) || !initialised ? nullptr : control().soc_name;
}

int aclsysGetVersionStr(const char* package, char* buffer) {
    return enter(__func__, [&](Call&) {
        if (!package || strcmp(package, "runtime") != 0) fail(100000, "the only package is runtime");
        strncpy(&result_slot(buffer), control().version, 128);
    });
}

int aclrtGetDeviceCount(uint32_t* count) {
    return enter(__func__, [&](Call&) {
        require_initialised();
        result_slot(count) = visible_devices().size();
        if (!*count) fail(207004, "no device is visible");
    });
}

int aclrtSetDevice(int32_t id) {
    return enter_raw(__func__, [&](Call& call) {
        int device = physical_index(id);
        call.fail_if_injected(device);
        Context*& context = contexts[device];
        if (!context) context = new Context{new_handle(), device};
        ++context->sets;
        this_thread().context = context;
    });
}

int aclrtResetDevice(int32_t id) {
    return enter_raw(__func__, [&](Call& call) {
        int device = physical_index(id);
        call.fail_if_injected(device);
        if (!contexts.count(device)) reject(BAD_DEVICE, "teardown order: there is no aclrtSetDevice to match");
        if (--contexts[device]->sets) return;
        close_context(*contexts[device]);
        contexts.erase(device);
    });
}

int aclrtQueryDeviceStatus(int32_t id, int32_t* status) {
    return enter_raw(__func__, [&](Call& call) {
        call.fail_if_injected(physical_index(id));
        result_slot(status) = 0;
    });
}

int aclrtSetDeviceSatMode(int32_t mode) {
    return enter_raw(__func__, [&](Call& call) {
        constexpr int UNSUPPORTED = 207000;
        Context& context = current_context();
        if (mode != 0 && mode != 1) reject(BAD_PARAMETER, "bad argument: the mode is " + to_string(mode));
        auto injected = call.injection();
        if (!injected || *injected == UNSUPPORTED) context.mode_chosen = mode == 1;
        if (injected) fail_as_injected(*injected);
        if (family() == F910 || family() == F310P || family() == F310B) fail(UNSUPPORTED, "this chip has one mode");
    });
}

int aclrtGetCurrentContext(Handle* handle) {
    return enter(__func__, [&](Call&) {
        Context* context = this_thread().context;
        if (!context || !context->sets) fail(NO_CONTEXT, "this thread has no context");
        result_slot(handle) = context->handle;
    });
}

int aclrtSetCurrentContext(Handle handle) {
    return enter_raw(__func__, [&](Call& call) {
        for (auto [device, context] : contexts) {
            if (context->handle != handle) continue;
            call.fail_if_injected(device);
            this_thread().context = context;
            return;
        }
        reject(NO_CONTEXT, "wrong context: that context was reset, or never existed");
    });
}

}  // extern "C"
}  // namespace standin
