"""The back-end interface, on one card. CANN alone judges an operator's arguments."""

import threading
from functools import partial

import numpy as np

from opfarm_proto import dtypes
from opfarm_server.backends.ascend import copies
from opfarm_server.backends.ascend.blocks import Block
from opfarm_server.backends.ascend.card import Card
from opfarm_server.backends.ascend.library import HeaderLibrary
from opfarm_server.backends.ascend.plans import AscendPlan
from opfarm_server.backends.ascend.streams import AscendStream
from opfarm_server.operators.declaration import Call
from opfarm_server.tensors import Array, View


class AscendBackend:
    def __init__(self, index: int, memory: int, op_timeout: int, wipes: bool = False) -> None:
        self._card = Card(index, memory, op_timeout, wipes)
        self._caches = (self._card.memory, self._card.pinned)
        self.tainted = False
        self.device = self._card.device
        self.library = HeaderLibrary(self._card.cann)
        self._streams = 0
        self._streams_changed = threading.Condition()

    def allocate(self, nbytes: int, zero_on: AscendStream | None) -> Block:
        self._enter()
        block = self._card.memory.take(nbytes)
        if zero_on:
            zero_on.zero(block, nbytes)
        return block

    def free(self, memory: Block) -> None:
        self._card.memory.give_back(memory)

    def read(self, view: View) -> bytes:
        self._enter()
        return copies.read(self._card, view)

    def borrow(self, view: View) -> Array:
        return np.frombuffer(self.read(view), dtypes.by_name(view.dtype)).reshape(view.shape)

    def stream(self, own: bool) -> AscendStream:
        self._enter()
        stream = AscendStream(self._card, partial(self._count_streams, -1))
        self._count_streams(+1)
        return stream

    def plan(self, call: Call, repeatable: bool) -> AscendPlan:
        self._card.cann.check_usable()
        if not call.operator.declared:
            self.tainted = True
            self._enter()
            for cache in self._caches:
                cache.wipe()
        with self._card.deadlines.watching():
            return self._card.operator_thread.call(partial(AscendPlan, self._card, call, repeatable))

    def forget(self) -> None:
        # That thread may have yet to destroy a finished plan, and give its blocks back.
        for cache in self._caches:
            self._card.operator_thread.call(cache.forget)

    def check(self) -> None:
        self._card.cann.check_usable()
        self._card.deadlines.check()

    def close(self) -> None:
        with self._streams_changed:
            self._streams_changed.wait_for(lambda: not self._streams)
        self._card.close()

    def _enter(self) -> None:
        self._card.cann.check_usable()
        self._card.cann.attach()

    def _count_streams(self, change: int) -> None:
        with self._streams_changed:
            self._streams += change
            self._streams_changed.notify()
