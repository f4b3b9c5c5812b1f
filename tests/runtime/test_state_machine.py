import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

import opfarm

PICK = st.integers(0, 999)
CONTENTS = st.lists(st.integers(0, 1), min_size=4, max_size=4)
ORDERS = {(2, 1): [0, 1, 2, 3], (1, 2): [0, 2, 1, 3]}  # The elements that a 2 x 2 view with these strides names.


def pick(items, number):
    return items[number % len(items)]


class Sessions(RuleBasedStateMachine):
    """Each tensor is paired with a NumPy array, on which every launch is done at once."""

    def __init__(self, server):
        super().__init__()
        self.server = server
        self.open()

    def open(self):
        self.session = self.server.connect()
        self.tensors, self.executors, self.streams = [], [], [self.session.stream()]
        self.event = self.streams[0].record()
        self.upload([0, 1, 1, 0])

    @rule()
    def reconnect(self):
        self.session.close()
        with pytest.raises(opfarm.SessionLost):
            self.tensors[0][0].numpy()
        self.open()

    @rule(contents=CONTENTS)
    def upload(self, contents):
        self.tensors.append((self.session.upload(contents, "int8"), np.int8(contents)))

    @rule(which=PICK, contents=CONTENTS)
    def write(self, which, contents):
        tensor, model = pick(self.tensors, which)
        tensor.copy_(contents)
        model[:] = contents

    @rule(which=PICK)
    def read(self, which):
        tensor, model = pick(self.tensors, which)
        assert tensor.numpy().tolist() == model.tolist()

    @rule()
    def add_stream(self):
        self.streams.append(self.session.stream())

    @rule(operands=st.tuples(*[st.tuples(PICK, st.sampled_from(list(ORDERS)))] * 3), repeatable=st.booleans())
    def plan(self, operands, repeatable):
        views = [pick(self.tensors, n)[0].as_strided((2, 2), strides) for n, strides in operands]
        models = [(pick(self.tensors, n)[1], ORDERS[strides]) for n, strides in operands]
        _, executor = self.session.get_workspace_size("aclnnEqTensor", *views, repeatable=repeatable)
        self.executors.append((executor, models))

    @precondition(lambda self: self.executors)
    @rule(which=PICK, where=PICK)
    def execute(self, which, where):
        executor, ((a, i), (b, j), (out, k)) = pick(self.executors, which)
        if stream := pick([None, *self.streams], where):
            stream.wait(self.event)
        self.session.execute(executor, stream)
        if stream:
            self.event = stream.record()
        out[k] = a[i] == b[j]
        if not executor.repeatable:
            del self.executors[which % len(self.executors)]

    @rule(which=PICK, kind=st.sampled_from(["tensors", "executors", "streams"]))
    def drop(self, which, kind):
        if len(items := getattr(self, kind)) > 1:
            del items[which % len(items)]

    @invariant()
    def every_handle_is_accounted_for(self):
        assert self.session.usage().handles == len(self.tensors) + len(self.executors) + len(self.streams) + 1

    def teardown(self):
        with self.session:
            for which in range(len(self.tensors)):
                self.read(which)
            self.tensors = self.executors = self.streams = self.event = None
            self.session.synchronize()
            usage = self.session.usage()
            assert (usage.session_memory, usage.handles) == (0, 0)


def test_any_sequence_of_calls_matches_numpy_and_leaks_nothing(server):
    run_state_machine_as_test(lambda: Sessions(server), settings=settings(max_examples=40, stateful_step_count=40))
