"""Times several contenders on a noisy machine, so that their ratios can be trusted."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping

import numpy as np

# With these, glibc keeps freed memory, so a contender that allocates its result does not pay for page faults.
MALLOC_REUSE = {"MALLOC_MMAP_MAX_": "0", "MALLOC_ARENA_MAX": "1", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
_SETTLE = 0.015  # seconds


def reuse_freed_memory(nbytes: int) -> None:
    """Restart this script with malloc set to reuse memory, and fault in `nbytes`. Its children do not inherit that."""
    if any(os.environ.get(name) != value for name, value in MALLOC_REUSE.items()):
        sys.exit(subprocess.call([sys.executable, *sys.orig_argv[1:]], env=os.environ | MALLOC_REUSE))
    for name in MALLOC_REUSE:
        del os.environ[name]
    np.ones(nbytes, np.uint8)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def medians(
    contenders: Mapping[str, Callable[[], object]], turns: int = 4, calls: int = 3, budget: float = 0.15
) -> dict[str, float]:
    """Each contender's median time in seconds. Compile anything that needs it first.

    Contenders take turns, so that drift hits them alike. A turn is one untimed call, which refills the caches, then
    `calls` timed ones. A contender sits out once it has used `budget` seconds; if its very first call does that, it is
    the only sample. Each round opens with untimed calls of the first contender, while the last one's threads stop
    spinning; a sleep would leave the CPUs cold.
    """
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    spent = dict.fromkeys(contenders, 0.0)
    for _ in range(turns):
        settled = time.perf_counter() + _SETTLE
        while time.perf_counter() < settled:
            next(iter(contenders.values()))()
        for name, call in contenders.items():
            if spent[name] > budget:
                continue
            warm_up = seconds(call)
            spent[name] += warm_up
            if warm_up > budget and not samples[name]:
                samples[name].append(warm_up)
                continue
            for _ in range(calls):
                samples[name].append(seconds(call))
                spent[name] += samples[name][-1]
                if spent[name] > budget:
                    break
    return {name: statistics.median(times) for name, times in samples.items()}
