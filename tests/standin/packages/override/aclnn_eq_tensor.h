// Has the name and parameters of a built-in that opfarm declares.
#ifndef ACLNN_EQ_TENSOR_H_
#define ACLNN_EQ_TENSOR_H_

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

// Takes float32 inputs as equal if they are less than 0.5 apart, and compares others as numbers. out is bool.
ACLNN_API aclnnStatus aclnnEqTensorGetWorkspaceSize(
    const aclTensor* self, const aclTensor* other, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnEqTensor(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
