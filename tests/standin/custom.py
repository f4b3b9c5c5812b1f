"""Compiles custom operator packages against the stand-in."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from standin.home import COMPILE, INCLUDE, LINK, SOURCES, built_once

PACKAGES = Path(__file__).resolve().parent / "packages"


def build_package(name: str, *files: Path) -> Path:
    """Returns the folder of a package made of these .cpp and .h files. src/custom.h shows how to write them."""
    files = [Path(file).resolve() for file in files]

    def make(draft):
        include, library = draft / name / "op_api/include", draft / name / "op_api/lib/libcust_opapi.so"
        include.mkdir(parents=True)
        library.parent.mkdir()
        for header in (file for file in files if file.suffix == ".h"):
            shutil.copy(header, include)

        def compiled(source):
            subprocess.run([*COMPILE, "-O0", "-I", include, source], cwd=draft, check=True)
            return f"{source.stem}.o"

        with ThreadPoolExecutor() as pool:
            objects = list(pool.map(compiled, (file for file in files if file.suffix != ".h")))
        subprocess.run([*LINK, "-Wl,-soname,libcust_opapi.so", *objects, "-o", library], cwd=draft, check=True)

    return (
        built_once(name, [Path(__file__), *sorted(SOURCES.glob("*.h")), *INCLUDE.glob("aclnn/*"), *files], make) / name
    )


def package(name: str) -> Path:
    """Returns the folder of one of the packages in packages/, built."""
    return build_package(name, *sorted((PACKAGES / name).iterdir()))


def echoed(out) -> list:
    """What an operator of aclnn_echo.h received, from the array of its output, which 4,096 bytes usually suffice for.

    A null pointer is None, a dtype its name, a scalar {"dtype", "value"}, and a tensor {"dtype", "shape", "values"}
    with its values flat. Arrays and lists are lists, and a complex number is [real, imaginary].
    """
    return json.loads(out.tobytes())
