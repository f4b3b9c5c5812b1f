"""How errors and connections look in gRPC."""

import ipaddress
from typing import Any, NoReturn

import grpc

from opfarm_proto import errors
from opfarm_proto.v1.runtime_pb2 import Error

CHUNK_BYTES = 1 << 20
MESSAGE_BYTES = 3 << 20  # Of tensor data, in one message from the SDK.
COPIED_BYTES = 32 << 20  # In one chunk that the server expands or copies for itself.
LARGEST_MESSAGE = 4 << 20  # As in gRPC.
SESSION_KEY = "opfarm-session"
TOKEN_KEY = "authorization"
_KIND_KEY = "opfarm-error"
_STATUS_KEY = "opfarm-status"
_MESSAGE_CHARACTERS = 600  # Percent-encoded, the worst case still fits gRPC's 8 KiB of metadata.

# A frozen or cut-off peer is dropped after 25 s. One that is merely busy answers pings from gRPC's own threads.
KEEPALIVE_OPTIONS = (
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 15_000),
    ("grpc.http2.ping_timeout_ms", 15_000),
    ("grpc.http2.max_pings_without_data", 0),
)

_KINDS: dict[type[errors.Error], tuple[Error.Kind, grpc.StatusCode]] = {
    errors.Error: (Error.INTERNAL, grpc.StatusCode.INTERNAL),
    errors.OperatorError: (Error.OPERATOR, grpc.StatusCode.INVALID_ARGUMENT),
    errors.InvalidArgument: (Error.INVALID_ARGUMENT, grpc.StatusCode.INVALID_ARGUMENT),
    errors.InvalidHandle: (Error.INVALID_HANDLE, grpc.StatusCode.NOT_FOUND),
    errors.UnwrittenTensor: (Error.UNWRITTEN_TENSOR, grpc.StatusCode.FAILED_PRECONDITION),
    errors.QuotaExceeded: (Error.QUOTA_EXCEEDED, grpc.StatusCode.RESOURCE_EXHAUSTED),
    errors.DeviceFault: (Error.DEVICE_FAULT, grpc.StatusCode.DATA_LOSS),
    errors.KernelFault: (Error.KERNEL_FAULT, grpc.StatusCode.DATA_LOSS),
    errors.KernelTimeout: (Error.KERNEL_TIMEOUT, grpc.StatusCode.DATA_LOSS),
    errors.HardwareFault: (Error.HARDWARE_FAULT, grpc.StatusCode.DATA_LOSS),
    errors.SessionLost: (Error.SESSION_LOST, grpc.StatusCode.NOT_FOUND),
    errors.PoolTimeout: (Error.POOL_TIMEOUT, grpc.StatusCode.DEADLINE_EXCEEDED),
    errors.ImpossibleRequest: (Error.IMPOSSIBLE_REQUEST, grpc.StatusCode.FAILED_PRECONDITION),
    errors.TokenRefused: (Error.TOKEN_REFUSED, grpc.StatusCode.UNAUTHENTICATED),
    # Not UNAVAILABLE, which clients and proxies take as leave to retry.
    errors.Unavailable: (Error.UNAVAILABLE, grpc.StatusCode.ABORTED),
}
_CLASSES = {kind: cls for cls, (kind, _) in _KINDS.items()}


def to_message(error: errors.Error) -> Error:
    return Error(kind=_KINDS[type(error)][0], status=error.status, message=error.message[:4000])


def from_message(message: Error) -> errors.Error:
    return _CLASSES.get(message.kind, errors.Error)(message.message, message.status)


def set_status(context: grpc.ServicerContext, error: errors.Error) -> tuple[grpc.StatusCode, str]:
    """Make a call end with this error."""
    kind, code = _KINDS[type(error)]
    details = str(type(error)(error.message[:_MESSAGE_CHARACTERS], error.status))
    context.set_trailing_metadata(((_KIND_KEY, Error.Kind.Name(kind)), (_STATUS_KEY, str(error.status))))
    context.set_code(code)
    context.set_details(details)
    return code, details


def abort(context: grpc.ServicerContext, error: errors.Error) -> NoReturn:
    context.abort(*set_status(context, error))


def from_call(call: Any) -> errors.Error | None:
    """The error that an opfarm server ended this call with, or None if it ended some other way."""
    metadata = dict(call.trailing_metadata() or ())
    if _KIND_KEY not in metadata:
        return None
    status = int(metadata[_STATUS_KEY])
    kind = metadata[_KIND_KEY] if metadata[_KIND_KEY] in Error.Kind.keys() else None  # noqa: SIM118
    return from_message(Error(kind=kind, status=status, message=call.details().removesuffix(f" ({status})")))


def channel_options(address: str) -> tuple[tuple[str, int], ...]:
    return (
        *KEEPALIVE_OPTIONS,
        ("grpc.enable_http_proxy", int(not is_local(address))),
        ("grpc.enable_retries", 0),
        # A connection of its own, with no back-off left over from another's failures.
        ("grpc.use_local_subchannel_pool", 1),
    )


def open_channel(address: str, credentials: grpc.ChannelCredentials | None) -> grpc.Channel:
    if credentials is not None:
        return grpc.secure_channel(address, credentials, channel_options(address))
    return grpc.insecure_channel(address, channel_options(address))


def bearer(token: str | None) -> tuple[tuple[str, str], ...]:
    """The metadata that shows this token, if there is one."""
    return ((TOKEN_KEY, f"Bearer {token}"),) if token else ()


def is_local(address: str) -> bool:
    """Whether HOST:PORT or unix:PATH can be reached from this machine only."""
    host = address.rpartition(":")[0].strip("[]")
    if address.startswith("unix:") or host.lower() == "localhost":
        return True
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
