// The two phases, for any operator: it supplies only its checks and its kernel, as a Plan.
#pragma once
#include "values.h"

namespace standin {

struct Operand {
    const Tensor* tensor;
    char* first;  // the view's first element, in memory that the host can read
};
// `spoiled` says that an output overlaps an input other than as the identical view: the answer must then be wrong.
using Kernel = std::function<void(const std::vector<Operand>& inputs_then_outputs, bool spoiled)>;

struct Plan {
    std::vector<TensorPtr> inputs, outputs;
    Kernel kernel;  // null for an empty operation
    // If not 0, the workspace has this size, and is the kernel's last operand, with whatever it held before.
    uint64_t workspace = 0;
    std::vector<DescriptorPtr> descriptors = {};  // finish_planning fills this in
};

void begin_planning(uint64_t* workspace_size, Handle* executor);
void finish_planning(const char* operation, Plan plan, uint64_t* workspace_size, Handle* executor);
void launch(Call& call, uintptr_t workspace, uint64_t workspace_size, Handle executor, Handle stream);
[[noreturn]] void crash();  // with SIGSEGV, and no core file

}  // namespace standin

#define STANDIN_LIST(...) __VA_ARGS__
// Defines both phases of `name`. `parameters` is the parenthesised list that precedes the size and the executor.
#define STANDIN_OPERATOR(name, parameters, plan)                                                       \
    extern "C" int name##GetWorkspaceSize(STANDIN_LIST parameters, uint64_t* size, Handle* executor) { \
        return enter(__func__, [&](Call&) {                                                            \
            begin_planning(size, executor);                                                            \
            finish_planning(#name, plan, size, executor);                                              \
        });                                                                                            \
    }                                                                                                  \
    extern "C" int name(uintptr_t workspace, uint64_t size, Handle executor, Handle stream) {          \
        return enter_raw(__func__, [&](Call& call) { launch(call, workspace, size, executor, stream); }); \
    }
