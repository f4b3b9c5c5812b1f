"""Resident tensors through the SDK, beside NumPy, PyTorch, jitted JAX and the limit. Prints Markdown."""

import argparse
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import opfarm
from limit import limit
from opfarm_kernels.host import cpu_count, memory_limit
from peers import ATOL, PEERS, RTOL, VERDICTS, View, in_place
from timing import medians, reuse_freed_memory

Array = NDArray[Any]

JUDGED_FROM, PEER_TARGET, LIMIT_TARGET = 1 << 24, 2.0, 1.3
HEAP_PER_ELEMENT = 80  # bytes: the peers' copies and temporaries of the widest dtype
REAL = ["bool", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
DTYPES = [*REAL, "complex64", "float16+float32"]
ORDERED = [*REAL, "float16+float32"]
# The rest of EqTensor's family shares its loop, so a run that names no operator has these in one dtype and size only.
FAMILY = {
    **{
        name + form: DTYPES if name == "ne" else ORDERED
        for name in ("ne", "lt", "le", "gt", "ge")
        for form in ("", "_")
    },
    "equal": ORDERED,
}
FAMILY_SAMPLE = ("float32", JUDGED_FROM)
OPERATORS = {
    "eq": DTYPES,
    "isclose": REAL,
    "precision_compare": ["float16", "bfloat16", "float32"],
    "eq_": DTYPES,
    **FAMILY,
}

NOTES = f"""\
Times are medians in ms, on {cpu_count()} CPUs. opfarm's include the round trip to a private CPU server.
The limit only reads the inputs and writes the output in order, on the same threads, then makes one round trip.
No peer pays for page faults: they get `out=` where they take it, and glibc's malloc is set to reuse freed memory.
JAX is then often at the limit too. A peer that needs over 0.15 s is timed once.
From 2^24 elements up, the target is {PEER_TARGET:g}x the fastest peer, or within {LIMIT_TARGET:g}x of the limit.
"""


def whole(x: Any) -> Any:
    return x


def flipped(x: Any) -> Any:
    return x.T


class Layout(NamedTuple):
    """The shapes of the inputs' buffers for a result of (rows, columns), and the views taken of them."""

    shapes: Callable[[int, int], tuple[tuple[int, ...], tuple[int, ...]]]
    views: tuple[View, View] = (whole, whole)


LAYOUTS = {
    "contiguous": Layout(lambda r, c: ((r, c), (r, c))),
    "broadcast": Layout(lambda r, c: ((r, c), (c,))),
    "transposed": Layout(lambda r, c: ((r, c), (c, r)), (whole, flipped)),
    "column": Layout(lambda r, c: ((r, c), (r, 1))),
    "both-transposed": Layout(lambda r, c: ((c, r), (c, r)), (flipped, flipped)),
}


class Row(NamedTuple):
    label: tuple[str, str, str]  # operator, dtype, layout
    elements: int
    times: dict[str, float]

    @property
    def speed_up(self) -> float:
        return min(self.times[peer] for peer in PEERS) / self.times["opfarm"]

    @property
    def over_limit(self) -> float:
        return self.times["opfarm"] / self.times["limit"]

    @property
    def verdict(self) -> str:
        if self.elements < JUDGED_FROM:
            return ""
        return "met" if self.speed_up >= PEER_TARGET or self.over_limit <= LIMIT_TARGET else "MISSED"

    def markdown(self) -> str:
        times = [self.times[name] for name in ("opfarm", *PEERS, "limit")]
        figures = [*(f"{1e3 * time:.3f}" for time in times), f"{self.speed_up:.2f}", f"{self.over_limit:.2f}"]
        return table_row([*self.label, f"{self.elements:,}", *figures, self.verdict])


def table_row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def sample(shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    """Values that every dtype holds exactly, in a period that no row length shares."""
    values = np.random.default_rng(seed).integers(100, 104, 65521)
    return np.resize((values % 2 if dtype == "bool" else values).astype(dtype), shape)


def resident(session: opfarm.Session, buffer: Array, view: View) -> opfarm.Tensor:
    seen = view(buffer)
    return session.upload(buffer).as_strided(seen.shape, [stride // seen.itemsize for stride in seen.strides], 0)


def measure(
    session: opfarm.Session, operator: str, a: Array, b: Array, views: tuple[View, View], x: Any, y: Any
) -> dict[str, float]:
    """Check opfarm's answer against JAX's, then time everyone. `x` and `y` are the views of `a` and `b`, resident."""
    mask = np.zeros(x.shape, bool)
    out = session.empty(x.shape, "bool")
    method = getattr(session, operator)
    arguments = (x, y, RTOL, ATOL) if operator == "isclose" else (x, y)
    keywords = {} if in_place(operator) else {"out": out}

    def ours() -> object:
        if operator in VERDICTS:
            return bool(method(x, y))
        method(*arguments, **keywords)
        session.synchronize()
        return None

    peers = {name: peer(operator, a, b, views, mask) for name, peer in PEERS.items()}
    answer = ours()
    if answer is None:
        answer = (x if in_place(operator) else out).numpy()
    if np.asarray(answer).tobytes() != np.asarray(peers["JAX"]()).tobytes():
        raise SystemExit(f"{operator} gave a wrong answer for {a.dtype} {a.shape} and {b.dtype} {b.shape}")

    memory = limit(operator, a, b if b.size == a.size else None, mask)
    times = medians({"opfarm": ours, "limit": lambda: (memory(), session.synchronize()), **peers})
    out.release()
    return times


def rows(session: opfarm.Session, options: argparse.Namespace) -> Iterator[Row]:
    for shape, dtypes, name in itertools.product(options.shape, options.dtype, options.layout):
        sampled = (dtypes, math.prod(shape)) == FAMILY_SAMPLE
        wanted = options.operator or [each for each in OPERATORS if sampled or each not in FAMILY]
        first, _, second = dtypes.partition("+")
        layout = LAYOUTS[name]
        a_shape, b_shape = layout.shapes(*shape)
        a, b = sample(a_shape, first, seed=0), sample(b_shape, second or first, seed=1)
        x, y = resident(session, a, layout.views[0]), resident(session, b, layout.views[1])
        overwritten = False
        for operator in (each for each in wanted if dtypes in OPERATORS[each]):
            if overwritten:
                x = resident(session, a, layout.views[0])
            other, z, overwritten = b, y, in_place(operator)
            if operator in VERDICTS:
                if x.shape != y.shape:
                    continue
                other = np.empty_like(b)  # equal inputs, or it would stop early
                layout.views[1](other)[...] = layout.views[0](a)
                z = resident(session, other, layout.views[1])
            yield Row(
                (operator, dtypes, name), math.prod(shape), measure(session, operator, a, other, layout.views, x, z)
            )


def parse_shape(text: str) -> tuple[int, int]:
    if "x" in text:
        height, width = text.split("x")
        return int(height), int(width)
    power = int(text)
    return 1 << power // 2, 1 << (power + 1) // 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--operator", nargs="+", choices=OPERATORS)
    parser.add_argument(
        "--family", dest="operator", action="store_const", const=list(FAMILY), help=f"--operator {' '.join(FAMILY)}"
    )
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=DTYPES)
    parser.add_argument("--layout", nargs="+", choices=LAYOUTS, default=["contiguous", "broadcast", "transposed"])
    parser.add_argument(
        "--shape",
        nargs="+",
        type=parse_shape,
        default=[parse_shape(power) for power in ("0", "16", "24", "26")],
        help="N for 2^N elements, or ROWSxCOLUMNS (default: 0 16 24 26)",
    )
    options = parser.parse_args()
    reuse_freed_memory(min(HEAP_PER_ELEMENT * max(map(math.prod, options.shape)), memory_limit() // 4))

    heads = ["operator", "dtype", "layout", "elements", "opfarm", *PEERS, "limit", "fastest peer / opfarm"]
    heads += ["opfarm / limit", "target"]
    print(NOTES, table_row(heads), table_row(["---"] * len(heads)), sep="\n")
    judged = []
    with opfarm.connect() as session:
        for row in rows(session, options):
            print(row.markdown(), flush=True)
            if row.verdict:
                judged.append(row)

    missed = [row for row in judged if row.verdict != "met"]
    print(f"\n{len(judged) - len(missed)} of {len(judged)} rows from 2^24 elements up meet the target.")
    for row in missed:
        ratios = f"{row.speed_up:.2f}x the fastest peer's speed, {row.over_limit:.2f}x the limit's time"
        print(f"- Missed: {' '.join(row.label)}, {row.elements:,} elements: {ratios}")


if __name__ == "__main__":
    main()
