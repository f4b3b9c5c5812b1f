"""What a session's end leaves behind on either side, and what it does to a transfer under way."""

import contextlib
import gc
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import opfarm
from opfarm._calls import Call
from pool.stages import STAGES, client
from servers import regions, until

THREADS = {"opfarm-pipeline", "opfarm-answers", "opfarm-requests", "opfarm-replies", "opfarm-stream"}


def threads_and_regions():
    return {thread for thread in threading.enumerate() if thread.name in THREADS} | regions(os.getpid())


def descriptors():
    targets = set()
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith(("socket:", "/memfd:")):
                targets.add(link.stat().st_ino)
    return targets


@contextlib.contextmanager
def leaving_nothing():
    """In this process. Only gRPC's own sockets may need the garbage collector."""
    held, opened = threads_and_regions(), descriptors()
    gc.disable()
    try:
        yield lambda: threads_and_regions() - held
        until(lambda: threads_and_regions() <= held)
    finally:
        gc.enable()
    until(lambda: descriptors() <= opened or gc.collect() < 0)


def test_a_closed_session_leaves_nothing_on_either_side(transport, rigged):
    data = np.ones(5 << 20, "uint8")
    with leaving_nothing() as held, rigged.connect() as session:
        tensor = session.upload(data)
        assert session.eq(data, tensor).all()
        with pytest.raises(opfarm.OperatorError):
            session.isclose(data, 0.5)
        assert any(isinstance(each, str) for each in held()) == (transport == "shared-memory")
        assert held()


@pytest.mark.parametrize("stage", STAGES)
def test_a_killed_client_leaves_nothing_in_the_server(transport, rigged, stage):
    with leaving_nothing() as held, client(rigged, stage) as holder:
        assert holder.stdout.readline() == "0\n"
        assert held()


def test_a_killed_server_leaves_nothing_in_the_client(transport, disposable_cpu_server):
    with leaving_nothing(), disposable_cpu_server.connect() as session:
        tensor = session.upload(np.ones(5 << 20, "uint8"))
        disposable_cpu_server.process.kill()
        with pytest.raises(opfarm.SessionLost):
            until(lambda: not tensor.numpy().all())


@pytest.mark.parametrize("stage", ["uploading", "downloading"])
@pytest.mark.slow
def test_a_frozen_client_can_be_evicted_and_learns_of_it_when_it_thaws(transport, farm, stage):
    farm.only(0)
    before = farm.device(0)
    with client(farm, stage) as holder:
        assert holder.stdout.readline() == "0\n"
        holder.send_signal(signal.SIGSTOP)
        farm.evict(farm.status().holders[0].id)
        with farm.connect(exclusive=True) as heir:
            assert heir.usage().device_memory == 0
        after = farm.device(0)
        assert after.faults == before.faults
        # A gRPC send that the client does not take is work in flight, for which the worker is replaced.
        assert after.worker_pid == before.worker_pid or (transport, stage) == ("grpc", "downloading")
        until(lambda: not regions(after.worker_pid))
        holder.send_signal(signal.SIGCONT)
        assert holder.stdout.readline() == "SessionLost\n"


def test_a_reply_that_is_being_read_as_the_session_is_evicted_is_right_or_an_error(transport, farm, monkeypatch):
    take, a = Call.take, np.ones(500_000, "uint8")

    def take_late(*arguments):
        farm.evict(farm.status().holders[0].id)
        until(lambda: farm.is_idle() and not regions(worker))
        take(*arguments)

    with farm.connect() as session, contextlib.suppress(opfarm.SessionLost):
        worker = farm.device(session.device.index).worker_pid
        monkeypatch.setattr(Call, "take", take_late)
        assert session.ne(a, a + 1).all()
    assert farm.is_idle()
