"""All that we use of CANN's C interface, as data. `.ci/check_cann.py` holds it against Huawei's headers."""

import ctypes
from enum import IntEnum
from typing import Any, NamedTuple

from opfarm_proto.kinds import KINDS


class Signature(NamedTuple):
    parameters: tuple[str, ...] = ()
    result: str = "aclError"
    # It never waits, so it keeps the GIL: winning that back would cost more than the call.
    quick: bool = False


_COPY = ("void*", "size_t", "const void*", "size_t", "aclrtMemcpyKind")
_DIMENSIONS = ("const int64_t*", "uint64_t")
_COLLECTIONS = {
    "IntArray": "const int64_t*",
    "FloatArray": "const float*",
    "BoolArray": "const bool*",
    "TensorList": "const aclTensor* const*",
    "ScalarList": "const aclScalar* const*",
}

# In libacl_rt.so.
RUNTIME = {
    "aclInit": Signature(("const char*",)),
    "aclFinalize": Signature(),
    "aclGetRecentErrMsg": Signature(result="const char*", quick=True),
    "aclsysGetVersionStr": Signature(("char*", "char*")),
    "aclrtGetSocName": Signature(result="const char*"),
    "aclrtGetDeviceCount": Signature(("uint32_t*",)),
    "aclrtSetDevice": Signature(("int32_t",)),
    "aclrtResetDevice": Signature(("int32_t",)),
    "aclrtSetDeviceSatMode": Signature(("aclrtFloatOverflowMode",)),
    "aclrtSetOpExecuteTimeOut": Signature(("uint32_t",)),
    "aclrtGetCurrentContext": Signature(("aclrtContext*",)),
    "aclrtSetCurrentContext": Signature(("aclrtContext",)),
    "aclrtGetMemInfo": Signature(("aclrtMemAttr", "size_t*", "size_t*")),
    "aclrtMalloc": Signature(("void**", "size_t", "aclrtMemMallocPolicy")),
    "aclrtMallocHost": Signature(("void**", "size_t")),
    "aclrtFree": Signature(("void*",)),
    "aclrtFreeHost": Signature(("void*",)),
    "aclrtMemcpy": Signature(_COPY),
    "aclrtMemcpyAsync": Signature((*_COPY, "aclrtStream")),
    "aclrtMemsetAsync": Signature(("void*", "size_t", "int32_t", "size_t", "aclrtStream")),
    "aclrtCreateStream": Signature(("aclrtStream*",)),
    "aclrtDestroyStream": Signature(("aclrtStream",)),
    "aclrtSynchronizeStream": Signature(("aclrtStream",)),
    "aclrtCreateEvent": Signature(("aclrtEvent*",)),
    "aclrtDestroyEvent": Signature(("aclrtEvent",)),
    "aclrtRecordEvent": Signature(("aclrtEvent", "aclrtStream")),
    "aclrtStreamWaitEvent": Signature(("aclrtStream", "aclrtEvent")),
    "aclrtEventElapsedTime": Signature(("float*", "aclrtEvent", "aclrtEvent")),
}

# In libnnopbase.so.
DESCRIPTORS = {
    "aclCreateTensor": Signature(
        (*_DIMENSIONS, "aclDataType", "const int64_t*", "int64_t", "aclFormat", *_DIMENSIONS, "void*"),
        result="aclTensor*",
        quick=True,
    ),
    "aclCreateScalar": Signature(("void*", "aclDataType"), result="aclScalar*", quick=True),
    # Each takes the address of its members and their count. A list then owns its members, and destroys them.
    **{
        f"aclCreate{name}": Signature((members, "uint64_t"), result=f"acl{name}*", quick=True)
        for name, members in _COLLECTIONS.items()
    },
    **{
        f"aclDestroy{name}": Signature((f"const acl{name}*",), quick=True)
        for name in ("Tensor", "Scalar", *_COLLECTIONS)
    },
    "aclSetAclOpExecutorRepeatable": Signature(("aclOpExecutor*",)),
    "aclDestroyAclOpExecutor": Signature(("aclOpExecutor*",)),
}

