#include "aclnn_eq_tensor.h"
#include "custom.h"

using namespace standin;

namespace {

Plan roughly_equal(const Argument& self, const Argument& other, const Argument& out) {
    check_dtype(self, BASE);
    check_dtype(other, BASE);
    check_dtype(out, set_of(BOOL));
    check_shape(out, broadcast(self, other));
    Kernel kernel = [left = self->dtype, right = other->dtype](auto& operands, bool) {
        walk<3>(operands[2].tensor->shape, {operands[0], operands[1], operands[2]}, [&](auto& at) {
            double a = real_at(at[0], left), b = real_at(at[1], right);
            *at[2] = a == b || (left == FLOAT32 && std::fabs(a - b) < 0.5);
        });
    };
    return {{self.tensor, other.tensor}, {out.tensor}, out->elements ? kernel : nullptr};
}

}  // namespace

CUSTOM_OPERATOR(aclnnEqTensor, (const aclTensor* self, const aclTensor* other, aclTensor* out),
                roughly_equal(argument("self", self), argument("other", other), argument("out", out)))
