// Custom operators that each exercise one thing. Their tensors are float32 unless a comment says otherwise.
#ifndef ACLNN_PROBES_H_
#define ACLNN_PROBES_H_

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

// out = x * scale + shift, with broadcasting. A null scale is 1, and a null shift 0.
ACLNN_API aclnnStatus aclnnScaleShiftGetWorkspaceSize(
    const aclTensor* x, const aclTensor* scaleOptional, const aclTensor* shiftOptional, aclTensor* out,
    uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnScaleShift(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// Two outputs, which are const as in generated headers.
ACLNN_API aclnnStatus aclnnSumAndDifferenceGetWorkspaceSize(
    const aclTensor* a, const aclTensor* b, const aclTensor* sum, const aclTensor* difference, uint64_t* workspaceSize,
    aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnSumAndDifference(
    void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// outs[i] = (i + 1) * x.
ACLNN_API aclnnStatus aclnnMultiplesGetWorkspaceSize(
    const aclTensor* x, const aclTensorList* outs, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnMultiples(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// Reverses a tensor of rank 1, through a workspace of its size.
ACLNN_API aclnnStatus aclnnReverseGetWorkspaceSize(
    const aclTensor* x, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnReverse(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// Copies a workspace that it never wrote into out, which is uint8 and has rank 1. The workspace has out's size.
ACLNN_API aclnnStatus aclnnPeekWorkspaceGetWorkspaceSize(
    aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnPeekWorkspace(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// Kills the process with SIGSEGV, in its first phase or else in its kernel.
ACLNN_API aclnnStatus aclnnSegfaultGetWorkspaceSize(
    bool whilePlanning, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnSegfault(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// Makes the file `sign`, and then never leaves its first phase.
ACLNN_API aclnnStatus aclnnStallGetWorkspaceSize(const char* sign, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnStall(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// Has the name of a built-in, but gives 1000 - self.
ACLNN_API aclnnStatus aclnnNegGetWorkspaceSize(
    const aclTensor* self, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnNeg(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
