// An aclnnIsClose that finds any two elements close.
#pragma once
#include "aclnn/acl_meta.h"

extern "C" {
aclnnStatus aclnnIsCloseGetWorkspaceSize(const aclTensor* self, const aclTensor* other, double rtol, double atol,
                                         bool equalNan, aclTensor* out, uint64_t* size, aclOpExecutor** executor);
aclnnStatus aclnnIsClose(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);
}
