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
        print(f"{ELEMENTS:,} float16 pairs. The target for each side is 500 MiB.\n")
        print("| Inputs | Seconds | Client's peak above its tensors | Server's |\n|---|---|---|---|")
        for inputs, send, held in (("arrays", np.asarray, 0), ("uploaded first", session.upload, tensor_bytes)):
            start = time.perf_counter()
            mask = session.isclose(send(a), send(b))
            seconds = time.perf_counter() - start
            if mask[DIFFERENT].any() or np.count_nonzero(mask) != ELEMENTS - len(DIFFERENT):
                raise SystemExit("the mask is wrong")
            del mask
            client, theirs = peak_bytes("self") - tensor_bytes, peak_bytes(server.pid) - held
            print(f"| {inputs} | {seconds:.1f} | {client // MIB} MiB | {theirs // MIB} MiB |")


if __name__ == "__main__":
    main()
