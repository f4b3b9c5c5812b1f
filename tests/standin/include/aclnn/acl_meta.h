// The types that operators' headers use. Written for the stand-in: this is not CANN's file.
#pragma once
#include <stdint.h>

typedef int32_t aclnnStatus;
typedef void* aclrtStream;
enum aclDataType : int32_t {};  // the codes are those of standin::Dtype

struct aclOpExecutor;
struct aclTensor;
struct aclScalar;
struct aclIntArray;
struct aclFloatArray;
struct aclBoolArray;
struct aclTensorList;
struct aclScalarList;

#define ACLNN_API __attribute__((visibility("default")))
