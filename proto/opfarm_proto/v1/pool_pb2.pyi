from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Acknowledged(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Device(_message.Message):
    __slots__ = ["backend", "cann_version", "chip", "index", "memory", "soc"]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CANN_VERSION_FIELD_NUMBER: _ClassVar[int]
    CHIP_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    SOC_FIELD_NUMBER: _ClassVar[int]
    backend: str
    cann_version: str
    chip: str
    index: int
    memory: int
    soc: str
    def __init__(self, backend: _Optional[str] = ..., soc: _Optional[str] = ..., index: _Optional[int] = ..., chip: _Optional[str] = ..., cann_version: _Optional[str] = ..., memory: _Optional[int] = ...) -> None: ...

class DrainRequest(_message.Message):
    __slots__ = ["devices", "undo"]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedScalarFieldContainer[int]
    undo: bool
    def __init__(self, devices: _Optional[_Iterable[int]] = ..., undo: bool = ...) -> None: ...

class EndLeaseRequest(_message.Message):
    __slots__ = ["lease"]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    lease: int
    def __init__(self, lease: _Optional[int] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Grant(_message.Message):
    __slots__ = ["device", "endpoint", "endpoint_check", "lease", "server_version", "session_id", "visible_devices"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_CHECK_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    SERVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    VISIBLE_DEVICES_FIELD_NUMBER: _ClassVar[int]
    device: Device
    endpoint: str
    endpoint_check: str
    lease: int
    server_version: str
    session_id: str
    visible_devices: str
    def __init__(self, session_id: _Optional[str] = ..., endpoint: _Optional[str] = ..., device: _Optional[_Union[Device, _Mapping]] = ..., server_version: _Optional[str] = ..., endpoint_check: _Optional[str] = ..., lease: _Optional[int] = ..., visible_devices: _Optional[str] = ...) -> None: ...

class Holder(_message.Message):
    __slots__ = ["host", "job", "pid", "token", "user"]
    HOST_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    host: str
    job: str
    pid: int
    token: str
    user: str
    def __init__(self, user: _Optional[str] = ..., host: _Optional[str] = ..., job: _Optional[str] = ..., pid: _Optional[int] = ..., token: _Optional[str] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ["backend", "cards", "client_version", "exclusive", "holder", "machine", "memory", "priority", "soc", "wait"]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CARDS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_VERSION_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    MACHINE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    SOC_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    backend: str
    cards: int
    client_version: str
    exclusive: bool
    holder: Holder
    machine: str
    memory: int
    priority: int
    soc: str
    wait: float
    def __init__(self, client_version: _Optional[str] = ..., soc: _Optional[str] = ..., backend: _Optional[str] = ..., exclusive: bool = ..., priority: _Optional[int] = ..., wait: _Optional[float] = ..., memory: _Optional[int] = ..., holder: _Optional[_Union[Holder, _Mapping]] = ..., cards: _Optional[int] = ..., machine: _Optional[str] = ...) -> None: ...

class Queued(_message.Message):
    __slots__ = ["ahead", "place"]
    AHEAD_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    ahead: _containers.RepeatedCompositeFieldContainer[Holder]
    place: int
    def __init__(self, place: _Optional[int] = ..., ahead: _Optional[_Iterable[_Union[Holder, _Mapping]]] = ...) -> None: ...

class ReportProcessesRequest(_message.Message):
    __slots__ = ["processes", "session_id"]
    class Process(_message.Message):
        __slots__ = ["pid", "started"]
        PID_FIELD_NUMBER: _ClassVar[int]
        STARTED_FIELD_NUMBER: _ClassVar[int]
        pid: int
        started: float
        def __init__(self, pid: _Optional[int] = ..., started: _Optional[float] = ...) -> None: ...
    PROCESSES_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    processes: _containers.RepeatedCompositeFieldContainer[ReportProcessesRequest.Process]
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., processes: _Optional[_Iterable[_Union[ReportProcessesRequest.Process, _Mapping]]] = ...) -> None: ...

class SessionUpdate(_message.Message):
    __slots__ = ["grant", "queued"]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    grant: Grant
    queued: Queued
    def __init__(self, grant: _Optional[_Union[Grant, _Mapping]] = ..., queued: _Optional[_Union[Queued, _Mapping]] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ["devices", "holders", "queue", "server_version", "serving"]
    class DeviceStatus(_message.Message):
        __slots__ = ["device", "drained", "faults", "last_fault", "memory_used", "state", "worker_pid"]
        DEVICE_FIELD_NUMBER: _ClassVar[int]
        DRAINED_FIELD_NUMBER: _ClassVar[int]
        FAULTS_FIELD_NUMBER: _ClassVar[int]
        LAST_FAULT_FIELD_NUMBER: _ClassVar[int]
        MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        WORKER_PID_FIELD_NUMBER: _ClassVar[int]
        device: Device
        drained: bool
        faults: int
        last_fault: str
        memory_used: int
        state: str
        worker_pid: int
        def __init__(self, device: _Optional[_Union[Device, _Mapping]] = ..., state: _Optional[str] = ..., drained: bool = ..., memory_used: _Optional[int] = ..., faults: _Optional[int] = ..., last_fault: _Optional[str] = ..., worker_pid: _Optional[int] = ...) -> None: ...
    class Lease(_message.Message):
        __slots__ = ["devices", "holder", "id", "kind", "memory_used", "priority", "seconds", "state"]
        DEVICES_FIELD_NUMBER: _ClassVar[int]
        HOLDER_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
        PRIORITY_FIELD_NUMBER: _ClassVar[int]
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        devices: _containers.RepeatedScalarFieldContainer[int]
        holder: Holder
        id: int
        kind: str
        memory_used: int
        priority: int
        seconds: float
        state: str
        def __init__(self, id: _Optional[int] = ..., holder: _Optional[_Union[Holder, _Mapping]] = ..., kind: _Optional[str] = ..., state: _Optional[str] = ..., priority: _Optional[int] = ..., devices: _Optional[_Iterable[int]] = ..., seconds: _Optional[float] = ..., memory_used: _Optional[int] = ...) -> None: ...
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    SERVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    SERVING_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[Status.DeviceStatus]
    holders: _containers.RepeatedCompositeFieldContainer[Status.Lease]
    queue: _containers.RepeatedCompositeFieldContainer[Status.Lease]
    server_version: str
    serving: bool
    def __init__(self, server_version: _Optional[str] = ..., serving: bool = ..., devices: _Optional[_Iterable[_Union[Status.DeviceStatus, _Mapping]]] = ..., holders: _Optional[_Iterable[_Union[Status.Lease, _Mapping]]] = ..., queue: _Optional[_Iterable[_Union[Status.Lease, _Mapping]]] = ...) -> None: ...
