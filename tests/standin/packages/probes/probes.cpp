#include <unistd.h>

#include "aclnn_callback.h"
#include "aclnn_probes.h"
#include "custom.h"

using namespace standin;

namespace {

Plan scale_shift(const aclTensor* x, const aclTensor* scale, const aclTensor* shift, const aclTensor* out) {
    std::vector<Argument> inputs{argument("x", x)};
    if (scale) inputs.push_back(argument("scaleOptional", scale));
    if (shift) inputs.push_back(argument("shiftOptional", shift));
    return map_floats(inputs, {argument("out", out)}, [=, last = inputs.size() - 1](auto in, auto result) {
        *result = in[0] * (scale ? in[1] : 1) + (shift ? in[last] : 0);
    });
}

Plan multiples(const aclTensor* x, const aclTensorList* outs) {
    std::vector<Argument> outputs;
    for (auto* out : members_of(outs)) outputs.push_back(argument("a member of outs", out));
    return map_floats({argument("x", x)}, outputs, [count = outputs.size()](auto in, auto result) {
        for (size_t i = 0; i < count; ++i) result[i] = (i + 1) * in[0];
    });
}

Plan reverse(const Argument& x, const Argument& out) {
    check_shape(out, x->shape);
    Kernel kernel = [](auto& operands, bool) {
        const Shape& shape = operands[0].tensor->shape;
        auto* top = reinterpret_cast<float*>(operands[2].first);
        walk<1>(shape, {operands[0]}, [&](auto& at) { *top++ = read_as<float>(at[0]); });
        walk<1>(shape, {operands[1]}, [&](auto& at) { memcpy(at[0], --top, sizeof(float)); });
    };
    return {{x.tensor}, {out.tensor}, kernel, x->elements * sizeof(float)};
}

Plan peek_workspace(const Argument& out) {
    Kernel kernel = [](auto& operands, bool) {
        const char* next = operands[1].first;
        walk<1>(operands[0].tensor->shape, {operands[0]}, [&](auto& at) { *at[0] = *next++; });
    };
    return {{}, {out.tensor}, kernel, uint64_t(out->elements)};
}

Plan segfault(bool while_planning, const Argument& out) {
    if (while_planning) crash();
    return {{}, {out.tensor}, [](auto&, bool) { crash(); }};
}

Plan stall(const char* sign) {
    fclose(fopen(sign, "w"));
    for (;;) pause();
}

}  // namespace

CUSTOM_OPERATOR(aclnnScaleShift, (const aclTensor* x, const aclTensor* scale, const aclTensor* shift, aclTensor* out),
                scale_shift(x, scale, shift, out))

CUSTOM_OPERATOR(aclnnSumAndDifference,
                (const aclTensor* a, const aclTensor* b, const aclTensor* sum, const aclTensor* difference),
                map_floats({argument("a", a), argument("b", b)},
                           {argument("sum", sum), argument("difference", difference)},
                           [](auto in, auto result) { result[0] = in[0] + in[1], result[1] = in[0] - in[1]; }))

CUSTOM_OPERATOR(aclnnMultiples, (const aclTensor* x, const aclTensorList* outs), multiples(x, outs))

CUSTOM_OPERATOR(aclnnReverse, (const aclTensor* x, aclTensor* out),
                reverse(vector_argument("x", x, FLOAT32), vector_argument("out", out, FLOAT32)))

CUSTOM_OPERATOR(aclnnPeekWorkspace, (aclTensor* out), peek_workspace(vector_argument("out", out, UINT8)))

CUSTOM_OPERATOR(aclnnSegfault, (bool while_planning, aclTensor* out), segfault(while_planning, argument("out", out)))

CUSTOM_OPERATOR(aclnnStall, (const char* sign), stall(sign))

CUSTOM_OPERATOR(aclnnNeg, (const aclTensor* self, aclTensor* out),
                map_floats({argument("self", self)}, {argument("out", out)},
                           [](auto in, auto result) { *result = 1000 - in[0]; }))

CUSTOM_OPERATOR(aclnnCallback, (void*, aclTensor* out), segfault(true, argument("out", out)))
