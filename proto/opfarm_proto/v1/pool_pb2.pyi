from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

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

class Grant(_message.Message):
    __slots__ = ["device", "endpoint", "server_version", "session_id"]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    ENDPOINT_FIELD_NUMBER: _ClassVar[int]
    SERVER_VERSION_FIELD_NUMBER: _ClassVar[int]
    SESSION_ID_FIELD_NUMBER: _ClassVar[int]
    device: Device
    endpoint: str
    server_version: str
    session_id: str
    def __init__(self, session_id: _Optional[str] = ..., endpoint: _Optional[str] = ..., device: _Optional[_Union[Device, _Mapping]] = ..., server_version: _Optional[str] = ...) -> None: ...

class OpenSessionRequest(_message.Message):
    __slots__ = ["backend", "client_version", "soc"]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CLIENT_VERSION_FIELD_NUMBER: _ClassVar[int]
    SOC_FIELD_NUMBER: _ClassVar[int]
    backend: str
    client_version: str
    soc: str
    def __init__(self, client_version: _Optional[str] = ..., soc: _Optional[str] = ..., backend: _Optional[str] = ...) -> None: ...

class SessionUpdate(_message.Message):
    __slots__ = ["grant"]
    GRANT_FIELD_NUMBER: _ClassVar[int]
    grant: Grant
    def __init__(self, grant: _Optional[_Union[Grant, _Mapping]] = ...) -> None: ...
