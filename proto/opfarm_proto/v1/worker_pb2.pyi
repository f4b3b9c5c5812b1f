from opfarm_proto.v1 import runtime_pb2 as _runtime_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WorkerCheckRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class WorkerEndRequest(_message.Message):
    __slots__ = ["reason", "session_id"]
    REASON_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    reason: _runtime_pb2.Error
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., reason: _Optional[_Union[_runtime_pb2.Error, _Mapping]] = ...) -> None: ...

class WorkerOpenRequest(_message.Message):
    __slots__ = ["exclusive", "memory", "session_id"]
    EXCLUSIVE_FIELD_NUMBER: _ClassVar[int]
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    exclusive: bool
    memory: int
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., memory: _Optional[int] = ..., exclusive: bool = ...) -> None: ...

class WorkerReport(_message.Message):
    __slots__ = ["memory"]
    class MemoryEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    MEMORY_FIELD_NUMBER: _ClassVar[int]
    memory: _containers.ScalarMap[str, int]
    def __init__(self, memory: _Optional[_Mapping[str, int]] = ...) -> None: ...
