"""Takes files out of Huawei's wheels, and asks a compiler about them."""

import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PLATFORMS = ("manylinux2014_x86_64", "manylinux_2_28_x86_64", "manylinux_2_34_x86_64")


def extract(requirement, pattern, folder):
    """Returns the paths of the files whose names start with the pattern. The wheel is neither installed nor kept."""
    target = ["--python-version=3.11", *(f"--platform={name}" for name in PLATFORMS)]
    with tempfile.TemporaryDirectory() as downloads:
        command = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", *target, "-d", downloads, requirement]
        subprocess.run(command, check=True)
        with zipfile.ZipFile(next(Path(downloads).glob("*.whl"))) as wheel:
            return [Path(wheel.extract(name, folder)) for name in wheel.namelist() if re.match(pattern, name)]


def complaints(lines, include):
    """Why g++ does not accept these lines, or "" if it does."""
    command = ["g++", "-std=c++17", "-fsyntax-only", "-w", "-I", include, "-x", "c++", "-"]
    result = subprocess.run(command, input="\n".join(lines), text=True, errors="replace", capture_output=True)
    return result.stderr if result.returncode else ""
