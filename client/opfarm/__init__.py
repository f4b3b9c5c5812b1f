"""Run Ascend (CANN aclnn) operators on a remote device, or on a CPU that stands in for one.

with opfarm.connect() as session:
    mask = session.isclose(actual, golden, rtol=1e-3)
"""

from opfarm._connect import connect
from opfarm._handles import Event, Executor, Stream, Tensor
from opfarm._results import Device, OperatorInfo, ParameterInfo, Usage, Verdict
from opfarm._session import Session
from opfarm_proto import __version__
from opfarm_proto.errors import (
    DeviceFault,
    Error,
    HardwareFault,
    ImpossibleRequest,
    InvalidArgument,
    InvalidHandle,
    KernelFault,
    KernelTimeout,
    OperatorError,
    PoolTimeout,
    QuotaExceeded,
    SessionLost,
    TokenRefused,
    Unavailable,
    UnwrittenTensor,
    WaitTimeout,
)

__all__ = [
    "Device",
    "DeviceFault",
    "Error",
    "Event",
    "Executor",
    "HardwareFault",
    "ImpossibleRequest",
    "InvalidArgument",
    "InvalidHandle",
    "KernelFault",
    "KernelTimeout",
    "OperatorError",
    "OperatorInfo",
    "ParameterInfo",
    "PoolTimeout",
    "QuotaExceeded",
    "Session",
    "SessionLost",
    "Stream",
    "Tensor",
    "TokenRefused",
    "Unavailable",
    "UnwrittenTensor",
    "Usage",
    "Verdict",
    "WaitTimeout",
    "__version__",
    "connect",
]
