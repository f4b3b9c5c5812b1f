// opfarm has to leave this header out, for the type of `context`.
#ifndef ACLNN_CALLBACK_H_
#define ACLNN_CALLBACK_H_

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {
#endif

ACLNN_API aclnnStatus aclnnCallbackGetWorkspaceSize(
    void* context, aclTensor* out, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnCallback(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif

#endif