# What follows an operator's name in that of its first phase.
PHASE_1 = "GetWorkspaceSize"
# An operator's first phase takes its own parameters, each by its kind, and then these two.
PARAMETER_TYPES = {name: kind.c_type for name, kind in KINDS.items()} | {"string": "const char*"}
PHASE_1_RESULTS = ("uint64_t*", "aclOpExecutor**")
PHASE_2 = Signature(("void*", "uint64_t", "aclOpExecutor*", "aclrtStream"))


class Acl(IntEnum):
    """CANN's constants, each named as in its headers less the leading ACL_."""

    FORMAT_NCHW = 0
    FORMAT_ND = 2
    FORMAT_NCDHW = 30
    FORMAT_NCL = 47
    DDR_MEM = 0
    HBM_MEM = 1
    MEM_MALLOC_HUGE_FIRST = 0
    MEMCPY_HOST_TO_DEVICE = 1
    MEMCPY_DEVICE_TO_HOST = 2
    MEMCPY_DEVICE_TO_DEVICE = 3
    RT_OVERFLOW_MODE_INFNAN = 1
    PKG_VERSION_MAX_SIZE = 128

    FLOAT = 0
    FLOAT16 = 1
    INT8 = 2
    INT32 = 3
    UINT8 = 4
    INT16 = 6
    UINT16 = 7
    UINT32 = 8
    INT64 = 9
    UINT64 = 10
    DOUBLE = 11
    BOOL = 12
    COMPLEX64 = 16
    COMPLEX128 = 17
    BF16 = 27
    FLOAT8_E5M2 = 35
    FLOAT8_E4M3FN = 36

    ERROR_REPEAT_INITIALIZE = 100002
    ERROR_COMPILING_STUB_MODE = 100039
    ERROR_RT_FEATURE_NOT_SUPPORT = 207000
    ERROR_RT_MEMORY_ALLOCATION = 207001
    ERROR_RT_NO_EVENT_RESOURCE = 207007
    ERROR_RT_NO_STREAM_RESOURCE = 207008
    ERROR_RT_DEVICE_OOM = 207018
    ERROR_RT_LOST_HEARTBEAT = 507010
    ERROR_RT_AICORE_TIMEOUT = 507014
    ERROR_RT_AICORE_EXCEPTION = 507015
    ERROR_RT_AICPU_TIMEOUT = 507017
    ERROR_RT_AICPU_EXCEPTION = 507018
    ERROR_RT_VECTOR_CORE_TIMEOUT = 507034
    ERROR_RT_VECTOR_CORE_EXCEPTION = 507035
    ERROR_RT_STREAM_SYNC_TIMEOUT = 507046
    ERROR_RT_DEVICE_MEM_ERROR = 507053
    ERROR_RT_HBM_MULTI_BIT_ECC_ERROR = 507054


_RENAMED = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "BF16"}


def dtype_code(name: str) -> Acl:
    return Acl[_RENAMED.get(name, name.upper())]


_CTYPES = {
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "int8_t": ctypes.c_int8,
    "int32_t": ctypes.c_int32,
    "uint32_t": ctypes.c_uint32,
    "int64_t": ctypes.c_int64,
    "uint64_t": ctypes.c_uint64,
    "size_t": ctypes.c_size_t,
    "const char*": ctypes.c_char_p,
    **dict.fromkeys(("aclrtContext", "aclrtStream", "aclrtEvent"), ctypes.c_void_p),
    **dict.fromkeys(("aclError", "aclDataType", "aclFormat", "aclrtFloatOverflowMode"), ctypes.c_int32),
    **dict.fromkeys(("aclrtMemAttr", "aclrtMemMallocPolicy", "aclrtMemcpyKind"), ctypes.c_int32),
}


def ctype(name: str) -> Any:
    return ctypes.c_void_p if name.endswith("*") and name not in _CTYPES else _CTYPES[name]
