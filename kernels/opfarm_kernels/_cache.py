"""Keeps machine code between processes, in a folder that no other user can write."""

import hashlib
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from opfarm_kernels._target import PRECOMPILED

FOLDER_NAME = "opfarm-kernels"
_DIGEST_BYTES = hashlib.sha256().digest_size


class Cache:
    """Files named for what they hold. With no usable folder, or a damaged file, it simply misses."""

    def __init__(self, fingerprint: str) -> None:
        """`fingerprint` covers everything but the name that the code depends on."""
        self._fingerprint = fingerprint
        self._folder = next(filter(None, map(_private_folder, _candidates())), None)
        shipped = os.environ.get(PRECOMPILED)
        self._precompiled = _guarded_folder(Path(shipped), make=False) if shipped else None

    def load(self, name: str) -> bytes | None:
        for folder in filter(None, (self._precompiled, self._folder)):
            with suppress(OSError):
                content = (folder / self._file_name(name)).read_bytes()
                digest, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
                if digest == self._digest(name, code):
                    return code
        return None

    def store(self, name: str, code: bytes) -> None:
        if self._folder is None:
            return
        with suppress(OSError):
            descriptor, draft = tempfile.mkstemp(dir=self._folder, suffix=".tmp")
            try:
                with open(descriptor, "wb") as file:
                    file.write(self._digest(name, code) + code)
                os.replace(draft, self._folder / self._file_name(name))
            except OSError:
                os.unlink(draft)

    def _file_name(self, name: str) -> str:
        return f"{self._fingerprint[:16]}-{name}.bin"

    def _digest(self, name: str, code: bytes) -> bytes:
        return hashlib.sha256(f"{self._fingerprint} {name} ".encode() + code).digest()


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, FOLDER_NAME)
    if user_cache := os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"):
        yield Path(user_cache, FOLDER_NAME)
    with suppress(RuntimeError):  # a user with no home
        yield Path.home() / ".cache" / FOLDER_NAME
    if sys.platform != "win32":
        with suppress(OSError):
            yield Path(tempfile.gettempdir(), f"{FOLDER_NAME}-{os.geteuid()}")


def _private_folder(candidate: Path) -> Path | None:
    folder = _guarded_folder(candidate, make=True)
    return folder if folder and os.access(folder, os.W_OK) else None


def _guarded_folder(candidate: Path, make: bool) -> Path | None:
    """The folder with links resolved; None if it is missing or not safe."""
    try:
        folder = candidate.resolve()
        for each in (*reversed(folder.parents), folder):
            if make and not each.exists():
                each.mkdir(mode=0o700, exist_ok=True)
            if not _is_guarded(each, is_ancestor=each != folder):
                return None
    except (OSError, RuntimeError):
        return None
    return folder


def _is_guarded(folder: Path, is_ancestor: bool) -> bool:
    """Whether only this user and root can replace what is in the folder, which holds code that will be run."""
    if sys.platform == "win32":
        return True  # there are no mode bits to check; the default folder is in the user's own profile
    else:  # noqa: RET505 (mypy skips a platform's code only in a branch)
        status = folder.lstat()
        shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        # In a sticky folder such as /tmp, others can add entries but cannot move ours.
        sticky = is_ancestor and status.st_mode & stat.S_ISVTX
        return stat.S_ISDIR(status.st_mode) and status.st_uid in (0, os.geteuid()) and bool(sticky or not shared)
