"""The plain values that a session returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from opfarm_proto.errors import DeviceFault
from opfarm_proto.v1 import runtime_pb2 as pb

_KERNEL_ERRORS = {1: "the kernel rejected its inputs", 2: "the kernel failed, or never wrote its result"}


@dataclass(frozen=True)
class Device:
    """What really runs a session's work. `chip` and `cann_version` are None on the CPU back end."""

    backend: str
    soc: str
    index: int
    chip: str | None
    cann_version: str | None
    memory: int
    host: str | None = None  # In a pool of many hosts.
    labels: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __str__(self) -> str:
        place = f"device {self.index}" + (f" of {self.host}" if self.host else "")
        if self.backend == "cpu":
            return f"CPU back end with the rules of {self.soc} ({place})"
        return f"{self.chip} with CANN {self.cann_version} ({place})"


@dataclass(frozen=True)
class Verdict:
    """PrecisionCompare's result. It is true only when the tensors are the same."""

    code: int

    def __post_init__(self) -> None:
        if self.code in _KERNEL_ERRORS:
            raise DeviceFault(f"aclnnPrecisionCompare gave no verdict: {_KERNEL_ERRORS[self.code]}", self.code)

    @property
    def same(self) -> bool:
        return self.code == 0

    def __bool__(self) -> bool:
        return self.same

    def __repr__(self) -> str:
        return f"Verdict(same={self.same}, code={self.code})"


@dataclass(frozen=True)
class Usage:
    """Bytes held by this session and by all on its device, and this session's live handles."""

    session_memory: int
    device_memory: int
    handles: int


@dataclass(frozen=True)
class ParameterInfo:
    name: str
    kind: str
    input: bool
    output: bool
    dtypes: tuple[str, ...]


@dataclass(frozen=True)
class OperatorInfo:
    """One that is not `declared` is known only by its signature. `refusal` says why this session cannot call it."""

    name: str
    parameters: tuple[ParameterInfo, ...]
    supported: bool
    declared: bool = True
    package: str = ""
    refusal: str = ""


def operator_info(entry: pb.OperatorList.Operator) -> OperatorInfo:
    parameters = tuple(ParameterInfo(p.name, p.kind, p.input, p.output, tuple(p.dtypes)) for p in entry.parameters)
    return OperatorInfo(entry.name, parameters, entry.supported, entry.declared, entry.package, entry.refusal)
