// Operators that write all that they received into `out`, which is uint8 and has rank 1. standin.echoed reads it.
#ifndef ACLNN_ECHO_H_
#define ACLNN_ECHO_H_

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

// One parameter of each type. Every pointer may be null.
ACLNN_API aclnnStatus aclnnEchoKindsGetWorkspaceSize(
    const aclTensor* tensor, const aclScalar* scalar, const aclIntArray* ints, const aclFloatArray* floats,
    const aclBoolArray* bools, const aclTensorList* tensors, const aclScalarList* scalars, aclDataType dtype,
    char* text, bool flag, float single, double real, int8_t int8, int plain, int32_t int32, int64_t int64,
    uint64_t uint64, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnEchoKinds(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

// 44 parameters, so that integers and floats both overflow their registers.
ACLNN_API aclnnStatus aclnnEchoManyGetWorkspaceSize(
    const aclTensor* tensor_0, const aclScalar* scalar_1, const aclIntArray* ints_2, const aclFloatArray* floats_3,
    const aclBoolArray* bools_4, const aclTensorList* tensors_5, const aclScalarList* scalars_6, aclDataType dtype_7,
    char* text_8, bool flag_9, float single_10, double real_11, int8_t int8_12, int plain_13, int32_t int32_14,
    int64_t int64_15, uint64_t uint64_16, uint64_t uint64_17, int64_t int64_18, int32_t int32_19, int plain_20,
    int8_t int8_21, double real_22, float single_23, bool flag_24, char* text_25, aclDataType dtype_26,
    const aclScalarList* scalars_27, const aclTensorList* tensors_28, const aclBoolArray* bools_29,
    const aclFloatArray* floats_30, const aclIntArray* ints_31, const aclScalar* scalar_32, const aclTensor* tensor_33,
    float single_34, double real_35, int8_t int8_36, double real_37, float single_38, bool flag_39, double real_40,
    float single_41, int64_t int64_42, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnEchoMany(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
