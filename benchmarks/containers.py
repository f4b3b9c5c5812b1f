"""What the pytest fixtures add to a test and, given a Docker engine, `docker run` to the first answer.

With no engine of your own, run it as `.ci/containers python benchmarks/containers.py`.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from opfarm import Unavailable, connect

IMAGE = "opfarm-benchmark:cpu"
RUNS, TESTS = 7, 300
PROJECT = f"""
import time, pytest

@pytest.mark.parametrize("number", range({TESTS}))
def test_nothing(number, FIXTURE):
    global start
    if number == 0:
        start = time.perf_counter()
    if number == {TESTS - 1}:
        print("each", (time.perf_counter() - start) / number)
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


def seconds_for_each_test(fixture, *flags):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_it.py").write_text(PROJECT.replace("FIXTURE", fixture))
        return float(re.search(r"each (\S+)", output(sys.executable, "-m", "pytest", "-qs", *flags, cwd=folder))[1])


def fixture_row(fixture, place, *flags):
    added = [seconds_for_each_test(fixture, *flags) - seconds_for_each_test("") for _ in range(3)]
    print(f"| `{fixture}` on {place}, for each test | {statistics.median(added) * 1000:.1f} ms | 20 ms |")


def first_answer():
    ones, start = np.ones(8, "float32"), time.perf_counter()
    flags = ("--detach", "--read-only", "--env", "OPFARM_INSECURE=1", "--publish", "127.0.0.1::50051")
    name = output("docker", "run", *flags, IMAGE)
    try:
        address = output("docker", "port", name, "50051")
        while time.perf_counter() - start < 60:
            try:
                with connect(address) as session:
                    if session.isclose(ones, ones).all():
                        return time.perf_counter() - start
            except Unavailable:
                time.sleep(0.02)
        raise SystemExit("the container gave no right answer")
    finally:
        output("docker", "rm", "--force", name)


def size(image):
    return int(output("docker", "image", "inspect", "--format", "{{.Size}}", image)) / 1e6


def main():
    for name in [name for name in os.environ if name.startswith("OPFARM_")]:
        del os.environ[name]
    print("| What | Median | Target |\n|---|---|---|")
    fixture_row("opfarm_session", "a private server")
    fixture_row("opfarm_module_session", "a private server")
    if not shutil.which("docker") or subprocess.run(["docker", "version"], capture_output=True).returncode:
        print("\nNo Docker engine is running, so the container was not measured.")
        return
    output("docker", "build", "--tag", IMAGE, "--build-arg", "PYTHON_IMAGE", Path(__file__).parent.parent)
    fixture_row("opfarm_session", "a container", "--opfarm-image", IMAGE)
    times = [first_answer() for _ in range(RUNS)]
    print(f"| `docker run` to the first answer | {statistics.median(times):.2f} s (slowest {max(times):.2f} s) | 3 s |")
    base = os.environ.get("PYTHON_IMAGE")
    print(
        f"| The image's size | {size(IMAGE):.0f} MB{f', of which {size(base):.0f} MB is its base' if base else ''} | |"
    )


if __name__ == "__main__":
    main()
