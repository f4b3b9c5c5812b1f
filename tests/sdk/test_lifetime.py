"""However a session or its process ends, nothing hangs and nothing stays behind."""

import gc
import os
import signal
from pathlib import Path

import numpy as np
import pytest

import opfarm
from servers import PATIENCE, occupy, python, until

pytestmark = pytest.mark.usefixtures("transport")

WITH_HELPERS = {"PYTHONPATH": str(Path(__file__).parents[1])}


def test_a_buffer_goes_with_the_last_of_its_views(session):
    view = session.upload(np.arange(8, dtype="int8")).as_strided((2,), (3,), 1)
    assert view.numpy().tolist() == [1, 4]
    cycle = [view]
    cycle.append(cycle)
    del view, cycle
    gc.collect()
    assert session.usage() == opfarm.Usage(0, 0, 0)


def test_a_session_goes_with_the_last_of_its_tensors(server):
    tensor = server.connect().upload([1, 2])
    gc.collect()
    assert tensor.numpy().tolist() == [1, 2]
    del tensor
    until(lambda: server.device_memory() == 0)


def test_close_stops_running_work_and_frees_its_memory(cpu_server, cpu_session):
    out = occupy(cpu_session, cpu_session.stream())
    cpu_session.close()
    until(lambda: cpu_server.device_memory() == 0)
    with pytest.raises(opfarm.SessionLost):
        out.numpy()


def test_a_killed_client_leaves_nothing_behind(cpu_server):
    code = """
        import sys, opfarm, servers
        session = opfarm.connect(sys.argv[1])
        out = servers.occupy(session)
        print(session.usage().handles)
        out.copy_(0).numpy()
    """
    with python(code, cpu_server.address, env=os.environ | WITH_HELPERS) as client:
        assert client.stdout.readline() == "1\n"
        assert cpu_server.device_memory() > 0
    until(lambda: cpu_server.device_memory() == 0)


def test_ctrl_c_interrupts_every_wait(cpu_server):
    code = """
        import os, signal, socket, sys, threading, numpy as np, opfarm, servers
        signal.signal(signal.SIGINT, signal.default_int_handler)
        session = opfarm.connect(sys.argv[1])
        stream, silent = session.stream(), socket.create_server(("127.0.0.1", 0))
        out, operands = servers.occupy(session, stream), servers.endless_operands(session)

        def interrupt(wait):
            try:
                threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
                wait()
            except KeyboardInterrupt:
                print("interrupted")

        for wait in (
            lambda: opfarm.connect(f"127.0.0.1:{silent.getsockname()[1]}"),
            out.numpy,
            stream.synchronize,
            stream.record().synchronize,
            session.synchronize,
            lambda: session.precision_compare(*operands),
            session.submit("aclnnPrecisionCompare", *operands).result,
        ):
            interrupt(wait)
            assert session.upload([7]).numpy() == 7
        out.copy_(0)  # The server now takes no more requests, so the upload waits for room.
        interrupt(lambda: session.upload(np.zeros(100 << 20, "uint8")))
    """
    with python(code, cpu_server.address, env=os.environ | WITH_HELPERS) as client:
        assert client.communicate(timeout=PATIENCE)[0].split() == ["interrupted"] * 8
        assert client.returncode == 0


@pytest.mark.parametrize("private", [False, True])
def test_a_forked_child_gets_errors_and_leaves_its_parent_unharmed(cpu_server, private):
    code = """
        import os, sys, warnings, opfarm
        warnings.simplefilter("ignore", DeprecationWarning)
        with opfarm.connect(*sys.argv[1:]) as session:
            x = session.upload([1, 2])
            if not os.fork():
                for call in (x.numpy, lambda: session.eq_(x, 1), lambda: opfarm.connect(*sys.argv[1:])):
                    try:
                        call()
                    except opfarm.Unavailable as error:
                        print("fork" in str(error))
                x.release()
                sys.exit()
            print(os.wait()[1], *x.numpy())
    """
    with python(code, *([] if private else [cpu_server.address])) as client:
        assert client.communicate(timeout=PATIENCE)[0].split() == ["True"] * 3 + ["0", "1", "2"]


@pytest.mark.slow
def test_a_frozen_server_cannot_outlast_a_timeout(disposable_cpu_server):
    with disposable_cpu_server.connect() as session:
        disposable_cpu_server.process.send_signal(signal.SIGSTOP)
        os.waitpid(disposable_cpu_server.process.pid, os.WUNTRACED)
        with pytest.raises(opfarm.WaitTimeout):
            session.synchronize(timeout=0.01)
        disposable_cpu_server.process.send_signal(signal.SIGCONT)
        assert session.upload([3]).numpy() == 3


def test_ctrl_c_at_any_step_of_a_call_leaves_the_session_usable_by_other_threads(server):
    code = """
        import itertools, sys, threading, opfarm
        session = opfarm.connect(sys.argv[1])

        def interrupt_at(step):
            steps = itertools.count()

            def profile(frame, event, argument):
                # Python runs signal handlers as a function starts, and as a built-in one returns.
                if event in ("call", "c_return") and next(steps) == step:
                    raise KeyboardInterrupt

            try:
                sys.setprofile(profile)
                session.submit("aclnnEqTensor", 1, 1).result()
            except KeyboardInterrupt:
                return True
            finally:
                sys.setprofile(None)

        for step in itertools.takewhile(interrupt_at, itertools.count()):
            other = threading.Thread(target=session.synchronize, daemon=True)
            other.start()
            other.join()
        print(step > 50, session.usage().handles)
    """
    with python(code, server.address) as client:
        assert client.communicate(timeout=PATIENCE)[0] == "True 0\n"
