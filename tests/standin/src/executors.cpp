#include "executors.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

namespace standin {
namespace {

struct Executor {
    const char* operation;
    std::shared_ptr<const Plan> plan;
    Context* context;
    uint64_t workspace_size, thread, planned_at_call;
    bool repeatable;
    Progress runs;
};
auto& executors = *new std::map<Handle, Executor>;
const bool has_operator_path = getenv("ASCEND_OPP_PATH");

void hold_descriptors(const Plan& plan, int change) {
    for (auto* tensors : {&plan.inputs, &plan.outputs})
        for (const TensorPtr& tensor : *tensors) tensor->executors += change;
    for (const DescriptorPtr& descriptor : plan.descriptors) descriptor->executors += change;
}

Executor& find_executor(Handle handle, bool destroying = false) {
    if (handle && !destroying && !executors.count(handle))
        reject(561101, "reused executor: phase 2 or a destroy has freed it, or it never existed");
    Executor& executor = look_up(executors, handle, "executor", destroying);
    if (executor.thread != this_thread().id) violation("wrong thread: the executor was planned on another thread");
    return executor;
}

void destroy(Handle handle) {
    Executor& executor = executors.at(handle);
    hold_descriptors(*executor.plan, -1);
    count_live(executor.context, EXECUTORS, -1);
    executors.erase(handle);
}

bool spoiled(const Plan& plan) {
    for (const TensorPtr& output : plan.outputs)
        for (const TensorPtr& input : plan.inputs) {
            if (!input->elements || !output->elements) continue;
            bool identical = input->footprint == output->footprint && input->elements == output->elements;
            if (!identical && input->footprint.overlaps(output->footprint)) return true;
        }
    return false;
}

void hang(int64_t resumes_at_launch, uint32_t limit_seconds) {
    Time deadline = std::chrono::steady_clock::now() + std::chrono::seconds(limit_seconds);
    bool expired = false;
    ++census().hanging;
    while (control().resumes == resumes_at_launch && !expired) {
        usleep(1000);
        expired = limit_seconds && std::chrono::steady_clock::now() > deadline;
    }
    --census().hanging;
    if (expired) fail(507014, "the kernel ran past its time limit (injected hang)");
}

// The kernel's fate is settled at launch, so that "the next kernel" does not depend on timing.
Work with_injections(Work kernel, int device) {
    int64_t resumes = control().resumes;
    if (take_injection("crash kernel", device)) return crash;
    if (auto status = take_injection("fail kernel", device)) return [=] { fail(*status, "injected kernel fault"); };
    if (take_injection("skip kernel", device)) return [] {};
    if (!take_injection("hang kernel", device)) return kernel;
    return [=, limit = operator_time_limit()] {
        hang(resumes, limit);
        kernel();
    };
}

void queue_kernel(Executor& executor, const StreamPtr& stream, uintptr_t workspace) {
    const Footprint scratch{workspace, executor.workspace_size};
    if (workspace % 64) violation("misaligned: the workspace must be a multiple of 64");
    Block& scratch_block = device_block(workspace, scratch.width, "the workspace");
    queue_access(scratch_block, stream, scratch, true);
    std::vector<std::shared_ptr<char>> memory{scratch_block.at(workspace)};
    std::vector<Operand> operands;
    const auto& plan = executor.plan;
    for (auto* tensors : {&plan->inputs, &plan->outputs})
        for (const TensorPtr& tensor : *tensors) {
            operands.push_back({tensor.get(), nullptr});
            if (!tensor->elements) continue;
            const Footprint& footprint = tensor->footprint;
            Block& block = device_block(tensor->data, footprint.end() - tensor->data, "a tensor");
            if (scratch.overlaps(footprint)) violation("bad workspace: it overlaps a tensor");
            queue_access(block, stream, footprint, tensors == &plan->outputs);
            operands.back().first = memory.emplace_back(block.at(footprint.start)).get();
        }
    if (plan->workspace) operands.push_back({nullptr, memory[0].get()});
    Work kernel = [plan, size = scratch.width, memory = std::move(memory), operands = std::move(operands)] {
        if (!plan->workspace) memset(memory[0].get(), GARBAGE, size);
        plan->kernel(operands, spoiled(*plan));
    };
    submit(stream, with_injections(std::move(kernel), stream->context->device));
    executor.runs[stream] = stream->submitted;
}

}  // namespace

void crash() {
    rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    prctl(PR_SET_DUMPABLE, 0);  // a core handler behind a pipe ignores the limit
    signal(SIGSEGV, SIG_DFL);
    for (;;) *static_cast<volatile char*>(nullptr) = 0;
}

void begin_planning(uint64_t* workspace_size, Handle* executor) {
    descriptors_in_use().clear();
    current_context();
    if (!workspace_size || !executor) reject(MISSING_ARGUMENT, "null pointer: there is nowhere to put the result");
    if (!has_operator_path) fail(561107, "ASCEND_OPP_PATH is not set");
}

void finish_planning(const char* operation, Plan plan, uint64_t* workspace_size, Handle* executor) {
    int64_t largest = 0;
    for (auto* tensors : {&plan.inputs, &plan.outputs})
        for (const TensorPtr& tensor : *tensors) {
            if (tensor->refused_view) fail(INVALID_ARGUMENT, "a view reaches beyond its storage");
            largest = std::max(largest, tensor->elements);
        }
    // It grows with the operation, so that a workspace kept from a smaller one does not fit.
    *workspace_size = plan.kernel ? 512 + std::min<int64_t>(largest, 1 << 16) / 32 * 32 : 0;
    if (plan.kernel && plan.workspace) *workspace_size = plan.workspace;
    plan.descriptors.swap(descriptors_in_use());
    hold_descriptors(plan, +1);
    Context* context = &current_context();
    executors[*executor = new_handle()] = {operation,       std::make_shared<Plan>(std::move(plan)), context,
                                           *workspace_size, this_thread().id, this_thread().calls, false, {}};
    count_live(context, EXECUTORS, +1);
}

void launch(Call& call, uintptr_t workspace, uint64_t workspace_size, Handle handle, Handle stream_handle) {
    Executor& executor = find_executor(handle);
    struct Consume {
        Handle handle;
        bool due;
        ~Consume() {
            if (due) destroy(handle);
        }
    } consume{handle, !executor.repeatable};
    if (!workspace && workspace_size) {
        consume.due = true;
        reject(MISSING_ARGUMENT, "bad workspace: null with a positive size");
    }
    call.fail_if_injected();
    StreamPtr stream = find_stream(stream_handle);
    require_context(executor.context, "executor");
    if (strcmp(executor.operation, call.function) != 0)
        reject(INVALID_ARGUMENT, std::string("bad argument: the executor is one of ") + executor.operation);
    if (workspace && !workspace_size) violation("bad workspace: size 0 needs a null pointer");
    if (workspace_size < executor.workspace_size)
        violation("bad workspace: too small, " + to_string(workspace_size) + " bytes of " +
                  to_string(executor.workspace_size));
    else if (executor.plan->kernel)
        queue_kernel(executor, stream, workspace);
}

extern "C" {

int aclSetAclOpExecutorRepeatable(Handle handle) {
    return enter(__func__, [&](Call&) {
        Executor& executor = find_executor(handle);
        if (executor.thread != this_thread().id || executor.planned_at_call + 1 != this_thread().calls)
            reject(561000, "repeatable too late: another call came after phase 1");
        if (control().refuse_repeatable) fail(561000, "this executor cannot be made repeatable");
        executor.repeatable = true;
    });
}

int aclDestroyAclOpExecutor(Handle handle) {
    return enter(__func__, [&](Call&) {
        if (!observed(find_executor(handle, true).runs))
            violation("work outstanding: a run of the executor was not synchronised");
        destroy(handle);
    });
}

}  // extern "C"
}  // namespace standin
