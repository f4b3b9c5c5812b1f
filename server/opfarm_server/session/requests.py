"""A session, with one handler for each request of the Runtime service, whichever way the request arrives."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from google.protobuf.message import Message

from opfarm_proto import dtypes
from opfarm_proto.attachments import LARGE, Data
from opfarm_proto.comparison import rules
from opfarm_proto.errors import DeviceFault, Error, InvalidArgument, InvalidHandle, QuotaExceeded, SessionLost
from opfarm_proto.layout import Layout, dense
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.backends.interface import Backend, HostBackend
from opfarm_server.operators.menu import Menu
from opfarm_server.operators.relations import is_elementwise
from opfarm_server.session.answers import Answer, LateAnswer, Piece, ReadyAnswer, Task
from opfarm_server.session.comparisons import Comparisons
from opfarm_server.session.executors import Executor, Executors
from opfarm_server.session.handles import Handles
from opfarm_server.session.immediate import Immediate
from opfarm_server.session.memory import Budget, Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.session.operands import Operands, Supplier
from opfarm_server.session.transfers import NO_ELEMENTS, Transfers, check_readable
from opfarm_server.session.work import Event, Stream, Work, WorkQueue
from opfarm_server.tensors import Buffer

_DONE = pb.Done()
# A card cannot drop work that it has begun. Its memory then goes back later than EndSession answers.
_DRAIN_SECONDS = 0.5


class Session:
    def __init__(self, backend: Backend, budget: Budget, quota: int, menu: Menu) -> None:
        self._backend = backend
        self._menu = menu
        self._turn = threading.RLock()  # Held for a whole request, even while it waits on the monitor.
        self._monitor = Monitor()
        self._handles = Handles()
        self._memory = Memory(backend, budget, quota, self._monitor)
        self._queue = WorkQueue(backend, self._memory, self._monitor)
        self._transfers = Transfers(backend, self._memory, self._queue, self._monitor)
        self._executors = Executors(backend, self._memory, self._queue, self._monitor)
        self._comparisons = Comparisons(backend, self._memory, self._queue, self._monitor)
        self._operands = operands = Operands(self._handles, menu, backend.device.soc)
        self._immediate = (
            Immediate(backend, operands, self._memory, self._queue) if isinstance(backend, HostBackend) else None
        )
        self._temporaries: list[Buffer] = []  # Made for the request in hand.
        self._for_plans, self._for_runs = self._supplier(runs=False), self._supplier(runs=True)
        self._failure_reported = False
        self._hang_up: Callable[[], None] | None = None

    def handle(
        self, name: str, request: Message, on_wait: Callable[[], None] | None = None, attachments: Sequence[Data] = ()
    ) -> Message | Answer:
        """Carry out a request. `name` is its field in the pipeline's Request.

        `on_wait` is called when the request has to wait for queued work, and must not block.
        """
        with self._turn, self._monitor:
            self._monitor.check_open()
            self._monitor.on_wait, self._operands.attachments = on_wait, attachments
            try:
                self._queue.make_room()
                answer: Message | Answer = getattr(self, f"_{name}")(request)
                return answer
            finally:
                self._monitor.on_wait, self._operands.attachments = None, ()
                if self._temporaries:
                    self._memory.disown(self._temporaries)
                    self._temporaries.clear()

    def attach(self, hang_up: Callable[[], None]) -> None:
        """Have a connection that gRPC knows nothing of cut when the session is ended."""
        with self._monitor:
            self._monitor.check_open()
            if self._hang_up:
                raise QuotaExceeded("a session gets one invitation")
            self._hang_up = hang_up

    @property
    def memory_used(self) -> int:
        return self._memory.used

    @property
    def has_failed(self) -> bool:
        return isinstance(self._queue.failure, DeviceFault)

    def end(self, reason: Error | None) -> None:
        """Drop queued work and give everything up. Buffers that running work names go when it has finished."""
        self._drop_all(reason)
        if self._hang_up:
            self._hang_up()

    def drain(self, timeout: float | None) -> bool:
        """After `end`, wait until the session has no work in flight and holds no memory."""
        with self._monitor:
            return self._monitor.wait_for(lambda: not self._queue.unfinished and not self._memory.used, timeout)

    # Tensors

    def _create_tensor(self, request: pb.CreateTensorRequest) -> pb.Created:
        handle = self._handles.claim(request.handle)
        tensor, data = request.tensor, self._operands.data(request.tensor)
        if len(data) or request.more:
            buffer = self._transfers.create(tensor, data, request.more)
        else:
            dtypes.by_name(tensor.dtype)
            buffer = self._transfers.zeroed(tensor.dtype, dense(tuple(tensor.shape)))
        self._handles.put(handle, buffer)
        return pb.Created(handle=handle)

    def _write_tensor(self, request: pb.WriteTensorRequest) -> pb.Done:
        view, data = self._operands.view(request.tensor), self._operands.data(request)
        if request.HasField("source"):
            self._transfers.copy(view, self._operands.view(request.source), request)
        elif request.HasField("view"):
            self._transfers.expand(view, data, request)
        else:
            self._transfers.write(view, request.position, data, request.more)
        return _DONE

    def _read_tensor(self, request: pb.ReadTensorRequest) -> LateAnswer:
        view = self._operands.view(request.tensor)
        check_readable("the tensor", view)
        # A few bytes can be viewed as petabytes, and nothing stops a pipeline's read once it has begun.
        if view.nbytes > (capacity := self._memory.budget.capacity):
            raise QuotaExceeded(f"a read may take the device's {capacity:,} bytes at most, not {view.nbytes:,}")
        header = pb.Chunk.Header(dtype=view.dtype, shape=view.shape)
        return self._late(self._queue.naming(view.buffer), (view.buffer,), lambda: self._transfers.read(view, header))

    def _compare(self, request: pb.CompareRequest) -> LateAnswer:
        rtol, atol = (getattr(request, name) if request.HasField(name) else None for name in ("rtol", "atol"))
        options = rules.options(request.rule or "torch", rtol, atol, request.equal_nan)
        task, answer = self._comparisons.begin(
            self._operands.view(request.actual), self._operands.view(request.golden), options
        )
        return self._late((task,), (), lambda: answer)

    # Streams and events

    def _create_stream(self, request: pb.CreateStreamRequest) -> pb.Created:
        handle = self._handles.claim(request.handle)
        self._handles.put(handle, self._queue.create_stream())
        return pb.Created(handle=handle)

    def _record_event(self, request: pb.RecordEventRequest) -> pb.Created:
        handle = self._handles.claim(request.handle)
        self._handles.put(handle, self._queue.record(self._stream(request.stream)))
        return pb.Created(handle=handle)

    def _wait_event(self, request: pb.WaitEventRequest) -> pb.Done:
        self._queue.wait(self._stream(request.stream), self._handles.get(request.event, Event))
        return _DONE

    def _synchronize(self, request: pb.SynchronizeRequest) -> pb.Synchronized | LateAnswer:
        subject = self._handles.find(request.handle) if request.handle else self._queue
        if isinstance(subject, Event):
            works = [] if subject.work.done else [subject.work]
        elif isinstance(subject, Stream):
            works = [subject.last] if subject.last else []
        elif isinstance(subject, WorkQueue):
            works = [stream.last for stream in subject.streams if stream.last]
        else:
            raise InvalidHandle(f"handle {request.handle} is neither a stream nor an event")

        def outcome() -> Iterator[pb.Synchronized]:
            if subject.failure:
                raise subject.failure.again()
            yield pb.Synchronized(finished=True)

        return pb.Synchronized(finished=False) if works and request.poll else self._late(works, (), outcome)

    def _elapsed_time(self, request: pb.ElapsedTimeRequest) -> LateAnswer:
        start, end = (self._handles.get(handle, Event) for handle in (request.start, request.end))
        if start.work.stream is not end.work.stream:
            raise InvalidArgument("the two events are of different streams; a device times only those of one")
        if request.start > request.end:
            raise InvalidArgument("the end was recorded before the start; call start.elapsed_time(end)")
        return self._late((end.timed,), (), lambda: [pb.Elapsed(milliseconds=end.since(start))])

    # Operators

    def _get_workspace_size(self, request: pb.GetWorkspaceSizeRequest) -> pb.Plan:
        handle = self._handles.claim(request.handle)
        call = self._operands.call(request.operator, request.arguments, self._for_plans, make_outputs=False)
        executor = self._executors.plan(call, request.repeatable)
        self._handles.put(handle, executor)
        return pb.Plan(workspace_size=executor.plan.workspace_size, executor=handle)

    def _execute(self, request: pb.ExecuteRequest) -> pb.Done:
        executor = self._handles.get(request.executor, Executor)
        try:
            workspace = self._operands.view(request.workspace) if request.HasField("workspace") else None
            self._executors.launch(executor, workspace, self._stream(request.stream))
        finally:
            if not executor.repeatable:
                self._give_up(self._handles.pop(request.executor))
        return _DONE

    def _run(self, request: pb.RunRequest) -> Answer:
        if self._immediate and (answer := self._immediate.run(request)):
            return answer
        call = self._operands.call(request.operator, request.arguments, self._for_runs, make_outputs=True)
        executor = self._executors.plan(call, repeatable=False)
        try:
            work = self._executors.launch(executor, None, self._queue.own)
        finally:
            self._executors.release(executor)
        if request.answer == pb.RunRequest.QUEUED:
            return ReadyAnswer()
        wanted = {
            index: view
            for index, (name, view) in enumerate(call.arguments.items())
            if name in call.outputs
            and (request.answer == pb.RunRequest.ALL_OUTPUTS or view.buffer in self._temporaries)
        }

        def outputs() -> Iterator[Piece]:
            if work.failure:
                raise work.failure.again()
            for index, view in wanted.items():
                header = pb.Chunk.Header(dtype=view.dtype, shape=view.shape, parameter=index)
                header.unwritten = call.is_empty and view.layout.size > 0
                if header.unwritten:
                    yield Piece(pb.Chunk(header=header), NO_ELEMENTS)
                else:
                    yield from self._transfers.read(view, header)

        return self._late((work,), {view.buffer for view in wanted.values()}, outputs)

    def _list_operators(self, request: pb.ListOperatorsRequest) -> pb.OperatorList:
        answer = self._menu.answer(request)
        for entry in answer.operators:
            entry.divisible = bool(self._immediate) and entry.declared and is_elementwise(self._menu.find(entry.name))
        return answer

    # Housekeeping

    def _get_usage(self, request: pb.GetUsageRequest) -> pb.Usage:
        memory = self._memory
        return pb.Usage(session_memory=memory.used, device_memory=memory.budget.used, handles=len(self._handles))

    def _release(self, request: pb.ReleaseRequest) -> pb.Done:
        self._give_up(self._handles.pop(request.handle))
        return _DONE

    def _end_session(self, request: pb.EndSessionRequest) -> pb.Done:
        failure = self._queue.failure  # Ending fails the work that it drops.
        self._drop_all(None)
        self.drain(_DRAIN_SECONDS)
        if failure and not self._failure_reported:
            raise failure.again()
        return _DONE

    # From messages to the session's own objects

    def _drop_all(self, reason: Error | None) -> None:
        with self._monitor:
            self._monitor.ended = self._monitor.ended or reason or SessionLost("the session has ended")
            self._monitor.notify_all()
            for stream in self._queue.streams:
                stream.native.cancel()
        with self._turn, self._monitor:
            for item in (*self._handles.pop_all(), *self._queue.streams):
                self._give_up(item)
            self._comparisons.close()

    def _give_up(self, item: object) -> None:
        match item:
            case Buffer():
                self._memory.disown((item,))
            case Executor():
                self._executors.release(item)
            case Stream():
                self._queue.release_stream(item)
            case Event():
                item.native.close()

    def _late(
        self,
        works: Iterable[Work | Task],
        buffers: Collection[Buffer],
        produce: Callable[[], Iterable[Message | Piece]],
    ) -> LateAnswer:
        def messages() -> Iterator[Message | Piece]:
            try:
                yield from produce()
            except Error:
                self._failure_reported = True
                raise

        return LateAnswer(self._monitor, self._memory, works, buffers, messages)

    def _stream(self, handle: int) -> Stream:
        return self._handles.get(handle, Stream) if handle else self._queue.own

    def _supplier(self, runs: bool) -> Supplier:
        """What little a Run needs is made on its own stream, which spares a card the events between two."""

        def holding(tensor: pb.TensorData) -> Buffer:
            data = self._operands.data(tensor)
            stream = self._queue.own if runs and len(data) <= LARGE else None
            self._temporaries.append(self._transfers.create(tensor, data, more=False, stream=stream))
            return self._temporaries[-1]

        def fresh(dtype: str, layout: Layout) -> Buffer:
            self._temporaries.append(self._transfers.zeroed(dtype, layout, self._queue.own))
            return self._temporaries[-1]

        return Supplier(holding, fresh)
