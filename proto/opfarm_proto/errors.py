"""Every error that opfarm raises, on both sides of the wire.

Error
├── OperatorError       an operator's checks or a guard refused the arguments
├── InvalidArgument     the request is malformed (also a ValueError)
├── InvalidHandle       a tensor, stream, event or executor is released, consumed or foreign
├── UnwrittenTensor     a tensor was never written, or its upload was cut short
├── QuotaExceeded       memory or a stated limit has run out
├── DeviceFault         queued work or the device failed
│   ├── KernelFault     an operator raised an exception on the card, often through its own fault
│   ├── KernelTimeout   an operator ran past its time limit
│   └── HardwareFault   the card itself failed
├── WaitTimeout         a wait ran out of time, and the work goes on (also a TimeoutError)
├── PoolTimeout         no device came free in time (also a TimeoutError)
├── ImpossibleRequest   no device could ever satisfy the request
├── TokenRefused        the server wants another token
└── Unavailable         the server cannot be reached or started
    └── SessionLost     the session has ended, and all that it held is gone
"""

PARAM_NULLPTR = 161001
PARAM_INVALID = 161002
INNER = 561000
OUT_OF_MEMORY = 207001


class Error(Exception):
    """The base of every opfarm error. `status` is the aclnn or runtime code, or 0 where none applies."""

    status = 0

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        if status is not None:
            self.status = status

    def __str__(self) -> str:
        return f"{self.message} ({self.status})" if self.status else self.message

    def again(self, context: str = "", note: str = "") -> "Error":
        """A copy to raise, so that a remembered error gathers no tracebacks and keeps no frames alive."""
        return type(self)(context + self.message + note, self.status)


class OperatorError(Error):
    """An operator's checks or a guard refused the arguments. `status` is the aclnn code."""

    status = PARAM_INVALID


class InvalidArgument(Error, ValueError):
    """The request is malformed: a bad shape, dtype, byte count or setting."""


class InvalidHandle(Error):
    """A tensor, stream, event or executor is released, consumed, of the wrong kind or from another session."""


class UnwrittenTensor(Error):
    """A tensor was read before anything wrote it, or after an upload that was cut short."""


class QuotaExceeded(Error):
    """Memory or a stated limit has run out."""


class DeviceFault(Error):
    """Queued work or the device failed, so the outputs cannot be trusted."""


class KernelFault(DeviceFault):
    """An operator raised an exception on the card. That is often the operator's fault, or its arguments'."""


class KernelTimeout(DeviceFault):
    """An operator ran past its time limit."""


class HardwareFault(DeviceFault):
    """The card itself failed, and nothing on it can be trusted."""


class WaitTimeout(Error, TimeoutError):
    """A wait ran out of time. The work goes on."""


class PoolTimeout(Error, TimeoutError):
    """No device came free in time."""


class ImpossibleRequest(Error):
    """No device could ever satisfy the request."""


class TokenRefused(Error):
    """The server wants a token, or another one."""


class Unavailable(Error):
    """The server cannot be reached or started."""


class SessionLost(Unavailable):
    """The session has ended, and all that it held is gone."""
