"""`compare` against PyTorch and NumPy on resident tensors, on two 6 GiB files, and on 10,000 small pairs. Linux only.

Name parts (large, folder, resident, reused) to run only those.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import opfarm
from timing import medians, reuse_freed_memory, seconds

ELEMENTS = 2**25
FILE_BYTES = 6 * 2**30
PAIRS = 10_000
MIB = 2**20

# A child's peak counts the memory of the process that it was forked from, unless it is read from /proc.
COMMAND = """
import atexit, re, sys
from opfarm._cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
main()
"""


def command(*arguments, expected=0):
    """The seconds and the peak bytes of one `opfarm compare`."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", COMMAND, "compare", *arguments], capture_output=True, text=True)
    if done.returncode != expected:
        raise SystemExit(f"the exit code is {done.returncode}, not {expected}\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start, 1024 * int(done.stderr.split()[-1])


def caught(check, *arguments, **options):
    with contextlib.suppress(AssertionError):
        check(*arguments, **options)


def resident(memory="as malloc gives it by default"):
    import torch

    random = np.random.default_rng(0)
    golden = random.standard_normal(ELEMENTS, np.float32)
    noise = golden * random.standard_normal(ELEMENTS, np.float32)
    close = golden + np.float32(1e-7) * noise
    last_wrong = close.copy()
    last_wrong[-1] += 1
    cases = {
        "passes": close,
        "one mismatch": last_wrong,
        "nearly all mismatch": golden + np.float32(0.01) * noise,
        "all NaN": np.full_like(golden, np.nan),
    }
    print(f"2^25 resident float32 elements, in ms. The peers' memory is {memory}.\n")
    print("| Case | opfarm | PyTorch (target 15x) | NumPy (target 10x) |\n|---|---|---|---|")
    with opfarm.connect() as session:
        y = session.upload(golden)
        for name, actual in cases.items():
            x = session.upload(actual)
            if bool(session.compare(x, y)) != (actual is close):
                raise SystemExit(f"the verdict is wrong: {name}")
            contenders = {
                "opfarm": partial(session.compare, x, y),
                "torch": partial(caught, torch.testing.assert_close, *map(torch.from_numpy, (actual, golden))),
                "numpy": partial(caught, np.testing.assert_allclose, actual, golden, rtol=1.3e-6, atol=1e-5),
            }
            ours, *peers = medians(contenders, budget=0.5).values()
            cells = " | ".join(f"{1e3 * peer:.0f} ({peer / ours:.1f}x)" for peer in peers)
            print(f"| {name} | {1e3 * ours:.1f} | {cells} |")


def read_through(path):
    with open(path, "rb", buffering=0) as file:
        piece = bytearray(2 * MIB)
        while file.readinto(piece):
            pass


def large():
    with tempfile.TemporaryDirectory() as folder:
        if shutil.disk_usage(folder).free < 3 * FILE_BYTES:
            print(f"Skipped: the large files need {3 * FILE_BYTES // MIB:,} MiB free in {folder}.")
            return
        paths = [Path(folder, f"{role}_float32.bin") for role in ("output", "golden")]
        block = np.random.default_rng(0).standard_normal(16 * MIB, np.float32)
        for path, values in zip(paths, (block * np.float32(1 + 2e-7), block), strict=True):
            values.tofile(path)
        command(*paths)  # Compiles.
        for path in paths:
            data = path.read_bytes()
            with path.open("ab") as file:
                for _ in range(FILE_BYTES // len(data) - 1):
                    file.write(data)
                os.fsync(file.fileno())
        with paths[0].open("r+b") as file:
            file.seek(-4, os.SEEK_END)
            file.write(np.float32(99).tobytes())
        with ThreadPoolExecutor(2) as threads:
            reading = min(seconds(lambda: list(threads.map(read_through, paths))) for _ in range(2))
        elapsed, peak = min(command(*paths, expected=1) for _ in range(2))
    print(f"Two 6 GiB files: {elapsed:.2f} s with start-up, and {peak / MIB:.0f} MiB at the peak (target 500).")
    print(f"Only reading them, on two threads, takes {reading:.2f} s. Both use the page cache as far as they fit it.")


def folder():
    golden = np.random.default_rng(0).standard_normal((32, 32), np.float32)
    with tempfile.TemporaryDirectory() as root:
        for number in range(PAIRS):
            np.save(Path(root, f"output_{number}.npy"), golden.astype(np.float16))
            np.save(Path(root, f"golden_{number}.npy"), golden)
        command(Path(root, "output_0.npy"), Path(root, "golden_0.npy"))  # Compiles.
        passing, _ = command(root)
        reports = [word for kind in ("json", "junit", "csv", "html") for word in (f"--{kind}", Path(root, f"r.{kind}"))]
        failing, _ = command(root, "--rule", "exact", *reports, expected=1)
    print(f"{PAIRS:,} small pairs: {passing:.1f} s, or {failing:.1f} s failing with all four reports (target 10).")


def reused():
    if sys.argv[1:] != ["reused"]:  # The setting restarts the script, and would apply to every part.
        subprocess.run([sys.executable, __file__, "reused"], check=True)
        return
    reuse_freed_memory(2048 * MIB)
    resident("reused with no page faults, which is their best case")


PARTS = {"large": large, "folder": folder, "resident": resident, "reused": reused}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
        print(flush=True)
