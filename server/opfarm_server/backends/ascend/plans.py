"""CANN's two phases, and the lives of their executors."""

import ctypes
from typing import Any

from opfarm_proto.errors import INNER, DeviceFault, Error
from opfarm_proto.layout import Layout
from opfarm_server.backends.ascend.blocks import Block
from opfarm_server.backends.ascend.card import Card
from opfarm_server.backends.ascend.copies import address_of
from opfarm_server.backends.ascend.descriptors import Descriptors
from opfarm_server.backends.ascend.signatures import Acl
from opfarm_server.backends.interface import ALIGNMENT
from opfarm_server.operators.declaration import Call, Parameter
from opfarm_server.overlap import clobbers
from opfarm_server.tensors import View

_NOT_REPEATABLE = 561000


class AscendPlan:
    """Only `hold`, `let_go` and `close` may be called off the operator thread."""

    def __init__(self, card: Card, call: Call, repeatable: bool) -> None:
        self._card = card
        self.call = call
        self._phase_1, self._phase_2 = card.cann.phases(
            call.operator.name, tuple(parameter.kind for parameter in call.operator.parameters)
        )
        self._descriptors = Descriptors(card.cann, formats_by_rank=not call.operator.declared)
        self._snapshots: list[tuple[Block, int, int]] = []  # Where to, where from, and how many bytes.
        self._executor: int | None = None
        self._repeats = False
        self._holds = [None]  # Its owner, and each launch that has not finished. A list's pop and append are atomic.
        try:
            self._arguments = list(map(self._argument, call.operator.parameters, call.arguments.values()))
            self.workspace_size = self._plan()
            self._repeats = repeatable and self._make_repeatable()
        except Exception:
            self._destroy()
            raise

    def launch(self, workspace: View | None, stream: int) -> None:
        cann = self._card.cann
        # An executor that CANN would not make repeatable is planned afresh for each run.
        size = self.workspace_size if self._executor else self._plan()
        if size > self.workspace_size:
            self._discard_executor()
            raise DeviceFault(
                f"{self.call.operator.name} now wants a workspace of {size:,} bytes; plan it again", INNER
            )
        for block, source, count in self._snapshots:
            cann.aclrtMemcpyAsync(block.address, block.size, source, count, Acl.MEMCPY_DEVICE_TO_DEVICE, stream)
        executor = self._executor
        if not self._repeats:
            self._executor = None  # Phase 2 frees it, even when it fails.
        self._phase_2(address_of(workspace) if size and workspace else None, size, executor, stream)

    def hold(self) -> None:
        self._holds.append(None)

    def let_go(self) -> None:
        self._holds.pop()
        if not self._holds:
            self._card.operator_thread.post(self._destroy)

    close = let_go

    def _plan(self) -> int:
        size, executor = ctypes.c_uint64(), ctypes.c_void_p()
        self._phase_1(*self._arguments, ctypes.byref(size), ctypes.byref(executor))
        if not executor.value:
            raise DeviceFault(f"{self.call.operator.name}GetWorkspaceSize succeeded, but gave no executor", INNER)
        self._executor = executor.value
        return size.value

    def _make_repeatable(self) -> bool:
        try:
            self._card.cann.aclSetAclOpExecutorRepeatable(self._executor)
        except Error as error:
            if error.status != _NOT_REPEATABLE:
                raise
            return False
        return True

    def _argument(self, parameter: Parameter, value: Any) -> Any:
        if value is None:
            return None
        if parameter.kind == "tensor":
            return self._tensor(value, parameter.written)
        if parameter.kind == "tensor_list":
            return self._descriptors.tensor_list([view and self._tensor(view, parameter.written) for view in value])
        return self._descriptors.other(parameter.kind, value)

    def _tensor(self, value: View, written: bool) -> int:
        layout, length = value.layout, value.buffer.layout.size
        base = value.buffer.memory.address if length else None
        if not layout.size:
            layout = layout._replace(offset=0)
        elif not written and any(clobbers(out, value) for out in self.call.outputs.values()):
            base, layout, length = self._snapshot(value)
        return self._descriptors.tensor(value.dtype, base, layout, length)

    def _snapshot(self, view: View) -> tuple[int, Layout, int]:
        """CANN writes straight into an output, so an input that it would overwrite is read from a copy."""
        lead = address_of(view) % ALIGNMENT // view.itemsize
        length = lead + view.layout.span
        block = self._card.memory.take(length * view.itemsize)
        self._snapshots.append((block, address_of(view) - lead * view.itemsize, length * view.itemsize))
        return block.address, view.layout._replace(offset=lead), length

    def _discard_executor(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            self._card.cann.aclDestroyAclOpExecutor(executor)

    def _destroy(self) -> None:
        self._discard_executor()
        self._descriptors.destroy()
        while self._snapshots:
            self._card.memory.give_back(self._snapshots.pop()[0])
