"""How fast the pool grants devices and passes them on, and what a long queue costs a working session."""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import grpc
import numpy as np

import opfarm
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub
from timing import seconds

WAITERS = 500
# On a connection each, as real jobs are. Every line of input makes them all join the queue, or all leave it.
CROWD = f"""
import sys, grpc
from opfarm_proto import wire
from opfarm_proto.v1 import pool_pb2 as pb, pool_pb2_grpc
while input():
    channels = [grpc.insecure_channel(sys.argv[1], wire.channel_options(sys.argv[1])) for _ in range({WAITERS})]
    calls = [pool_pb2_grpc.PoolStub(each).OpenSession(pb.OpenSessionRequest(exclusive=True)) for each in channels]
    input()
    for each in channels:
        each.close()
"""
HOLDER = "import sys, opfarm; session = opfarm.connect(sys.argv[1], exclusive=True); input()"


class Pool:
    def __init__(self, address: str, channel: grpc.Channel) -> None:
        self.address = address
        self._stub = PoolStub(channel)

    def take(self) -> opfarm.Session:
        return opfarm.connect(self.address, exclusive=True, wait=20)

    def settle(self, holders: int, waiters: int) -> None:
        deadline = time.monotonic() + 20
        while True:
            status = self._stub.GetStatus(pb.GetStatusRequest())
            if (len(status.holders), len(status.queue)) == (holders, waiters):
                return
            if time.monotonic() > deadline:
                sys.exit(f"the pool never had {holders} holders and {waiters} waiters")
            time.sleep(0.01)


@contextmanager
def python(*arguments: str, **options: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen([sys.executable, *arguments], stdin=subprocess.PIPE, bufsize=0, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def serving(devices: int) -> Iterator[Pool]:
    command = f"-m opfarm serve --backend cpu --listen 127.0.0.1:0 --devices 0-{devices - 1}".split()
    with tempfile.NamedTemporaryFile() as log, python(*command, stderr=log) as server:
        while not (match := re.search(r"serving .* on (\S+)\n", Path(log.name).read_text())):
            if server.poll() is not None:
                sys.exit(Path(log.name).read_text())
            time.sleep(0.02)
        with grpc.insecure_channel(match[1], [("grpc.enable_http_proxy", 0)]) as channel:
            yield Pool(match[1], channel)


def grant(pool: Pool) -> float:
    pool.settle(0, 0)
    start = time.perf_counter()
    with pool.take():
        return time.perf_counter() - start


def passing(pool: Pool, devices: int, let_go) -> float:
    """From `let_go` until a waiter's `connect` has returned."""
    pool.settle(devices, 0)
    with ThreadPoolExecutor(1) as thread:
        heir = thread.submit(pool.take)
        pool.settle(devices, 1)
        start = time.perf_counter()
        let_go()
        with heir.result():
            return time.perf_counter() - start


def after_a_kill(pool: Pool, devices: int) -> float:
    pool.settle(devices - 1, 0)
    with python("-c", HOLDER, pool.address) as holder:
        return passing(pool, devices, holder.kill)


def slowdown(pool: Pool, devices: int) -> float:
    """Means, so that the pool's periodic work counts. Turns alternate, so that drift hits both alike."""
    data = np.ones(1024, "float32")
    times: dict[int, list[float]] = {0: [], WAITERS: []}
    with pool.take() as session, python("-c", CROWD, pool.address) as crowd:
        for turn, waiters in enumerate((0, WAITERS) * 3):
            crowd.stdin.write(b"go\n" * bool(turn))
            pool.settle(devices, waiters)
            time.sleep(0.3)
            calls, end = [], time.perf_counter() + 1
            while time.perf_counter() < end:
                calls.append(seconds(lambda: session.isclose(data, data)))
            times[waiters].append(statistics.mean(calls))
    return statistics.median(times[WAITERS]) / statistics.median(times[0]) - 1


def figures(devices: int) -> list[str]:
    with serving(devices) as pool:
        granted = statistics.median(grant(pool) for _ in range(30))
        others = [pool.take() for _ in range(devices - 1)]
        passed = statistics.median(passing(pool, devices, pool.take().close) for _ in range(20))
        freed = max(after_a_kill(pool, devices) for _ in range(3))
        slowed = slowdown(pool, devices)
        for session in others:
            session.close()
    return [*(f"{each * 1000:.1f} ms" for each in (granted, passed, freed)), f"{slowed:+.0%}"]


def main() -> None:
    names = (
        "Connect to a free device, median | 10 ms",
        "Pass to the next holder, median | 50 ms",
        "Pass on from a killed client, worst of 3 | 2 s",
        f"A small call's time with {WAITERS} waiters | +20%",
    )
    rows = zip(names, figures(1), figures(4), strict=True)
    print("| CPU back end | Target | One device, one process | Four workers |\n|---|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
