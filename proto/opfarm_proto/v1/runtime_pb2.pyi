from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Argument(_message.Message):
    __slots__ = ["boolean", "data", "integer", "list", "natural", "real", "scalar", "tensor", "text"]
    class List(_message.Message):
        __slots__ = ["items"]
        ITEMS_FIELD_NUMBER: _ClassVar[int]
        items: _containers.RepeatedCompositeFieldContainer[Argument]
        def __init__(self, items: _Optional[_Iterable[_Union[Argument, _Mapping]]] = ...) -> None: ...
    BOOLEAN_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    NATURAL_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    SCALAR_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    boolean: bool
    data: TensorData
    integer: int
    list: Argument.List
    natural: int
    real: float
    scalar: TensorData
    tensor: TensorRef
    text: str
    def __init__(self, tensor: _Optional[_Union[TensorRef, _Mapping]] = ..., data: _Optional[_Union[TensorData, _Mapping]] = ..., real: _Optional[float] = ..., integer: _Optional[int] = ..., boolean: bool = ..., natural: _Optional[int] = ..., scalar: _Optional[_Union[TensorData, _Mapping]] = ..., text: _Optional[str] = ..., list: _Optional[_Union[Argument.List, _Mapping]] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ["attachments", "padding", "requests"]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    attachments: _containers.RepeatedScalarFieldContainer[bytes]
    padding: bytes
    requests: _containers.RepeatedCompositeFieldContainer[Request]
    def __init__(self, requests: _Optional[_Iterable[_Union[Request, _Mapping]]] = ..., attachments: _Optional[_Iterable[bytes]] = ..., padding: _Optional[bytes] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ["data", "header"]
    class Header(_message.Message):
        __slots__ = ["dtype", "parameter", "shape", "unwritten"]
        DTYPE_FIELD_NUMBER: _ClassVar[int]
        PARAMETER_FIELD_NUMBER: _ClassVar[int]
        SHAPE_FIELD_NUMBER: _ClassVar[int]
        UNWRITTEN_FIELD_NUMBER: _ClassVar[int]
        dtype: str
        parameter: int
        shape: _containers.RepeatedScalarFieldContainer[int]
        unwritten: bool
        def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., parameter: _Optional[int] = ..., unwritten: bool = ...) -> None: ...
    DATA_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    header: Chunk.Header
    def __init__(self, header: _Optional[_Union[Chunk.Header, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class CompareRequest(_message.Message):
    __slots__ = ["actual", "atol", "equal_nan", "golden", "rtol", "rule"]
    ACTUAL_FIELD_NUMBER: _ClassVar[int]
    ATOL_FIELD_NUMBER: _ClassVar[int]
    EQUAL_NAN_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_FIELD_NUMBER: _ClassVar[int]
    RTOL_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    actual: TensorRef
    atol: float
    equal_nan: bool
    golden: TensorRef
    rtol: float
    rule: str
    def __init__(self, actual: _Optional[_Union[TensorRef, _Mapping]] = ..., golden: _Optional[_Union[TensorRef, _Mapping]] = ..., rule: _Optional[str] = ..., rtol: _Optional[float] = ..., atol: _Optional[float] = ..., equal_nan: bool = ...) -> None: ...

class Comparison(_message.Message):
    __slots__ = ["actual_dtype", "actual_infinities", "actual_nans", "actual_shape", "atol", "cosine", "elements", "equal_nan", "first_mismatches", "golden_dtype", "golden_infinities", "golden_nans", "golden_shape", "least_atol", "least_rtol", "mare", "mere", "mismatches", "passed", "reason", "rtol", "rule", "within_0_1_percent", "within_0_5_percent", "worst_absolute", "worst_relative", "worst_ulp"]
    class Element(_message.Message):
        __slots__ = ["actual", "error", "golden", "index"]
        ACTUAL_FIELD_NUMBER: _ClassVar[int]
        ERROR_FIELD_NUMBER: _ClassVar[int]
        GOLDEN_FIELD_NUMBER: _ClassVar[int]
        INDEX_FIELD_NUMBER: _ClassVar[int]
        actual: Comparison.Number
        error: float
        golden: Comparison.Number
        index: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, index: _Optional[_Iterable[int]] = ..., actual: _Optional[_Union[Comparison.Number, _Mapping]] = ..., golden: _Optional[_Union[Comparison.Number, _Mapping]] = ..., error: _Optional[float] = ...) -> None: ...
    class Number(_message.Message):
        __slots__ = ["imaginary", "natural", "negative", "real"]
        IMAGINARY_FIELD_NUMBER: _ClassVar[int]
        NATURAL_FIELD_NUMBER: _ClassVar[int]
        NEGATIVE_FIELD_NUMBER: _ClassVar[int]
        REAL_FIELD_NUMBER: _ClassVar[int]
        imaginary: float
        natural: int
        negative: int
        real: float
        def __init__(self, natural: _Optional[int] = ..., negative: _Optional[int] = ..., real: _Optional[float] = ..., imaginary: _Optional[float] = ...) -> None: ...
    ACTUAL_DTYPE_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_INFINITIES_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_NANS_FIELD_NUMBER: _ClassVar[int]
    ACTUAL_SHAPE_FIELD_NUMBER: _ClassVar[int]
    ATOL_FIELD_NUMBER: _ClassVar[int]
    COSINE_FIELD_NUMBER: _ClassVar[int]
    ELEMENTS_FIELD_NUMBER: _ClassVar[int]
    EQUAL_NAN_FIELD_NUMBER: _ClassVar[int]
    FIRST_MISMATCHES_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_DTYPE_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_INFINITIES_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_NANS_FIELD_NUMBER: _ClassVar[int]
    GOLDEN_SHAPE_FIELD_NUMBER: _ClassVar[int]
    LEAST_ATOL_FIELD_NUMBER: _ClassVar[int]
    LEAST_RTOL_FIELD_NUMBER: _ClassVar[int]
    MARE_FIELD_NUMBER: _ClassVar[int]
    MERE_FIELD_NUMBER: _ClassVar[int]
    MISMATCHES_FIELD_NUMBER: _ClassVar[int]
    PASSED_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RTOL_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    WITHIN_0_1_PERCENT_FIELD_NUMBER: _ClassVar[int]
    WITHIN_0_5_PERCENT_FIELD_NUMBER: _ClassVar[int]
    WORST_ABSOLUTE_FIELD_NUMBER: _ClassVar[int]
    WORST_RELATIVE_FIELD_NUMBER: _ClassVar[int]
    WORST_ULP_FIELD_NUMBER: _ClassVar[int]
    actual_dtype: str
    actual_infinities: int
    actual_nans: int
    actual_shape: _containers.RepeatedScalarFieldContainer[int]
    atol: float
    cosine: float
    elements: int
    equal_nan: bool
    first_mismatches: _containers.RepeatedCompositeFieldContainer[Comparison.Element]
    golden_dtype: str
    golden_infinities: int
    golden_nans: int
    golden_shape: _containers.RepeatedScalarFieldContainer[int]
    least_atol: float
    least_rtol: float
    mare: float
    mere: float
    mismatches: int
    passed: bool
    reason: str
    rtol: float
    rule: str
    within_0_1_percent: float
    within_0_5_percent: float
    worst_absolute: Comparison.Element
    worst_relative: Comparison.Element
    worst_ulp: Comparison.Element
    def __init__(self, passed: bool = ..., reason: _Optional[str] = ..., rule: _Optional[str] = ..., rtol: _Optional[float] = ..., atol: _Optional[float] = ..., equal_nan: bool = ..., actual_dtype: _Optional[str] = ..., golden_dtype: _Optional[str] = ..., actual_shape: _Optional[_Iterable[int]] = ..., golden_shape: _Optional[_Iterable[int]] = ..., elements: _Optional[int] = ..., mismatches: _Optional[int] = ..., first_mismatches: _Optional[_Iterable[_Union[Comparison.Element, _Mapping]]] = ..., worst_absolute: _Optional[_Union[Comparison.Element, _Mapping]] = ..., worst_relative: _Optional[_Union[Comparison.Element, _Mapping]] = ..., worst_ulp: _Optional[_Union[Comparison.Element, _Mapping]] = ..., actual_nans: _Optional[int] = ..., golden_nans: _Optional[int] = ..., actual_infinities: _Optional[int] = ..., golden_infinities: _Optional[int] = ..., cosine: _Optional[float] = ..., mere: _Optional[float] = ..., mare: _Optional[float] = ..., within_0_1_percent: _Optional[float] = ..., within_0_5_percent: _Optional[float] = ..., least_atol: _Optional[float] = ..., least_rtol: _Optional[float] = ...) -> None: ...

class CreateStreamRequest(_message.Message):
    __slots__ = ["handle"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    def __init__(self, handle: _Optional[int] = ...) -> None: ...

class CreateTensorRequest(_message.Message):
    __slots__ = ["handle", "more", "tensor"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    handle: int
    more: bool
    tensor: TensorData
    def __init__(self, handle: _Optional[int] = ..., tensor: _Optional[_Union[TensorData, _Mapping]] = ..., more: bool = ...) -> None: ...

class Created(_message.Message):
    __slots__ = ["handle"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    def __init__(self, handle: _Optional[int] = ...) -> None: ...

class Done(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Elapsed(_message.Message):
    __slots__ = ["milliseconds"]
    MILLISECONDS_FIELD_NUMBER: _ClassVar[int]
    milliseconds: float
    def __init__(self, milliseconds: _Optional[float] = ...) -> None: ...

class ElapsedTimeRequest(_message.Message):
    __slots__ = ["end", "start"]
    END_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    end: int
    start: int
    def __init__(self, start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class EndSessionRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Error(_message.Message):
    __slots__ = ["kind", "message", "status"]
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    DEVICE_FAULT: Error.Kind
    HARDWARE_FAULT: Error.Kind
    IMPOSSIBLE_REQUEST: Error.Kind
    INTERNAL: Error.Kind
    INVALID_ARGUMENT: Error.Kind
    INVALID_HANDLE: Error.Kind
    KERNEL_FAULT: Error.Kind
    KERNEL_TIMEOUT: Error.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    OPERATOR: Error.Kind
    POOL_TIMEOUT: Error.Kind
    QUOTA_EXCEEDED: Error.Kind
    SESSION_LOST: Error.Kind
    STATUS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_REFUSED: Error.Kind
    UNAVAILABLE: Error.Kind
    UNWRITTEN_TENSOR: Error.Kind
    kind: Error.Kind
    message: str
    status: int
    def __init__(self, kind: _Optional[_Union[Error.Kind, str]] = ..., status: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class ExecuteRequest(_message.Message):
    __slots__ = ["executor", "stream", "workspace"]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_FIELD_NUMBER: _ClassVar[int]
    executor: int
    stream: int
    workspace: TensorRef
    def __init__(self, executor: _Optional[int] = ..., workspace: _Optional[_Union[TensorRef, _Mapping]] = ..., stream: _Optional[int] = ...) -> None: ...

class GetUsageRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetWorkspaceSizeRequest(_message.Message):
    __slots__ = ["arguments", "handle", "operator", "repeatable"]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    REPEATABLE_FIELD_NUMBER: _ClassVar[int]
    arguments: _containers.RepeatedCompositeFieldContainer[Argument]
    handle: int
    operator: str
    repeatable: bool
    def __init__(self, handle: _Optional[int] = ..., operator: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[Argument, _Mapping]]] = ..., repeatable: bool = ...) -> None: ...

class Invitation(_message.Message):
    __slots__ = ["client_secret", "host", "name", "port", "server_secret"]
    CLIENT_SECRET_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    SERVER_SECRET_FIELD_NUMBER: _ClassVar[int]
    client_secret: bytes
    host: str
    name: bytes
    port: int
    server_secret: bytes
    def __init__(self, client_secret: _Optional[bytes] = ..., server_secret: _Optional[bytes] = ..., name: _Optional[bytes] = ..., host: _Optional[str] = ..., port: _Optional[int] = ...) -> None: ...

class InviteRequest(_message.Message):
    __slots__ = ["addresses", "network", "share_memory"]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    SHARE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    addresses: _containers.RepeatedScalarFieldContainer[str]
    network: str
    share_memory: bool
    def __init__(self, network: _Optional[str] = ..., share_memory: bool = ..., addresses: _Optional[_Iterable[str]] = ...) -> None: ...

class Layout(_message.Message):
    __slots__ = ["offset", "shape", "strides"]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    STRIDES_FIELD_NUMBER: _ClassVar[int]
    offset: int
    shape: _containers.RepeatedScalarFieldContainer[int]
    strides: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., strides: _Optional[_Iterable[int]] = ..., offset: _Optional[int] = ...) -> None: ...

class ListOperatorsRequest(_message.Message):
    __slots__ = ["all", "name"]
    ALL_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    all: bool
    name: str
    def __init__(self, name: _Optional[str] = ..., all: bool = ...) -> None: ...

class OperatorList(_message.Message):
    __slots__ = ["left_out", "operators"]
    class LeftOut(_message.Message):
        __slots__ = ["name", "reason"]
        NAME_FIELD_NUMBER: _ClassVar[int]
        REASON_FIELD_NUMBER: _ClassVar[int]
        name: str
        reason: str
        def __init__(self, name: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...
    class Operator(_message.Message):
        __slots__ = ["caution", "declared", "divisible", "name", "package", "parameters", "refusal", "supported"]
        CAUTION_FIELD_NUMBER: _ClassVar[int]
        DECLARED_FIELD_NUMBER: _ClassVar[int]
        DIVISIBLE_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        PACKAGE_FIELD_NUMBER: _ClassVar[int]
        PARAMETERS_FIELD_NUMBER: _ClassVar[int]
        REFUSAL_FIELD_NUMBER: _ClassVar[int]
        SUPPORTED_FIELD_NUMBER: _ClassVar[int]
        caution: str
        declared: bool
        divisible: bool
        name: str
        package: str
        parameters: _containers.RepeatedCompositeFieldContainer[OperatorList.Parameter]
        refusal: str
        supported: bool
        def __init__(self, name: _Optional[str] = ..., parameters: _Optional[_Iterable[_Union[OperatorList.Parameter, _Mapping]]] = ..., supported: bool = ..., declared: bool = ..., package: _Optional[str] = ..., refusal: _Optional[str] = ..., caution: _Optional[str] = ..., divisible: bool = ...) -> None: ...
    class Parameter(_message.Message):
        __slots__ = ["dtypes", "input", "kind", "name", "output"]
        DTYPES_FIELD_NUMBER: _ClassVar[int]
        INPUT_FIELD_NUMBER: _ClassVar[int]
        KIND_FIELD_NUMBER: _ClassVar[int]
        NAME_FIELD_NUMBER: _ClassVar[int]
        OUTPUT_FIELD_NUMBER: _ClassVar[int]
        dtypes: _containers.RepeatedScalarFieldContainer[str]
        input: bool
        kind: str
        name: str
        output: bool
        def __init__(self, name: _Optional[str] = ..., kind: _Optional[str] = ..., input: bool = ..., output: bool = ..., dtypes: _Optional[_Iterable[str]] = ...) -> None: ...
    LEFT_OUT_FIELD_NUMBER: _ClassVar[int]
    OPERATORS_FIELD_NUMBER: _ClassVar[int]
    left_out: _containers.RepeatedCompositeFieldContainer[OperatorList.LeftOut]
    operators: _containers.RepeatedCompositeFieldContainer[OperatorList.Operator]
    def __init__(self, operators: _Optional[_Iterable[_Union[OperatorList.Operator, _Mapping]]] = ..., left_out: _Optional[_Iterable[_Union[OperatorList.LeftOut, _Mapping]]] = ...) -> None: ...

class Plan(_message.Message):
    __slots__ = ["executor", "workspace_size"]
    EXECUTOR_FIELD_NUMBER: _ClassVar[int]
    WORKSPACE_SIZE_FIELD_NUMBER: _ClassVar[int]
    executor: int
    workspace_size: int
    def __init__(self, workspace_size: _Optional[int] = ..., executor: _Optional[int] = ...) -> None: ...

class ReadTensorRequest(_message.Message):
    __slots__ = ["tensor"]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    tensor: TensorRef
    def __init__(self, tensor: _Optional[_Union[TensorRef, _Mapping]] = ...) -> None: ...

class RecordEventRequest(_message.Message):
    __slots__ = ["handle", "stream"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    handle: int
    stream: int
    def __init__(self, handle: _Optional[int] = ..., stream: _Optional[int] = ...) -> None: ...

class ReleaseRequest(_message.Message):
    __slots__ = ["handle"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    handle: int
    def __init__(self, handle: _Optional[int] = ...) -> None: ...

class Replies(_message.Message):
    __slots__ = ["attachments", "padding", "replies"]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    REPLIES_FIELD_NUMBER: _ClassVar[int]
    attachments: _containers.RepeatedScalarFieldContainer[bytes]
    padding: bytes
    replies: _containers.RepeatedCompositeFieldContainer[Reply]
    def __init__(self, replies: _Optional[_Iterable[_Union[Reply, _Mapping]]] = ..., attachments: _Optional[_Iterable[bytes]] = ..., padding: _Optional[bytes] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ["attachment", "chunk", "comparison", "created", "done", "elapsed", "error", "id", "last", "operator_list", "part", "plan", "synchronized", "usage"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    COMPARISON_FIELD_NUMBER: _ClassVar[int]
    CREATED_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    OPERATOR_LIST_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    PLAN_FIELD_NUMBER: _ClassVar[int]
    SYNCHRONIZED_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    attachment: int
    chunk: Chunk
    comparison: Comparison
    created: Created
    done: Done
    elapsed: Elapsed
    error: Error
    id: int
    last: bool
    operator_list: OperatorList
    part: int
    plan: Plan
    synchronized: Synchronized
    usage: Usage
    def __init__(self, id: _Optional[int] = ..., error: _Optional[_Union[Error, _Mapping]] = ..., done: _Optional[_Union[Done, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., created: _Optional[_Union[Created, _Mapping]] = ..., plan: _Optional[_Union[Plan, _Mapping]] = ..., synchronized: _Optional[_Union[Synchronized, _Mapping]] = ..., usage: _Optional[_Union[Usage, _Mapping]] = ..., operator_list: _Optional[_Union[OperatorList, _Mapping]] = ..., comparison: _Optional[_Union[Comparison, _Mapping]] = ..., elapsed: _Optional[_Union[Elapsed, _Mapping]] = ..., part: _Optional[int] = ..., attachment: _Optional[int] = ..., last: bool = ...) -> None: ...

class Request(_message.Message):
    __slots__ = ["attachments", "compare", "create_stream", "create_tensor", "elapsed_time", "end_session", "execute", "form", "get_usage", "get_workspace_size", "id", "list_operators", "part", "patient", "quiet", "read_tensor", "record_event", "release", "run", "synchronize", "wait_event", "write_tensor"]
    class Form(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ATTACHED: Request.Form
    ATTACHED_AS_BITS: Request.Form
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    COMPARE_FIELD_NUMBER: _ClassVar[int]
    CREATE_STREAM_FIELD_NUMBER: _ClassVar[int]
    CREATE_TENSOR_FIELD_NUMBER: _ClassVar[int]
    ELAPSED_TIME_FIELD_NUMBER: _ClassVar[int]
    END_SESSION_FIELD_NUMBER: _ClassVar[int]
    EXECUTE_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    GET_USAGE_FIELD_NUMBER: _ClassVar[int]
    GET_WORKSPACE_SIZE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    IN_CHUNKS: Request.Form
    LIST_OPERATORS_FIELD_NUMBER: _ClassVar[int]
    PART_FIELD_NUMBER: _ClassVar[int]
    PATIENT_FIELD_NUMBER: _ClassVar[int]
    QUIET_FIELD_NUMBER: _ClassVar[int]
    READ_TENSOR_FIELD_NUMBER: _ClassVar[int]
    RECORD_EVENT_FIELD_NUMBER: _ClassVar[int]
    RELEASE_FIELD_NUMBER: _ClassVar[int]
    RUN_FIELD_NUMBER: _ClassVar[int]
    SYNCHRONIZE_FIELD_NUMBER: _ClassVar[int]
    WAIT_EVENT_FIELD_NUMBER: _ClassVar[int]
    WRITE_TENSOR_FIELD_NUMBER: _ClassVar[int]
    attachments: _containers.RepeatedScalarFieldContainer[int]
    compare: CompareRequest
    create_stream: CreateStreamRequest
    create_tensor: CreateTensorRequest
    elapsed_time: ElapsedTimeRequest
    end_session: EndSessionRequest
    execute: ExecuteRequest
    form: Request.Form
    get_usage: GetUsageRequest
    get_workspace_size: GetWorkspaceSizeRequest
    id: int
    list_operators: ListOperatorsRequest
    part: int
    patient: bool
    quiet: bool
    read_tensor: ReadTensorRequest
    record_event: RecordEventRequest
    release: ReleaseRequest
    run: RunRequest
    synchronize: SynchronizeRequest
    wait_event: WaitEventRequest
    write_tensor: WriteTensorRequest
    def __init__(self, id: _Optional[int] = ..., quiet: bool = ..., list_operators: _Optional[_Union[ListOperatorsRequest, _Mapping]] = ..., get_usage: _Optional[_Union[GetUsageRequest, _Mapping]] = ..., create_tensor: _Optional[_Union[CreateTensorRequest, _Mapping]] = ..., write_tensor: _Optional[_Union[WriteTensorRequest, _Mapping]] = ..., read_tensor: _Optional[_Union[ReadTensorRequest, _Mapping]] = ..., create_stream: _Optional[_Union[CreateStreamRequest, _Mapping]] = ..., record_event: _Optional[_Union[RecordEventRequest, _Mapping]] = ..., wait_event: _Optional[_Union[WaitEventRequest, _Mapping]] = ..., synchronize: _Optional[_Union[SynchronizeRequest, _Mapping]] = ..., get_workspace_size: _Optional[_Union[GetWorkspaceSizeRequest, _Mapping]] = ..., execute: _Optional[_Union[ExecuteRequest, _Mapping]] = ..., run: _Optional[_Union[RunRequest, _Mapping]] = ..., release: _Optional[_Union[ReleaseRequest, _Mapping]] = ..., end_session: _Optional[_Union[EndSessionRequest, _Mapping]] = ..., compare: _Optional[_Union[CompareRequest, _Mapping]] = ..., elapsed_time: _Optional[_Union[ElapsedTimeRequest, _Mapping]] = ..., part: _Optional[int] = ..., attachments: _Optional[_Iterable[int]] = ..., form: _Optional[_Union[Request.Form, str]] = ..., patient: bool = ...) -> None: ...

class RunRequest(_message.Message):
    __slots__ = ["answer", "arguments", "operator"]
    class Answer(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = []
    ALL_OUTPUTS: RunRequest.Answer
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    NEW_OUTPUTS: RunRequest.Answer
    OPERATOR_FIELD_NUMBER: _ClassVar[int]
    QUEUED: RunRequest.Answer
    answer: RunRequest.Answer
    arguments: _containers.RepeatedCompositeFieldContainer[Argument]
    operator: str
    def __init__(self, operator: _Optional[str] = ..., arguments: _Optional[_Iterable[_Union[Argument, _Mapping]]] = ..., answer: _Optional[_Union[RunRequest.Answer, str]] = ...) -> None: ...

class SynchronizeRequest(_message.Message):
    __slots__ = ["handle", "poll"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    POLL_FIELD_NUMBER: _ClassVar[int]
    handle: int
    poll: bool
    def __init__(self, handle: _Optional[int] = ..., poll: bool = ...) -> None: ...

class Synchronized(_message.Message):
    __slots__ = ["finished"]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    finished: bool
    def __init__(self, finished: bool = ...) -> None: ...

class TensorData(_message.Message):
    __slots__ = ["attachment", "data", "dtype", "shape", "view"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    attachment: int
    data: bytes
    dtype: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    view: Layout
    def __init__(self, dtype: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., data: _Optional[bytes] = ..., attachment: _Optional[int] = ..., view: _Optional[_Union[Layout, _Mapping]] = ...) -> None: ...

class TensorRef(_message.Message):
    __slots__ = ["handle", "view"]
    HANDLE_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    handle: int
    view: Layout
    def __init__(self, handle: _Optional[int] = ..., view: _Optional[_Union[Layout, _Mapping]] = ...) -> None: ...

class Usage(_message.Message):
    __slots__ = ["device_memory", "handles", "session_memory"]
    DEVICE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    HANDLES_FIELD_NUMBER: _ClassVar[int]
    SESSION_MEMORY_FIELD_NUMBER: _ClassVar[int]
    device_memory: int
    handles: int
    session_memory: int
    def __init__(self, session_memory: _Optional[int] = ..., device_memory: _Optional[int] = ..., handles: _Optional[int] = ...) -> None: ...

class WaitEventRequest(_message.Message):
    __slots__ = ["event", "stream"]
    EVENT_FIELD_NUMBER: _ClassVar[int]
    STREAM_FIELD_NUMBER: _ClassVar[int]
    event: int
    stream: int
    def __init__(self, stream: _Optional[int] = ..., event: _Optional[int] = ...) -> None: ...

class WriteTensorRequest(_message.Message):
    __slots__ = ["attachment", "data", "length", "more", "position", "source", "tensor", "view"]
    ATTACHMENT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    MORE_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TENSOR_FIELD_NUMBER: _ClassVar[int]
    VIEW_FIELD_NUMBER: _ClassVar[int]
    attachment: int
    data: bytes
    length: int
    more: bool
    position: int
    source: TensorRef
    tensor: TensorRef
    view: Layout
    def __init__(self, tensor: _Optional[_Union[TensorRef, _Mapping]] = ..., position: _Optional[int] = ..., data: _Optional[bytes] = ..., more: bool = ..., attachment: _Optional[int] = ..., view: _Optional[_Union[Layout, _Mapping]] = ..., source: _Optional[_Union[TensorRef, _Mapping]] = ..., length: _Optional[int] = ...) -> None: ...
