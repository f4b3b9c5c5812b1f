"""Ctrl-C in a transfer of several messages."""

import contextlib
import itertools
import os
import signal
import sys
import threading

import numpy as np
import pytest

import opfarm
from pool.farm import background
from servers import PATIENCE, launch
from transport.sizes import shrink


def interrupt_at(step, call):
    """False if the call has fewer steps."""
    steps = itertools.count()

    def profile(frame, event, argument):
        # Python runs signal handlers as a function starts, and as a built-in one returns.
        if event in ("call", "c_return") and next(steps) == step:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        try:
            sys.setprofile(profile)
            call()
        finally:
            sys.setprofile(None)
    return next(steps) > step


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Some land in a finaliser.
@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", ["pieces", "temporaries", "write", "read"])
def test_ctrl_c_at_any_step_of_a_large_transfer_leaves_the_session_right(carried, monkeypatch, name, stride):
    shrink(monkeypatch, MESSAGE_BYTES=100_000)
    old, new = np.random.default_rng(0).integers(0, 3, (2, 290_000), "uint8")
    tensor = carried.upload(old)
    call = {
        "pieces": lambda: carried.eq(new, tensor),
        "temporaries": lambda: carried.equal(old, new),
        "write": lambda: tensor.copy_(new),
        "read": tensor.numpy,
    }[name]

    def check():
        try:
            assert tensor.numpy().tobytes() in (old.tobytes(), new.tobytes())
        except opfarm.UnwrittenTensor:
            assert name == "write"
        assert np.array_equal(carried.eq(new, tensor.copy_(old)), old == new)
        assert carried.usage().handles == 1

    for step in itertools.count(0, stride):
        if not interrupt_at(step, call):
            break
        background(check).result(PATIENCE)  # Another thread would meet any lock that was left held.
    assert step > 30


@contextlib.contextmanager
def ctrl_c_in(seconds):
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGUSR1))
    try:
        timer.start()
        yield
    finally:
        timer.cancel()
        timer.join()
        signal.signal(signal.SIGUSR1, before)


def test_changing_an_array_after_ctrl_c_stopped_its_write_changes_nothing(transport, rigged):
    """The writes are far too many for the pipe, and the server takes none until the gate opens."""
    size, count = 2 << 20, 30
    with rigged.connect() as session:
        blocker, tensors = session.upload([1]), [session.upload(np.zeros(size, "uint8")) for _ in range(count)]
        rigged.backend.hold_next()
        launch(session, None, "aclnnInplaceEqTensor", blocker, 1)
        blocker.copy_(0)
        data = np.ones(size, "uint8")
        with pytest.raises(KeyboardInterrupt), ctrl_c_in(0.3):
            [tensor.copy_(data) for tensor in tensors]
        data[:] = 7
        rigged.backend.gate.set()
        for tensor in tensors:
            with contextlib.suppress(opfarm.UnwrittenTensor):
                assert tensor.numpy().max() <= 1
