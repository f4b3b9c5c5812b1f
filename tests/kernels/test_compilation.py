"""The cache of machine code and the choice of CPU, mostly as a fresh process meets them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import opfarm_kernels
from opfarm_kernels import _cache

GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
FIRST_ANSWER = """
import sys, numpy as np, opfarm_kernels
a, out = np.arange(3, dtype="float16"), np.empty(3, bool)
opfarm_kernels.compare("eq", a, a[::-1].copy(), out, a.dtype)
print(out.astype(int), "compiled" if "numba" in sys.modules else "cached")
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs mode bits")


def python(*arguments, **variables):
    done = subprocess.run([sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


@pytest.mark.slow
def test_cached_code_is_used_only_for_the_same_source_and_cpu(tmp_path):
    package = shutil.copytree(Path(opfarm_kernels.__file__).parent, tmp_path / "site" / "opfarm_kernels")
    variables = {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": str(tmp_path)}
    # Numba's switch for debugging is inherited from the user's environment, and must not get in the way.
    variables["NUMBA_DISABLE_JIT"] = "1"
    assert python("-c", FIRST_ANSWER, **variables) == "[0 1 0] compiled"
    assert python("-c", FIRST_ANSWER, **variables) == "[0 1 0] cached"

    if os.environ.get("NUMBA_CPU_NAME") != "generic":
        assert python("-c", FIRST_ANSWER, **variables | GENERIC) == "[0 1 0] compiled"

    source = package / "_loops" / "predicates.py"
    source.write_text(source.read_text().replace("operator.eq", "operator.lt"))
    assert python("-B", "-c", FIRST_ANSWER, **variables) == "[1 0 0] compiled"


@pytest.mark.slow
def test_float16_is_right_on_a_generic_cpu():
    tests = str(Path(__file__).with_name("test_arithmetic.py"))
    python(
        "-m", "pytest", "-p", "no:cacheprovider", tests, "-k", "float16 and not bfloat16 and not cast_before", **GENERIC
    )


@pytest.fixture
def cache_in(monkeypatch):
    def make(*folders):
        monkeypatch.setattr(_cache, "_candidates", lambda: iter(folders))
        return _cache.Cache("fingerprint")

    return make


def test_a_damaged_file_is_a_miss(tmp_path, cache_in):
    cache = cache_in(tmp_path)
    cache.store("loop", b"code")
    assert cache.load("loop") == b"code"
    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.load("loop") is None


@posix_only
@pytest.mark.parametrize(("mode", "inner"), [(0o777, ""), (0o770, ""), (0o1777, ""), (0o777, "inner")])
def test_a_folder_that_others_can_write_is_passed_over(tmp_path, cache_in, mode, inner):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(mode)
    cache_in(tmp_path / "shared" / inner, tmp_path / "private").store("loop", b"code")
    assert [file.parent.name for file in tmp_path.rglob("*.bin")] == ["private"]


@posix_only
def test_another_user_s_folder_is_passed_over(tmp_path, cache_in, monkeypatch):
    if os.geteuid() == 0:
        os.chown(tmp_path, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    cache_in(tmp_path).store("loop", b"code")
    assert not list(tmp_path.iterdir())


def test_with_nowhere_to_write_the_cache_only_misses(tmp_path, cache_in):
    (tmp_path / "file").touch()
    cache = cache_in(tmp_path / "file" / "folder")
    cache.store("loop", b"code")
    assert cache.load("loop") is None
