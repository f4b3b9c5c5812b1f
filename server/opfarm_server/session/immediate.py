"""Runs a short call on its data where that arrived, if the device is the host. Callers hold the session's monitor.

Such a call writes only an output of its own, and is over before the next request. So it needs no buffer and no place
on a stream. It gives what the ordinary way would give, and leaves to that way all that is not as simple.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from opfarm_proto import dtypes
from opfarm_proto.attachments import Data
from opfarm_proto.layout import Layout, dense
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_proto.wire import CHUNK_BYTES
from opfarm_server.backends.interface import HostBackend, Plan
from opfarm_server.operators.checks import guard
from opfarm_server.session.answers import Piece, ReadyAnswer
from opfarm_server.session.memory import Memory
from opfarm_server.session.operands import Operands, Supplier
from opfarm_server.session.transfers import check_chunk
from opfarm_server.session.work import WorkQueue
from opfarm_server.tensors import Buffer

_BYTES_READ = 32 * CHUNK_BYTES
_REMEMBERED = 256
_LONGEST_KEY = 1024


class _Checked(NamedTuple):
    """A call that has passed its checks. Its buffers hold memory only while it runs."""

    plan: Plan
    lent: Sequence[tuple[Buffer, int]]  # Each with its attachment's place.
    lengths: list[int]  # Of the attachments.
    nbytes: int  # What the ordinary way would allocate.
    out: Buffer
    chunk: pb.Chunk


class Immediate:
    def __init__(self, backend: HostBackend, operands: Operands, memory: Memory, queue: WorkQueue) -> None:
        self._backend = backend
        self._operands = operands
        self._memory = memory
        self._queue = queue
        self._remembered: dict[bytes, _Checked] = {}  # By request, for those that name no handle.

    def run(self, request: pb.RunRequest) -> ReadyAnswer | None:
        if request.answer == pb.RunRequest.QUEUED or self._queue.own.last:
            return None
        attachments = self._operands.attachments
        key = request.SerializeToString() if attachments else b""
        checked = self._remembered.get(key)
        if not checked or checked.lengths != list(map(len, attachments)):
            checked = self._check(request, key, attachments)
        if not checked or not self._memory.has_room(checked.nbytes):
            return None
        out = checked.out
        out.memory = result = np.empty(out.layout.shape, dtypes.by_name(out.dtype))
        try:
            for buffer, place in checked.lent:
                buffer.memory = attachments[place]
            self._backend.run_here(checked.plan)
        finally:
            out.memory = None
            for buffer, _ in checked.lent:
                buffer.memory = None
        return ReadyAnswer([Piece(checked.chunk, result)])

    def _check(self, request: pb.RunRequest, key: bytes, attachments: Sequence[Data]) -> _Checked | None:
        if any(argument.HasField("data") and not argument.data.attachment for argument in request.arguments):
            return None
        lent: list[tuple[Buffer, int]] = []
        made: list[Buffer] = []

        def holding(tensor: pb.TensorData) -> Buffer:
            layout = dense(tuple(tensor.shape))
            check_chunk(tensor.dtype, layout, 0, len(self._operands.data(tensor)), more=False)
            lent.append((Buffer(None, tensor.dtype, layout, written=True), tensor.attachment - 1))
            return lent[-1][0]

        def fresh(dtype: str, layout: Layout) -> Buffer:
            made.append(Buffer(None, dtype, layout))
            return made[-1]

        call = self._operands.call(request.operator, request.arguments, Supplier(holding, fresh), make_outputs=True)
        inputs = [view.buffer for view in call.inputs.values()]
        if (
            (len(made), len(call.outputs)) != (1, 1)
            or made[0].nbytes > CHUNK_BYTES
            or not min((view.nbytes for view in call.inputs.values()), default=0) > 0
            or sum(view.nbytes for view in call.inputs.values()) > _BYTES_READ
            or any(not each.written or each.upload or each.failure or self._queue.naming(each) for each in inputs)
        ):
            return None
        guard(call)
        (out,) = made
        header = pb.Chunk.Header(dtype=out.dtype, shape=out.layout.shape, parameter=len(request.arguments))
        nbytes = out.nbytes + sum(buffer.nbytes for buffer, _ in lent)
        plan = self._backend.plan(call, repeatable=True)
        checked = _Checked(plan, lent, list(map(len, attachments)), nbytes, out, pb.Chunk(header=header))
        if len(lent) == len(inputs) and len(key) <= _LONGEST_KEY:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            self._remembered[key] = checked
        return checked
