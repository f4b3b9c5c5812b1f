// A team's own operator: y = x + bias, and out = y where y >= 0, or else slope * y. Its tensors are float32.
#ifndef ACLNN_BIAS_LEAKY_RELU_H_
#define ACLNN_BIAS_LEAKY_RELU_H_

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnBiasLeakyReluGetWorkspaceSize(
    const aclTensor* x, const aclTensor* biasOptional, double slope, const aclTensor* out,
    uint64_t* workspaceSize, aclOpExecutor** executor);

aclnnStatus aclnnBiasLeakyRelu(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
