from opfarm_proto.v1 import runtime_pb2 as _runtime_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Acknowledged(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Device(_message.Message):
    __slots__ = ["backend", "cann_version", "chip", "host", "index", "labels", "memory", "soc"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CANN_VERSION_FIELD_NUMBER: _ClassVar[int]
    CHIP_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    SOC_FIELD_NUMBER: _ClassVar[int]
    backend: str
    cann_version: str
    chip: str
    host: str
    index: int
    labels: _containers.ScalarMap[str, str]
    memory: int
    soc: str
    def __init__(self, backend: _Optional[str] = ..., soc: _Optional[str] = ..., index: _Optional[int] = ..., chip: _Optional[str] = ..., cann_version: _Optional[str] = ..., memory: _Optional[int] = ..., labels: _Optional[_Mapping[str, str]] = ..., host: _Optional[str] = ...) -> None: ...

class DrainRequest(_message.Message):
    __slots__ = ["all", "devices", "host", "undo"]
    ALL_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    UNDO_FIELD_NUMBER: _ClassVar[int]
    all: bool
    devices: _containers.RepeatedScalarFieldContainer[int]
    host: str
    undo: bool
    def __init__(self, devices: _Optional[_Iterable[int]] = ..., undo: bool = ..., host: _Optional[str] = ..., all: bool = ...) -> None: ...

class EndLeaseRequest(_message.Message):
    __slots__ = ["lease", "local"]
    LEASE_FIELD_NUMBER: _ClassVar[int]
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    lease: int
    local: bool
    def __init__(self, lease: _Optional[int] = ..., local: bool = ...) -> None: ...

class GetOperatorsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ["local"]
    LOCAL_FIELD_NUMBER: _ClassVar[int]
    local: bool
    def __init__(self, local: bool = ...) -> None: ...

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
    __slots__ = ["avoid", "backend", "cards", "client_version", "exclusive", "holder", "labels", "machine", "memory", "priority", "receipt", "redirects", "soc", "ticket", "wait"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    AVOID_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CARDS_FIELD_NUMBER: _ClassVar[int]
    CLIENT_VERSION_FIELD_NUMBER: _ClassVar[int]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    HOLDER_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MACHINE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    PRIORITY_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    REDIRECTS_FIELD_NUMBER: _ClassVar[int]
    SOC_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    WAIT_FIELD_NUMBER: _ClassVar[int]
    avoid: _containers.RepeatedScalarFieldContainer[str]
    backend: str
    cards: int
    client_version: str
    exclusive: bool
    holder: Holder
    labels: _containers.ScalarMap[str, str]
    machine: str
    memory: int
    priority: int
    receipt: str
    redirects: bool
    soc: str
    ticket: str
    wait: float
    def __init__(self, client_version: _Optional[str] = ..., soc: _Optional[str] = ..., backend: _Optional[str] = ..., exclusive: bool = ..., priority: _Optional[int] = ..., wait: _Optional[float] = ..., memory: _Optional[int] = ..., holder: _Optional[_Union[Holder, _Mapping]] = ..., cards: _Optional[int] = ..., machine: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., redirects: bool = ..., receipt: _Optional[str] = ..., avoid: _Optional[_Iterable[str]] = ..., ticket: _Optional[str] = ...) -> None: ...

class Queued(_message.Message):
    __slots__ = ["ahead", "place", "receipt"]
    AHEAD_FIELD_NUMBER: _ClassVar[int]
    PLACE_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    ahead: _containers.RepeatedCompositeFieldContainer[Holder]
    place: int
    receipt: str
    def __init__(self, place: _Optional[int] = ..., ahead: _Optional[_Iterable[_Union[Holder, _Mapping]]] = ..., receipt: _Optional[str] = ...) -> None: ...

class Redirect(_message.Message):
    __slots__ = ["address", "ticket"]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    TICKET_FIELD_NUMBER: _ClassVar[int]
    address: str
    ticket: str
    def __init__(self, address: _Optional[str] = ..., ticket: _Optional[str] = ...) -> None: ...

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
    __slots__ = ["grant", "queued", "redirect"]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    REDIRECT_FIELD_NUMBER: _ClassVar[int]
    grant: Grant
    queued: Queued
    redirect: Redirect
    def __init__(self, grant: _Optional[_Union[Grant, _Mapping]] = ..., queued: _Optional[_Union[Queued, _Mapping]] = ..., redirect: _Optional[_Union[Redirect, _Mapping]] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ["devices", "etcd_trouble", "holders", "hosts", "queue", "server_version", "serving"]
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
    class Host(_message.Message):
        __slots__ = ["address", "leader", "server_version", "serving", "trouble"]
        ADDRESS_FIELD_NUMBER: _ClassVar[int]
        LEADER_FIELD_NUMBER: _ClassVar[int]
        SERVER_VERSION_FIELD_NUMBER: _ClassVar[int]
        SERVING_FIELD_NUMBER: _ClassVar[int]
        TROUBLE_FIELD_NUMBER: _ClassVar[int]
        address: str
        leader: bool
        server_version: str
        serving: bool
        trouble: str
        def __init__(self, address: _Optional[str] = ..., leader: bool = ..., serving: bool = ..., server_version: _Optional[str] = ..., trouble: _Optional[str] = ...) -> None: ...
    class Lease(_message.Message):
        __slots__ = ["arrival", "devices", "holder", "host", "id", "kind", "memory_used", "priority", "seconds", "state"]
        ARRIVAL_FIELD_NUMBER: _ClassVar[int]
        DEVICES_FIELD_NUMBER: _ClassVar[int]
        HOLDER_FIELD_NUMBER: _ClassVar[int]
        HOST_FIELD_NUMBER: _ClassVar[int]
        ID_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
        PRIORITY_FIELD_NUMBER: _ClassVar[int]
        SECONDS_FIELD_NUMBER: _ClassVar[int]
        STATE_FIELD_NUMBER: _ClassVar[int]
        arrival: int
        devices: _containers.RepeatedScalarFieldContainer[int]
        holder: Holder
        host: str
        id: int
        kind: str
        memory_used: int
        priority: int
        seconds: float
        state: str
        def __init__(self, id: _Optional[int] = ..., holder: _Optional[_Union[Holder, _Mapping]] = ..., kind: _Optional[str] = ..., state: _Optional[str] = ..., priority: _Optional[int] = ..., devices: _Optional[_Iterable[int]] = ..., seconds: _Optional[float] = ..., memory_used: _Optional[int] = ..., host: _Optional[str] = ..., arrival: _Optional[int] = ...) -> None: ...
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    ETCD_TROUBLE_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    HOSTS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    SERVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    SERVING_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedCompositeFieldContainer[Status.DeviceStatus]
    etcd_trouble: str
    holders: _containers.RepeatedCompositeFieldContainer[Status.Lease]
    hosts: _containers.RepeatedCompositeFieldContainer[Status.Host]
    queue: _containers.RepeatedCompositeFieldContainer[Status.Lease]
    server_version: str
    serving: bool
    def __init__(self, server_version: _Optional[str] = ..., serving: bool = ..., devices: _Optional[_Iterable[_Union[Status.DeviceStatus, _Mapping]]] = ..., holders: _Optional[_Iterable[_Union[Status.Lease, _Mapping]]] = ..., queue: _Optional[_Iterable[_Union[Status.Lease, _Mapping]]] = ..., hosts: _Optional[_Iterable[_Union[Status.Host, _Mapping]]] = ..., etcd_trouble: _Optional[str] = ...) -> None: ...
