"""From CANN's statuses to opfarm's errors."""

from opfarm_proto.errors import (
    DeviceFault,
    Error,
    HardwareFault,
    KernelFault,
    KernelTimeout,
    OperatorError,
    QuotaExceeded,
)
from opfarm_server.backends.ascend.signatures import PHASE_1, Acl

_KNOWN: dict[int, tuple[type[Error], str]] = {
    Acl.ERROR_COMPILING_STUB_MODE: (DeviceFault, "a link stub was loaded; take CANN's devlib off LD_LIBRARY_PATH"),
    Acl.ERROR_RT_MEMORY_ALLOCATION: (QuotaExceeded, "out of device memory"),
    Acl.ERROR_RT_DEVICE_OOM: (QuotaExceeded, "out of device memory"),
    Acl.ERROR_RT_NO_EVENT_RESOURCE: (QuotaExceeded, "the device is out of events"),
    Acl.ERROR_RT_NO_STREAM_RESOURCE: (QuotaExceeded, "the device is out of streams"),
    Acl.ERROR_RT_AICORE_TIMEOUT: (KernelTimeout, "an operator timed out on the AI Core"),
    Acl.ERROR_RT_AICPU_TIMEOUT: (KernelTimeout, "an operator timed out on the AI CPU"),
    Acl.ERROR_RT_VECTOR_CORE_TIMEOUT: (KernelTimeout, "an operator timed out on the vector core"),
    Acl.ERROR_RT_AICORE_EXCEPTION: (KernelFault, "an operator raised an exception on the AI Core"),
    Acl.ERROR_RT_AICPU_EXCEPTION: (KernelFault, "an operator raised an exception on the AI CPU"),
    Acl.ERROR_RT_VECTOR_CORE_EXCEPTION: (KernelFault, "an operator raised an exception on the vector core"),
    Acl.ERROR_RT_LOST_HEARTBEAT: (HardwareFault, "the card's heartbeat was lost"),
    Acl.ERROR_RT_DEVICE_MEM_ERROR: (HardwareFault, "the card had a memory error"),
    Acl.ERROR_RT_HBM_MULTI_BIT_ECC_ERROR: (HardwareFault, "the card had a multi-bit ECC error"),
}
# By thousands: aclnn's parameter errors, and its planning errors.
_REFUSALS = (161, 561)


def error_for(function: str, status: int, text: str) -> Error:
    refused = function.endswith(PHASE_1) and status // 1000 in _REFUSALS
    cls, meaning = _KNOWN.get(status, (OperatorError if refused else DeviceFault, ""))
    outcome = "refused its arguments" if refused else "failed"
    said = f"CANN says: {text}" if text else "CANN gave no text; see its log in ~/ascend/log"
    return cls(f"{function} {outcome}{meaning and f': {meaning}'}. {said}", status)
