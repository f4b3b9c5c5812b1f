"""From starting Python to the first answer of a private server, with the kernel cache cold and warm."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

PROGRAM = """
import numpy, opfarm
with opfarm.connect() as session:
    ones = numpy.ones(8, "float32")
    print(session.isclose(ones, ones).all(), flush=True)
"""
TARGET_SECONDS = {"cold": 6.0, "warm": 1.5}
RUNS = 5


def first_answer(cache):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPFARM_")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-c", PROGRAM], stdout=subprocess.PIPE, env=environment | {"NUMBA_CACHE_DIR": cache}
    ) as process:
        answer = process.stdout.readline()
        seconds = time.perf_counter() - start
    if answer.strip() != b"True":
        raise SystemExit(f"the program answered {answer!r}")
    return seconds


def main():
    seconds = {"cold": [], "warm": []}
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            for state in seconds:
                seconds[state].append(first_answer(cache))
    print("| Kernel cache | First answer, median | Slowest | Target |\n|---|---|---|---|")
    for state, times in seconds.items():
        print(f"| {state} | {statistics.median(times):.2f} s | {max(times):.2f} s | {TARGET_SECONDS[state]} s |")


if __name__ == "__main__":
    main()
