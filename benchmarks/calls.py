"""Every public call on each back end and transport, with and without TLS, from one client and from sixteen.

A cell is milliseconds. The Ascend back end runs on the stand-in for CANN, whose kernels are slow loops, so its
columns leave out the large calls that launch one. Give sizes in elements to replace the usual ones.
"""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import opfarm
from timing import medians

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import OPFARM, ServerProcess
from standin import StandIn

SIZES = (1_000, 300_000, 12_000_000)
CLIENTS = 16
SMALL = 10_000
FITS_TOGETHER = 30_000_000  # Past this, memory holds the tensors of one column at a time.
Calls = dict[str, Callable[[], object]]


def transfers(session: opfarm.Session, a: np.ndarray) -> Calls:
    x, mask, wide = session.upload(a), session.upload(a > 0), a.astype(np.float64)
    rows, columns = a.shape
    turned, spaced = x.as_strided((columns, rows), (1, columns)), x.as_strided((rows, columns // 2), (columns, 2))

    def written(target: opfarm.Tensor, value: object) -> Callable[[], None]:
        return lambda: (target.copy_(value), session.synchronize())

    return {
        "upload": partial(session.upload, a),
        "upload, transposed": partial(session.upload, a.T),
        "upload, cast from float64": partial(session.upload, wide, "float32"),
        "upload, broadcast": partial(session.upload, np.broadcast_to(a[0], a.shape)),
        "empty": partial(session.empty, a.shape, "float32"),
        "numpy": x.numpy,
        "numpy, a mask": mask.numpy,
        "numpy, transposed": turned.numpy,
        "numpy, every other": spaced.numpy,
        "copy_": written(x, a),
        "copy_, a number": written(x, 1.5),
        "copy_, a Tensor": written(x, session.upload(a)),
        "copy_, every other": written(spaced, a[:, : columns // 2]),
        "compare, resident": partial(session.compare, session.upload(a), session.upload(a)),
        "compare, arrays": partial(session.compare, a, a.copy()),
    }


def operators(session: opfarm.Session, a: np.ndarray) -> Calls:
    b, turned, halves, octets = a.copy(), np.asfortranarray(a), a.astype(np.float16), a.view(np.uint8)
    x, y, out, stream = session.upload(a), session.upload(b), session.empty(a.shape, "bool"), session.stream()

    def phases() -> None:
        session.execute(session.get_workspace_size("aclnnEqTensor", x, y, out)[1], stream)
        stream.synchronize()

    return {
        "isclose": partial(session.isclose, a, b),
        "isclose, float16": partial(session.isclose, halves, halves.copy()),
        "isclose, a resident golden": partial(session.isclose, a, y),
        "isclose, resident": partial(session.isclose, x, y),
        "isclose, arrays and out=": lambda: (session.isclose(a, b, out=out), session.synchronize()),
        "eq, uint8": partial(session.eq, octets, octets.copy()),
        "eq, one transposed": partial(session.eq, a, turned),
        "eq, both transposed": partial(session.eq, a.T, b.T),
        "eq, every other": partial(session.eq, a[:, ::2], b[:, ::2]),
        "eq, big-endian": partial(session.eq, a.astype(">f4"), b),
        "lt, a row": partial(session.lt, a, a[0]),
        "lt, a column and a row": partial(session.lt, a[:, :1], a[0]),
        "lt, a number": partial(session.lt, a, 0.5),
        "equal": partial(session.equal, a, b),
        "precision_compare": partial(session.precision_compare, a, b),
        "precision_compare, resident": partial(session.precision_compare, x, y),
        "both phases and synchronize": phases,
    }


def housekeeping(session: opfarm.Session, connect: Callable[[], opfarm.Session], a: np.ndarray) -> Calls:
    x, out, stream = session.upload(a), session.empty(a.shape, "bool"), session.stream()
    _, executor = session.get_workspace_size("aclnnEqTensor", x, x, out, repeatable=True)

    def repeated(call: Callable[[], object]) -> Callable[[], None]:
        return lambda: ([call() for _ in range(100)], session.synchronize())

    return {
        "connect and close": lambda: connect().close(),
        "usage": session.usage,
        "synchronize": session.synchronize,
        "two events and their time": lambda: stream.record().elapsed_time(stream.record()),
        "100 execute": repeated(partial(session.execute, executor, stream)),
        "100 eq with out=": repeated(partial(session.eq, x, x, out=out)),
        "100 copy_": repeated(partial(x.copy_, a)),
        "100 submit": repeated(partial(session.submit, "aclnnEqTensor", a, a)),
    }


def matrix(size: int) -> np.ndarray:
    columns = 2 * int(size**0.5 * 0.6) + 2
    return np.random.default_rng(size).standard_normal((size // columns, columns), np.float32)


def show(title: str, columns: dict[str, Calls]) -> None:
    print(f"\n{title:30}" + "".join(f"{name:>15}" for name in columns))
    for row in next(iter(columns.values())):
        times = medians({name: calls[row] for name, calls in columns.items() if row in calls}, turns=3)
        print(f"{row:30}" + "".join(f"{times[name] * 1e3:15.3g}" for name in times), flush=True)


def client(options: dict[str, Any], size: int, start: Any, seconds: float) -> int:
    a, done = matrix(size), 0
    with opfarm.connect(**options) as session:
        session.isclose(a, a)
        start.wait()
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            session.isclose(a, a)
            done += 1
    return done


def crowds(ways: dict[str, dict[str, Any]], sizes: list[int], seconds: float = 2) -> None:
    print(f"\n{'isclose, time over calls':30}" + "".join(f"{name:>15}" for name in ways))
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, context.Pool(CLIENTS) as pool:
        for size in sizes:
            for count in (1, CLIENTS):
                cells = []
                for name, options in ways.items():
                    if size <= SMALL or not name.startswith("stand-in"):
                        done = pool.starmap(client, [(options, size, manager.Barrier(count), seconds)] * count, 1)
                        cells.append(f"{seconds / sum(done) * 1e3:15.3g}")
                print(f"{f'{size:,}, {count} at once':30}" + "".join(cells), flush=True)


def commands(address: str) -> None:
    lines = {name: (*OPFARM, name, address) for name in ("health", "status", "ops", "conform")}
    lines = {"python, importing NumPy and gRPC": (sys.executable, "-c", "import numpy, grpc")} | lines
    lines |= {"--help": (*OPFARM, "--help"), "lease": (*OPFARM, "lease", "--", "true")}
    run = partial(subprocess.run, check=True, capture_output=True, env=os.environ | {"OPFARM_TARGET": address})
    print("\ncommands")
    for name, seconds in medians({name: partial(run, line) for name, line in lines.items()}, 2, 2, 2).items():
        print(f"{name:35}{seconds * 1e3:10.0f}")


@contextlib.contextmanager
def ways_in(folder: Path) -> Iterator[dict[str, dict[str, Any]]]:
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", "key", "-out", "cert"], cwd=folder, check=True, capture_output=True)
    tls, ca = ("--tls-cert", str(folder / "cert"), "--tls-key", str(folder / "key")), {"ca": folder / "cert"}
    cann = os.environ | StandIn(folder, delay_ms=0, memory=8 << 30).env
    with contextlib.ExitStack() as stack:

        def target(*flags: str, env: dict[str, str] | None = None) -> dict[str, str]:
            server = ServerProcess(*flags, env=env)
            stack.callback(server.stop)
            return {"target": server.address}

        cpu, card = ("--backend", "cpu"), ("--backend", "ascend", "--devices", "0")
        plain = target(*cpu)
        yield {
            "shared": plain | {"transport": "shared-memory"},
            "tcp": plain | {"transport": "tcp"},
            "grpc": plain | {"transport": "grpc"},
            "TLS": target(*cpu, *tls) | ca | {"transport": "grpc"},
            "stand-in": target(*card, env=cann) | {"transport": "shared-memory"},
            "stand-in, TLS": target(*card, *tls, env=cann) | ca | {"transport": "grpc"},
        }


def tables(ways: dict[str, dict[str, Any]], size: int) -> None:
    a = matrix(size)
    with contextlib.ExitStack() as stack:
        sessions = {name: stack.enter_context(opfarm.connect(**options)) for name, options in ways.items()}
        launching = {name: each for name, each in sessions.items() if size <= SMALL or each.device.backend == "cpu"}
        title = f"float32 {a.shape}"
        show(title, {name: transfers(each, a) for name, each in sessions.items()})
        if launching:
            show(title, {name: operators(each, a) for name, each in launching.items()})
        if size <= SMALL:
            connect = {name: partial(opfarm.connect, **options) for name, options in ways.items()}
            show(title, {name: housekeeping(each, connect[name], a) for name, each in sessions.items()})


def main() -> None:
    sizes = list(map(int, sys.argv[1:])) or list(SIZES)
    with tempfile.TemporaryDirectory() as folder, ways_in(Path(folder)) as ways:
        for size in sizes:
            for group in [ways] if size <= FITS_TOGETHER else [{name: options} for name, options in ways.items()]:
                tables(group, size)
        if not sys.argv[1:]:
            crowds(ways, sizes)
            commands(ways["shared"]["target"])


if __name__ == "__main__":
    main()
