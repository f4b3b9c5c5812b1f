"""From starting Python to the first answer of a private server, with the kernel cache cold and warm.

Then the same on the stand-in for CANN, with and without as many headers as a real install has.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from standin import StandIn

PROGRAM = """
import numpy, opfarm, sys
with opfarm.connect(backend=sys.argv[1]) as session:
    ones = numpy.ones(8, "float32")
    print(session.isclose(ones, ones).all(), flush=True)
"""
TARGET_SECONDS = {"cold": 6.0, "warm": 1.5}
RUNS = 5

HEADERS = 800
HEADERS_TARGET_SECONDS = 0.5
# Over 4 kB, which is more than twice the mean of the real headers that .ci/check_headers.py reads.
HEADER = """#ifndef MADE_{index}_H_
#define MADE_{index}_H_
#include "aclnn/acl_meta.h"
#ifdef __cplusplus
extern "C" {{
#endif
{operators}
#ifdef __cplusplus
}}
#endif
#endif
"""
OPERATOR = """/** {comment} */
ACLNN_API aclnnStatus {name}GetWorkspaceSize(const aclTensor* self, const aclTensor* other, const aclScalar* alpha,
    const aclIntArray* dims, int64_t mode, bool keep, aclTensor* out, uint64_t* size, aclOpExecutor** executor);
ACLNN_API aclnnStatus {name}(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);
"""
LOOK_UP = """
import sys, time
from opfarm_server.backends.ascend import binding, install
catalogue = binding.Cann(install.find()).catalogue
start = time.perf_counter()
eval(sys.argv[1])
print(time.perf_counter() - start)
"""
LOOK_UPS = {
    "The first look-up of one operator": "catalogue.signature('aclnnAdd').parameters",
    "Listing them all": "catalogue.names(), catalogue.left_out()",
}


def first_answer(cache, backend="cpu", **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPFARM_")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    environment |= {"NUMBA_CACHE_DIR": cache, **variables}
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-c", PROGRAM, backend], stdout=subprocess.PIPE, env=environment) as process:
        answer = process.stdout.readline()
        seconds = time.perf_counter() - start
    if answer.strip() != b"True":
        raise SystemExit(f"the program answered {answer!r}")
    return seconds


def crowded_install(home, copy):
    """Each header declares two operators, which no library has."""
    shutil.copytree(home, copy)
    for index in range(HEADERS):
        names = (f"aclnnMade{index}", f"aclnnInplaceMade{index}")
        operators = "".join(OPERATOR.format(name=name, comment=f"{name} 的参数说明。\n" * 56) for name in names)
        text = HEADER.format(index=index, operators=operators)
        (copy / f"include/aclnnop/aclnn_made_{index}.h").write_text(text, "utf-8")
    return {"ASCEND_HOME_PATH": str(copy)}


def headers():
    with tempfile.TemporaryDirectory() as folder:
        cann = StandIn(Path(folder, "standin"), delay_ms=0)
        crowded = cann.env | crowded_install(cann.home, Path(folder, "home"))
        first_answer(folder, "ascend", **cann.env)
        pairs = [[first_answer(folder, "ascend", **each) for each in (cann.env, crowded)] for _ in range(RUNS)]
        few, many = map(statistics.median, zip(*pairs, strict=True))
        print(f"\n| On the stand-in | Median | Target |\n|---|---|---|\n| First answer | {few:.2f} s | |")
        print(f"| First answer with {HEADERS} more headers | {many:.2f} s | {HEADERS_TARGET_SECONDS} s later |")
        for title, question in LOOK_UPS.items():
            command = [sys.executable, "-c", LOOK_UP, question]
            times = [float(subprocess.check_output(command, env=os.environ | crowded)) for _ in range(RUNS)]
            print(f"| {title} | {statistics.median(times):.2f} s | |")


def kernel_cache():
    seconds = {"cold": [], "warm": []}
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as cache:
            for state in seconds:
                seconds[state].append(first_answer(cache))
    print("| Kernel cache | First answer, median | Slowest | Target |\n|---|---|---|---|")
    for state, times in seconds.items():
        print(f"| {state} | {statistics.median(times):.2f} s | {max(times):.2f} s | {TARGET_SECONDS[state]} s |")


if __name__ == "__main__":
    kernel_cache()
    headers()
