"""Run Ascend (CANN aclnn) operators on a remote device, or on a CPU that stands in for one.

with opfarm.connect() as session:
    mask = session.isclose(actual, golden, rtol=1e-3)
"""

import importlib as _importlib
import typing as _typing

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

# These are imported on first use, because every pytest run imports this package for its plugin.
_LAZY = {
    "opfarm._connect": ("connect",),
    "opfarm._container": ("Container", "container"),
    "opfarm._handles": ("Executor", "Tensor"),
    "opfarm._streams": ("Event", "Stream"),
    "opfarm._results": ("Device", "OperatorInfo", "ParameterInfo", "Usage", "Verdict"),
    "opfarm._session": ("Session",),
    "opfarm_proto.comparison.report": ("Element", "Report"),
}

if _typing.TYPE_CHECKING:
    from opfarm._connect import connect
    from opfarm._container import Container, container
    from opfarm._handles import Executor, Tensor
    from opfarm._results import Device, OperatorInfo, ParameterInfo, Usage, Verdict
    from opfarm._session import Session
    from opfarm._streams import Event, Stream
    from opfarm_proto.comparison.report import Element, Report
else:

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names:
                globals()[name] = value = getattr(_importlib.import_module(module), name)
                return value
        raise AttributeError(f"module 'opfarm' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *(name for names in _LAZY.values() for name in names)})


__all__ = [
    "Container",
    "Device",
    "DeviceFault",
    "Element",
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
    "Report",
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
    "container",
]
