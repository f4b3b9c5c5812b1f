"""aclnn's two phases. Callers hold the session's monitor."""

from dataclasses import dataclass

import numpy as np

from opfarm_proto import dtypes
from opfarm_proto.layout import dense
from opfarm_server.backends.interface import ALIGNMENT, Backend, Plan
from opfarm_server.operators.checks import guard
from opfarm_server.operators.declaration import Call
from opfarm_server.overlap import clobbers
from opfarm_server.session.memory import Memory
from opfarm_server.session.monitor import Monitor
from opfarm_server.session.transfers import check_complete, check_readable
from opfarm_server.session.work import Stream, Work, WorkQueue
from opfarm_server.tensors import Buffer, View


@dataclass(eq=False, slots=True)
class Executor:
    call: Call
    plan: Plan
    buffers: set[Buffer]
    repeatable: bool


class Executors:
    def __init__(self, backend: Backend, memory: Memory, queue: WorkQueue, monitor: Monitor) -> None:
        self._backend = backend
        self._memory = memory
        self._queue = queue
        self._monitor = monitor

    def plan(self, call: Call, repeatable: bool) -> Executor:
        if call.operator.declared:
            guard(call)
        plan = self._backend.plan(call, repeatable)
        buffers = {view.buffer for view in call.tensors.values()}
        self._memory.own(buffers)
        return Executor(call, plan, buffers, repeatable)

    def release(self, executor: Executor) -> None:
        executor.plan.close()
        self._memory.disown(executor.buffers)

    def launch(self, executor: Executor, workspace: View | None, stream: Stream) -> Work:
        call, needed = executor.call, executor.plan.workspace_size
        if workspace:
            _check_workspace(call, workspace, needed)
        inputs, outputs = ({}, {}) if call.is_empty else (call.inputs, call.outputs)
        if call.operator.declared:  # Or else any of them may be only an output.
            for name, view in inputs.items():
                check_readable(f"{call.operator.name}: {name}", view)
        for name, view in outputs.items():
            check_complete(f"{call.operator.name}: {name}", view)
        self._monitor.until(lambda: not any(view.buffer.readers for view in outputs.values()))
        supplied = []
        if needed and not workspace:
            supplied.append(self._memory.allocate("uint8", dense((needed,)), zero_on=None))
            workspace = View(supplied[0], supplied[0].layout)
        try:
            buffers = executor.buffers | {workspace.buffer} if workspace else executor.buffers
            self._queue.order(stream, buffers)
            for view in outputs.values():
                view.buffer.written = True
            for parameter in call.operator.parameters:
                if parameter.preset is not None and parameter.name in outputs:
                    view = outputs[parameter.name]
                    preset = np.full(view.shape, parameter.preset, dtypes.by_name(view.dtype))
                    stream.native.write(view, preset.tobytes())
            stream.native.launch(executor.plan, workspace)
            return self._queue.track(Work(stream, buffers, inputs.values(), outputs.values()))
        finally:
            self._memory.disown(supplied)


def _check_workspace(call: Call, workspace: View, needed: int) -> None:
    if workspace.dtype != "uint8":
        raise call.refusal(f"the workspace is {workspace.dtype}, but must be uint8")
    if not workspace.layout.is_contiguous or workspace.layout.offset % ALIGNMENT:
        raise call.refusal(f"the workspace must be contiguous, at an offset that is a multiple of {ALIGNMENT}")
    if workspace.nbytes < needed:
        raise call.refusal(f"the workspace has {workspace.nbytes:,} bytes, but {needed:,} are needed")
    for name, view in call.tensors.items():
        if needed and view.buffer is workspace.buffer and (view == workspace or clobbers(workspace, view)):
            raise call.refusal(f"the workspace overlaps {name}; give it memory of its own")
