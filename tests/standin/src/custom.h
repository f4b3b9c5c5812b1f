// For operators that are defined with the types of their own header, so that the compiler holds the two together.
//
//     #include "aclnn_halve.h"
//     #include "custom.h"
//     using namespace standin;
//     CUSTOM_OPERATOR(aclnnHalve, (const aclTensor* x, aclTensor* out),
//                     map_floats({argument("x", x)}, {argument("out", out)},
//                                [](const float* in, float* result) { result[0] = in[0] / 2; }))
//
// The last part is any expression that gives a Plan (executors.h). It may refuse its arguments, as checks.h does.
#pragma once
#include "aclnn/acl_meta.h"
#include "checks.h"

namespace standin {

inline Argument argument(const char* name, const aclTensor* tensor) { return {name, Handle(tensor)}; }

inline Argument vector_argument(const char* name, const aclTensor* tensor, Dtype dtype) {
    Argument found = argument(name, tensor);
    check_dtype(found, set_of(dtype));
    if (found->shape.size() != 1 || !found->elements) refuse(std::string(name) + " needs rank 1, and some elements");
    return found;
}

inline DescriptorPtr use_required(const void* descriptor, Kind kind) {
    if (!descriptor) fail(MISSING_ARGUMENT, "a scalar, an array or a list is null");
    return use_descriptor(Handle(descriptor), kind);
}
inline DescriptorPtr use(const aclScalar* scalar) { return use_required(scalar, SCALAR); }
inline DescriptorPtr use(const aclIntArray* array) { return use_required(array, INT_ARRAY); }
inline DescriptorPtr use(const aclFloatArray* array) { return use_required(array, FLOAT_ARRAY); }
inline DescriptorPtr use(const aclBoolArray* array) { return use_required(array, BOOL_ARRAY); }

template <class Member>
std::vector<const Member*> members_as(const void* list, Kind kind) {
    std::vector<const Member*> members;
    for (Handle member : use_required(list, kind)->members) members.push_back(reinterpret_cast<const Member*>(member));
    return members;
}
inline auto members_of(const aclTensorList* list) { return members_as<aclTensor>(list, TENSOR_LIST); }
inline auto members_of(const aclScalarList* list) { return members_as<aclScalar>(list, SCALAR_LIST); }

inline double real_at(const char* at, Dtype dtype) { return cast(load(at, dtype), dtype, FLOAT64).real; }

inline double real_of(const aclScalar* scalar) {
    DescriptorPtr found = use(scalar);
    if (is_complex(found->dtype)) refuse("the scalar is " + name_of(found->dtype) + "; it must be real");
    return real_at(found->bytes.data(), found->dtype);
}

// Calls `compute` for each element, with one float for each input and room for one for each output. All are float32.
// The inputs broadcast to the outputs' shape.
inline Plan map_floats(const std::vector<Argument>& inputs, const std::vector<Argument>& outputs,
                       std::function<void(const float* in, float* result)> compute) {
    if (outputs.empty()) refuse("there is no output");
    Plan plan{{}, {}, nullptr};
    for (auto* arguments : {&inputs, &outputs})
        for (const Argument& each : *arguments) {
            check_dtype(each, set_of(FLOAT32));
            if (arguments == &inputs) check_shape(outputs[0], broadcast(each, outputs[0]));
            if (arguments == &outputs) check_shape(each, outputs[0]->shape);
            (arguments == &inputs ? plan.inputs : plan.outputs).push_back(each.tensor);
        }
    if (!outputs[0]->elements) return plan;
    plan.kernel = [compute, reads = inputs.size()](const std::vector<Operand>& operands, bool) {
        std::vector<std::vector<float*>> places(operands.size());
        for (size_t k = 0; k < operands.size(); ++k)
            walk<1>(operands.back().tensor->shape, {operands[k]},
                    [&](auto& at) { places[k].push_back(reinterpret_cast<float*>(at[0])); });
        std::vector<float> row(operands.size());
        for (size_t i = 0; i < places[0].size(); ++i) {
            for (size_t k = 0; k < reads; ++k) row[k] = *places[k][i];
            compute(row.data(), row.data() + reads);
            for (size_t k = reads; k < row.size(); ++k) *places[k][i] = row[k];
        }
    };
    return plan;
}

}  // namespace standin

#define CUSTOM_OPERATOR(name, parameters, ...)                                                                      \
    extern "C" aclnnStatus name##GetWorkspaceSize(STANDIN_LIST parameters, uint64_t* size_, aclOpExecutor** made_) { \
        return standin::enter(__func__, [&](standin::Call&) {                                                       \
            auto* executor_ = reinterpret_cast<standin::Handle*>(made_);                                            \
            standin::begin_planning(size_, executor_);                                                              \
            standin::finish_planning(#name, __VA_ARGS__, size_, executor_);                                         \
        });                                                                                                         \
    }                                                                                                               \
    extern "C" aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {      \
        return standin::enter_raw(__func__, [&](standin::Call& call) {                                              \
            standin::launch(call, uintptr_t(workspace), size, standin::Handle(executor), standin::Handle(stream));  \
        });                                                                                                         \
    }
