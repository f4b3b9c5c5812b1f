"""The plain values that a session returns."""

from dataclasses import dataclass

from opfarm_proto.errors import DeviceFault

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

    def __str__(self) -> str:
        if self.backend == "cpu":
            return f"CPU back end with the rules of {self.soc} (device {self.index})"
        return f"{self.chip} with CANN {self.cann_version} (device {self.index})"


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
    name: str
    parameters: tuple[ParameterInfo, ...]
    supported: bool
