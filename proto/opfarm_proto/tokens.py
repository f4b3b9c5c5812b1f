"""The file of named tokens. It holds only their hashes, and may change while servers are reading it."""

import hashlib
import json
import logging
import os
import re
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from opfarm_proto.errors import InvalidArgument

FORMAT = 1
ROLES = ("user", "admin")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Token:
    """What a caller may do. A limit of None is no limit."""

    name: str
    role: str = "user"
    max_priority: int | None = None
    max_devices: int | None = None  # Sessions and whole cards, held and waited for.
    max_memory: int | None = None  # For each session.
    sha256: str = ""  # Tokens are 256 random bits, so a slow hash would add nothing.

    def __post_init__(self) -> None:
        if self.role not in ROLES:
            raise InvalidArgument(f"unknown role {self.role!r}; the roles are {' and '.join(ROLES)}")
        if not (isinstance(self.name, str) and isinstance(self.sha256, str)):
            raise InvalidArgument("a token's name and hash are strings")
        if not all(
            limit is None or type(limit) is int for limit in (self.max_priority, self.max_devices, self.max_memory)
        ):
            raise InvalidArgument(f"the limits of the token {self.name!r} must be whole numbers or null")
        if self.max_memory is not None and not 0 < self.max_memory < 2**63:
            raise InvalidArgument(f"the token {self.name!r} has a max_memory of {self.max_memory}; give bytes or null")


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def read(path: Path) -> list[Token]:
    try:
        content = json.loads(path.read_bytes())
        if content["format"] != FORMAT:
            raise InvalidArgument(f"its format is {content['format']!r}, and this release reads {FORMAT}")
        return [Token(**entry) for entry in content["tokens"]]
    except FileNotFoundError:
        raise InvalidArgument(f"there is no token file {path}; make it with `opfarm token add`") from None
    except (OSError, ValueError, TypeError, KeyError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InvalidArgument(f"the token file {path} cannot be read: {cause}") from None


def add(path: Path, token: Token) -> str:
    """Store a new token, and return its secret, which is kept nowhere."""
    if not re.fullmatch(r"[\w.@-]{1,64}", token.name):
        raise InvalidArgument(f"{token.name!r} is not a token's name; use up to 64 letters, digits and . @ - _")
    secret = f"opfarm_{secrets.token_urlsafe(32)}"
    with _editing(path, create=True) as tokens:
        if any(other.name == token.name for other in tokens):
            raise InvalidArgument(f"there is already a token named {token.name!r}; revoke it, or choose another name")
        tokens.append(replace(token, sha256=digest(secret)))
    return secret


def revoke(path: Path, name: str) -> None:
    with _editing(path, create=False) as tokens:
        if all(token.name != name for token in tokens):
            raise InvalidArgument(f"there is no token named {name!r} in {path}")
        tokens[:] = [token for token in tokens if token.name != name]


@contextmanager
def _editing(path: Path, create: bool) -> Iterator[list[Token]]:
    """Readers see the old file or the new, whole, and the new has the old one's owner and mode."""
    from filelock import FileLock  # Slow to import, and servers only read.

    path = path.resolve()
    try:
        with FileLock(f"{path}.lock"):
            existed = path.exists()
            tokens = read(path) if existed or not create else []
            yield tokens
            with tempfile.NamedTemporaryFile("w", dir=path.parent, prefix=path.name, delete=False) as draft:
                json.dump({"format": FORMAT, "tokens": [asdict(token) for token in tokens]}, draft, indent=2)
                draft.flush()
                os.fsync(draft.fileno())
            if existed:
                old = path.stat()
                os.chmod(draft.name, old.st_mode)
                if sys.platform != "win32":
                    os.chown(draft.name, old.st_uid, old.st_gid)
            os.replace(draft.name, path)
    except OSError as error:
        raise InvalidArgument(f"the token file {path} cannot be written: {error}") from None


class TokenFile:
    """The tokens as they are now."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._state: tuple[object, dict[str, Token] | None] = (None, None)
        read(path)

    def current(self) -> dict[str, Token] | None:
        """By hash. None while the file cannot be read."""
        try:
            status = self._path.stat()
            version: object = (status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        except OSError:
            version = "missing"
        known, tokens = self._state
        if version != known or tokens is None:  # A failure can pass with no change to the file.
            try:
                self._state = version, {token.sha256: token for token in read(self._path)}
            except InvalidArgument as error:
                if version != known:
                    logger.error("%s; no new call is let in until it is mended", error)
                self._state = version, None
        return self._state[1]
