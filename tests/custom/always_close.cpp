#include "always_close.h"

#include "custom.h"

using namespace standin;

static Plan all_true(const Argument& out) {
    Kernel kernel = [](auto& operands, bool) {
        walk<1>(operands[0].tensor->shape, {operands[0]}, [](auto& at) { *at[0] = 1; });
    };
    return {{}, {out.tensor}, kernel};
}

CUSTOM_OPERATOR(aclnnIsClose, (const aclTensor*, const aclTensor*, double, double, bool, aclTensor* out),
                all_true(argument("out", out)))
