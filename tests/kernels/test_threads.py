"""Cancellation, early stops and concurrent callers. An endless job stands in for a clock: it ends only if stopped."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import opfarm_kernels as kernels


def endless(buffer):
    """2^50 elements, of which only the very first is `buffer[0]`."""
    return as_strided(buffer, (1024,) * 5, (buffer.itemsize,) * 5)


@pytest.fixture
def stop():
    """Set in the end, so that a failure leaves no thread running."""
    flag = kernels.Stop()
    watchdog = threading.Timer(60, flag.set)
    watchdog.start()
    yield flag
    flag.set()
    watchdog.cancel()


def all_equal(a, b, stop):
    return kernels.all_equal(a, b, a.dtype, stop)


@pytest.mark.parametrize("same", [kernels.same_bits, all_equal])
def test_every_thread_stops_at_the_first_difference(stop, same):
    a, b = np.zeros(5 * 1024, np.float32), np.zeros(5 * 1024, np.float32)
    b[0] = 1
    assert not same(endless(a), endless(b), stop)
    assert not stop.is_set()


@pytest.mark.parametrize("same", [kernels.same_bits, all_equal])
def test_a_stopped_comparison_never_passes(stop, same):
    a = endless(np.zeros(5 * 1024, np.float32))
    stop.set()
    assert not same(a, a, stop)


def test_other_calls_finish_beside_an_endless_one_until_it_is_stopped(stop):
    written = np.zeros(5 * 1024, bool)
    zero = np.zeros((), np.float32)
    job = threading.Thread(target=kernels.isclose, args=(zero, zero, 0, 0, False, endless(written), stop), daemon=True)
    job.start()
    while not written[0]:
        job.join(0.001)
        assert job.is_alive()

    for size in (10, 1 << 22):
        a = np.zeros(size, np.float32)
        assert kernels.same_bits(a, a)
    assert job.is_alive()
    stop.set()
    job.join(60)
    assert not job.is_alive()


def test_concurrent_callers_get_their_own_answers():
    def agrees(seed):
        a, b = np.random.default_rng(seed).integers(0, 2, (2, 700, 700)).astype(np.float32)
        out = np.empty(a.shape, bool)
        kernels.compare("eq", a, b.T, out, a.dtype)
        return np.array_equal(out, a == b.T)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(agrees, range(48)))


def test_helpers_are_daemons_and_follow_the_cpu_count():
    a = np.zeros(1 << 22, np.float32)
    kernels.same_bits(a, a)
    helpers = [thread for thread in threading.enumerate() if thread.name.startswith("opfarm-kernel")]
    assert [thread.daemon for thread in helpers] == [True] * (kernels.host.cpu_count() - 1)
