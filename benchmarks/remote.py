"""float32 IsClose in another process, arrays in and mask out: opfarm on each transport, its peers, and the limits."""

import contextlib
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import opfarm
from remote_peers import arrow_flight, bare_socket, pytorch_rpc
from timing import MALLOC_REUSE, medians

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import ServerProcess

KIB, MIB = 1 << 8, 1 << 18  # In elements.
CALLS = 1000


def operands(size: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(size)
    a = random.standard_normal(size, np.float32)
    return a, a * (1 + np.float32(2e-5) * random.random(size, np.float32))


def copy_both(a: np.ndarray, b: np.ndarray) -> Callable[[], None]:
    memory = np.ones((2, a.size), a.dtype)

    def copy() -> None:
        memory[0], memory[1] = a, b

    return copy


def report(case: str, times: dict[str, float], goals: dict[tuple[str, str], float]) -> None:
    print(f"\n{case}: " + ", ".join(f"{name} {seconds * 1e3:.3g} ms" for name, seconds in times.items()))
    for (ours, peer), goal in goals.items():
        ratio = times[peer] / times[ours]
        verdict = "" if not goal else f", {'meets' if ratio >= goal else 'MISSES'} {goal:g}x"
        print(f"  {ours}: {ratio:.2f}x {peer}{verdict}", flush=True)


def main() -> None:
    with contextlib.ExitStack() as stack:
        server = ServerProcess("--backend", "cpu")
        stack.callback(server.stop)
        transports = {"shared": "shared-memory", "tcp": "tcp", "grpc": "grpc"}
        sessions = {name: stack.enter_context(server.connect(transport=each)) for name, each in transports.items()}
        assert [session.transport for session in sessions.values()] == list(transports.values())
        calls = {
            **{name: session.isclose for name, session in sessions.items()},
            "Flight": stack.enter_context(arrow_flight()),
            "Flight+malloc": stack.enter_context(arrow_flight(os.environ | MALLOC_REUSE)),
            "PyTorch": stack.enter_context(pytorch_rpc()),
        }
        socket = stack.enter_context(bare_socket())

        def measure(size: int, **more: Callable[[], object]) -> dict[str, float]:
            a, b = operands(size)
            for name, call in calls.items():
                assert np.array_equal(call(a, b), np.isclose(a, b)), name
            contenders = {name: partial(call, a, b) for name, call in (calls | {"socket": socket}).items()}
            contenders |= {"copy": copy_both(a, b), **more}
            return medians(contenders, turns=5, calls=max(3, min(200, 32 * MIB // size)), budget=4)

        def goals(*wanted: tuple[str, str, float]) -> dict[tuple[str, str], float]:
            sides = dict.fromkeys((*sessions, *(ours for ours, _, _ in wanted)))
            every = {(ours, peer): 0.0 for ours in sides for peer in ("Flight", "Flight+malloc")}
            return every | {(ours, peer): goal for ours, peer, goal in wanted}

        for size in (64 * MIB, 64 * MIB - 300_007):
            a, b = operands(size)
            against = {f"{name}, golden": partial(each.isclose, a, each.upload(b)) for name, each in sessions.items()}
            assert all(np.array_equal(call(), np.isclose(a, b)) for call in against.values())
            times = measure(size, **against)
            wanted = [("shared", "Flight", 4), ("tcp", "Flight", 1.3), ("tcp", "PyTorch", 3)]
            wanted += [("tcp, golden", "Flight", 2), ("grpc", "Flight", 1.3), ("grpc, golden", "Flight", 2)]
            report(f"2 x {4 * size:,} bytes", times, goals(*wanted))
        for size in (MIB, MIB - 1001, MIB + 1001):
            report(f"2 x {4 * size:,} bytes", measure(size), goals(("shared", "Flight", 3)))
        for size in (4 * KIB, 4 * KIB + 7):
            report(f"2 x {4 * size:,} bytes", measure(size), goals(("shared", "Flight", 1), ("tcp", "Flight", 1)))

        def submit(session: opfarm.Session, pairs: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
            futures = [session.submit("aclnnIsClose", a, b, 1e-5, 1e-8, False) for a, b in pairs]
            return [future.result() for future in futures]

        def in_turn(call: Callable[..., object], pairs: list[tuple[np.ndarray, np.ndarray]]) -> list[object]:
            return [call(a, b) for a, b in pairs]

        for case, sizes in {
            "2 x 4,096": [4 * KIB] * CALLS,
            "2 x 4,124": [4 * KIB + 7] * CALLS,
            "1,000 different sizes about 2 x 4,096": range(4 * KIB - CALLS // 2, 4 * KIB + CALLS // 2),
        }.items():
            pairs = [operands(size) for size in sizes]
            contenders = {name: partial(submit, session, pairs) for name, session in sessions.items()}
            contenders |= {name: partial(in_turn, calls[name], pairs) for name in ("Flight", "Flight+malloc")}
            for name, call in contenders.items():
                assert all(np.array_equal(got, np.isclose(*pair)) for got, pair in zip(call(), pairs, strict=True)), (
                    name
                )
            times = medians(contenders, turns=4, calls=2, budget=5)
            report(f"{CALLS:,} calls of {case} bytes", times, goals(("shared", "Flight", 5), ("tcp", "Flight", 5)))


if __name__ == "__main__":
    main()
