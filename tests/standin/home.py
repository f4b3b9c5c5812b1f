"""Compiles the stand-in into a folder that is laid out like an installation of CANN."""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "src"
INCLUDE = SOURCES.with_name("include")
BUILDS = SOURCES.parents[2] / "build" / "standin"

# No library links another, so each loads only after those above it were loaded with RTLD_GLOBAL.
LIBRARIES = {
    "libacl_rt.so": ["control", "call", "process", "streams", "events", "memory", "hazards", "copies"],
    "libnnopbase.so": ["tensors", "values", "executors"],
    "libopapi_math.so": ["arithmetic", "comparisons"],
    "libopapi.so": ["trap"],
}
# IsClose rounds its multiplication and its addition separately, so they must not be fused.
COMPILE = ["g++", "-std=c++17", "-O2", "-ffp-contract=off", "-fPIC", "-pthread", "-Wall", "-Wextra", "-c"]
COMPILE += ["-I", SOURCES, "-I", INCLUDE]
LINK = ["g++", "-shared", "-pthread", "-Wl,-z,now", "-Wl,-z,nodelete"]


@functools.cache
def build() -> Path:
    """Returns the stand-in's CANN home, which is compiled once for each state of the sources."""
    return built_once("cann", [*sorted(SOURCES.iterdir()), *sorted(INCLUDE.glob("*/*"))], _compile)


def built_once(name: str, inputs: list[Path], make: Callable[[Path], None]) -> Path:
    """A folder that `make` has filled, now or in any earlier process that had the same inputs."""
    digest = hashlib.sha256()
    for path in [Path(__file__), *inputs]:
        digest.update(path.name.encode() + path.read_bytes())
    folder = BUILDS / f"{name}-{digest.hexdigest()[:16]}"
    BUILDS.mkdir(parents=True, exist_ok=True)
    with open(BUILDS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = BUILDS / f"{name}-draft"
            shutil.rmtree(draft, ignore_errors=True)
            make(draft)
            draft.rename(folder)
    return folder


def _compile(home: Path) -> None:
    objects = home / "objects"
    for name in ("objects", "lib64", "devlib", "opp"):
        (home / name).mkdir(parents=True)
    shutil.copytree(INCLUDE, home / "include")
    (home / "set_env.sh").write_text(
        'export ASCEND_HOME_PATH="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\n'
        'export ASCEND_OPP_PATH="$ASCEND_HOME_PATH/opp"\n'
        'export LD_LIBRARY_PATH="$ASCEND_HOME_PATH/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n'
    )

    def run(*command):
        subprocess.run(command, cwd=objects, check=True)

    def link(library):
        path = home / "lib64" / library
        run(*LINK, f"-Wl,-soname,{library}", *(f"{name}.o" for name in LIBRARIES[library]), "-o", path)
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", path], text=True)
        stubs = objects / f"{library}.c"
        stubs.write_text(
            "".join(f"int {name}() {{ return 100039; }}\n" for name in re.findall(r" T (acl\w+)", symbols))
        )
        run("g++", "-x", "c", "-shared", "-fPIC", stubs, "-o", home / "devlib" / library)

    sources = [SOURCES / f"{name}.cpp" for names in reversed(LIBRARIES.values()) for name in names]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda source: run(*COMPILE, source), sources))
        list(pool.map(link, LIBRARIES))
    shutil.rmtree(objects)
