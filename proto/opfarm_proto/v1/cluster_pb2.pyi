from opfarm_proto.v1 import pool_pb2 as _pool_pb2
from opfarm_proto.v1 import runtime_pb2 as _runtime_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class News(_message.Message):
    __slots__ = ["address", "answers", "clock", "devices", "joined", "left"]
    class Answer(_message.Message):
        __slots__ = ["accepted", "proposal", "stranger", "ticket"]
        ACCEPTED_FIELD_NUMBER: _ClassVar[int]
        PROPOSAL_FIELD_NUMBER: _ClassVar[int]
        STRANGER_FIELD_NUMBER: _ClassVar[int]
        TICKET_FIELD_NUMBER: _ClassVar[int]
        accepted: bool
        proposal: int
        stranger: bool
        ticket: str
        def __init__(self, proposal: _Optional[int] = ..., accepted: bool = ..., ticket: _Optional[str] = ..., stranger: bool = ...) -> None: ...
    class Devices(_message.Message):
        __slots__ = ["offers", "taken"]
        class TakenEntry(_message.Message):
            __slots__ = ["key", "value"]
            KEY_FIELD_NUMBER: _ClassVar[int]
            VALUE_FIELD_NUMBER: _ClassVar[int]
            key: str
            value: int
            def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
        OFFERS_FIELD_NUMBER: _ClassVar[int]
        TAKEN_FIELD_NUMBER: _ClassVar[int]
        offers: _containers.RepeatedCompositeFieldContainer[News.Offer]
        taken: _containers.ScalarMap[str, int]
        def __init__(self, offers: _Optional[_Iterable[_Union[News.Offer, _Mapping]]] = ..., taken: _Optional[_Mapping[str, int]] = ...) -> None: ...
    class Offer(_message.Message):
        __slots__ = ["device", "holders", "places"]
        DEVICE_FIELD_NUMBER: _ClassVar[int]
        HOLDERS_FIELD_NUMBER: _ClassVar[int]
        PLACES_FIELD_NUMBER: _ClassVar[int]
        device: _pool_pb2.Device
        holders: int
        places: int
        def __init__(self, device: _Optional[_Union[_pool_pb2.Device, _Mapping]] = ..., holders: _Optional[int] = ..., places: _Optional[int] = ...) -> None: ...
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    JOINED_FIELD_NUMBER: _ClassVar[int]
    LEFT_FIELD_NUMBER: _ClassVar[int]
    address: str
    answers: _containers.RepeatedCompositeFieldContainer[News.Answer]
    clock: int
    devices: News.Devices
    joined: _containers.RepeatedCompositeFieldContainer[Waiter]
    left: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, address: _Optional[str] = ..., clock: _Optional[int] = ..., devices: _Optional[_Union[News.Devices, _Mapping]] = ..., joined: _Optional[_Iterable[_Union[Waiter, _Mapping]]] = ..., left: _Optional[_Iterable[int]] = ..., answers: _Optional[_Iterable[_Union[News.Answer, _Mapping]]] = ...) -> None: ...

class Orders(_message.Message):
    __slots__ = ["clock", "proposals", "words"]
    class Proposal(_message.Message):
        __slots__ = ["devices", "number", "own", "waiter"]
        DEVICES_FIELD_NUMBER: _ClassVar[int]
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        OWN_FIELD_NUMBER: _ClassVar[int]
        WAITER_FIELD_NUMBER: _ClassVar[int]
        devices: _containers.RepeatedScalarFieldContainer[int]
        number: int
        own: bool
        waiter: Waiter
        def __init__(self, number: _Optional[int] = ..., waiter: _Optional[_Union[Waiter, _Mapping]] = ..., own: bool = ..., devices: _Optional[_Iterable[int]] = ...) -> None: ...
    class Word(_message.Message):
        __slots__ = ["error", "queued", "redirect", "waiter"]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        QUEUED_FIELD_NUMBER: _ClassVar[int]
        REDIRECT_FIELD_NUMBER: _ClassVar[int]
        WAITER_FIELD_NUMBER: _ClassVar[int]
        error: _runtime_pb2.Error
        queued: _pool_pb2.Queued
        redirect: _pool_pb2.Redirect
        waiter: int
        def __init__(self, waiter: _Optional[int] = ..., queued: _Optional[_Union[_pool_pb2.Queued, _Mapping]] = ..., redirect: _Optional[_Union[_pool_pb2.Redirect, _Mapping]] = ..., error: _Optional[_Union[_runtime_pb2.Error, _Mapping]] = ...) -> None: ...
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    PROPOSALS_FIELD_NUMBER: _ClassVar[int]
    WORDS_FIELD_NUMBER: _ClassVar[int]
    clock: int
    proposals: _containers.RepeatedCompositeFieldContainer[Orders.Proposal]
    words: _containers.RepeatedCompositeFieldContainer[Orders.Word]
    def __init__(self, clock: _Optional[int] = ..., proposals: _Optional[_Iterable[_Union[Orders.Proposal, _Mapping]]] = ..., words: _Optional[_Iterable[_Union[Orders.Word, _Mapping]]] = ...) -> None: ...

class Waiter(_message.Message):
    __slots__ = ["arrival", "id", "max_devices", "request", "token_sha256"]
    ARRIVAL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    MAX_DEVICES_FIELD_NUMBER: _ClassVar[int]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    TOKEN_SHA256_FIELD_NUMBER: _ClassVar[int]
    arrival: int
    id: int
    max_devices: int
    request: _pool_pb2.OpenSessionRequest
    token_sha256: str
    def __init__(self, id: _Optional[int] = ..., arrival: _Optional[int] = ..., request: _Optional[_Union[_pool_pb2.OpenSessionRequest, _Mapping]] = ..., token_sha256: _Optional[str] = ..., max_devices: _Optional[int] = ...) -> None: ...
