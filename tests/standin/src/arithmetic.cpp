// Built-in operators that opfarm knows only from their header.
#include "aclnnop/aclnn_arithmetic.h"
#include "custom.h"

using namespace standin;

CUSTOM_OPERATOR(aclnnAdd, (const aclTensor* self, const aclTensor* other, const aclScalar* alpha, aclTensor* out),
                map_floats({argument("self", self), argument("other", other)}, {argument("out", out)},
                           [scale = float(real_of(alpha))](auto in, auto result) { *result = in[0] + scale * in[1]; }))

CUSTOM_OPERATOR(aclnnMul, (const aclTensor* self, const aclTensor* other, aclTensor* out),
                map_floats({argument("self", self), argument("other", other)}, {argument("out", out)},
                           [](auto in, auto result) { *result = in[0] * in[1]; }))

CUSTOM_OPERATOR(aclnnNeg, (const aclTensor* self, aclTensor* out),
                map_floats({argument("self", self)}, {argument("out", out)},
                           [](auto in, auto result) { *result = -in[0]; }))
