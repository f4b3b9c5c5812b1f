// The example's operator, for the stand-in. It is compiled against the example's own header.
#include "aclnn_bias_leaky_relu.h"
#include "custom.h"

using namespace standin;

namespace {

Plan bias_leaky_relu(const aclTensor* x, const aclTensor* bias, double slope, const aclTensor* out) {
    std::vector<Argument> inputs{argument("x", x)};
    if (bias) inputs.push_back(argument("biasOptional", bias));
    return map_floats(inputs, {argument("out", out)}, [=](auto in, auto result) {
        float y = bias ? in[0] + in[1] : in[0];
        *result = y >= 0 ? y : slope * y;
    });
}

}  // namespace

CUSTOM_OPERATOR(aclnnBiasLeakyRelu, (const aclTensor* x, const aclTensor* bias, double slope, const aclTensor* out),
                bias_leaky_relu(x, bias, slope, out))
