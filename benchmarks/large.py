"""IsClose on more than 2^31 elements, arrays in and mask out, with the peak memory of each side. Linux only."""

import math
import re
import time
from pathlib import Path

import numpy as np
import psutil

import opfarm

ELEMENTS = 2**31 + 12_345
PERIOD = 1021  # A prime, so that a chunk or tile in the wrong place shows.
DIFFERENT = [0, 2**30 + 1, 2**31 - 1, 2**31, ELEMENTS - 1]
MIB = 2**20


def peak_bytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def main():
    tensor_bytes = ELEMENTS * (2 + 2 + 1)
    if psutil.virtual_memory().available < 2 * tensor_bytes + 1024 * MIB:
        print(f"Skipped: the large input needs {2 * tensor_bytes // MIB + 1024:,} MiB of free memory.")
        return
    a = np.tile(np.arange(PERIOD, dtype=np.float16), math.ceil(ELEMENTS / PERIOD))[:ELEMENTS]
    b = a.copy()
    b[DIFFERENT] = -1
    with opfarm.connect(memory=tensor_bytes) as session:
        (server,) = psutil.Process().children()
        start = time.perf_counter()
        mask = session.isclose(a, b)
        seconds = time.perf_counter() - start
        peaks = {"client": peak_bytes("self"), "server": peak_bytes(server.pid)}
    if mask[DIFFERENT].any() or np.count_nonzero(mask) != ELEMENTS - len(DIFFERENT):
        raise SystemExit("the mask is wrong")
    print(f"{ELEMENTS:,} float16 pairs gave the right mask in {seconds:.1f} s.\n")
    print("| Side | Tensors | Peak above them | Target |\n|---|---|---|---|")
    for side, peak in peaks.items():
        print(f"| {side} | {tensor_bytes // MIB:,} MiB | {(peak - tensor_bytes) // MIB} MiB | 500 MiB |")


if __name__ == "__main__":
    main()
