"""Which operators are installed, and which package serves each. Nothing is read or loaded until it is asked for."""

import ctypes
import logging
import os
import threading
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from pathlib import Path

from opfarm_proto.errors import OperatorError
from opfarm_server.backends.ascend import elf, headers
from opfarm_server.backends.ascend.headers import Signature
from opfarm_server.backends.ascend.install import UNSPLIT, Package
from opfarm_server.backends.ascend.signatures import PHASE_1

Load = Callable[[Path], ctypes.CDLL]

logger = logging.getLogger(__name__)


class Catalogue:
    """An operator belongs to the first package whose headers or libraries have it, whether or not it works there.

    So a signature and a library are always of one package, and a broken custom operator never gives way to a built-in.
    A package of which nothing can be read may have any operator, so it takes all that no earlier one has.
    """

    def __init__(self, packages: list[Package], load: Load) -> None:
        """`packages` are in order of precedence. `load` raises OSError."""
        self._packages = [_Contents(package, load) for package in packages]
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        """Every operator that a header declares, those that are left out too."""
        with self._lock:
            return self._names()

    def signature(self, name: str) -> Signature | None:
        """None if no header declares it. Raises OperatorError if it is declared but cannot be called."""
        with self._lock:
            if not any(package.declarations(name) for package in self._packages):
                return None
            owner = self._owner(name)
            owner.library(name)
            return owner.signature(name)

    def package(self, name: str) -> str:
        """The name of the custom package that the operator belongs to, or "" for a built-in."""
        with self._lock:
            return self._owner(name).package.name

    def left_out(self) -> list[tuple[str, str]]:
        """The file name of each header with an operator that cannot be called, or of a broken package, and why."""
        with self._lock:
            found = [trouble for package in self._packages for trouble in package.troubles()]
            for name in self._names():
                owner = self._owner(name)
                try:
                    owner.library(name)
                    owner.signature(name)
                except OperatorError as error:
                    files = next(filter(None, (package.declarations(name) for package in self._packages)))
                    found.append((next(iter(files)).name, error.message))
            return found

    def library(self, name: str, kinds: tuple[str, ...]) -> ctypes.CDLL:
        """The library with both phases of an operator that is about to be called with parameters of these kinds."""
        with self._lock:
            owner = self._owner(name)
            library = owner.library(name)
            # The built-ins that opfarm declares itself need no header, though one that can be read has the last word.
            if owner.package.name or any(isinstance(each, Signature) for each in owner.declarations(name).values()):
                declared = owner.signature(name).kinds
                if declared != kinds:
                    raise OperatorError(
                        f"{name}: {owner.title} declares its parameters as ({', '.join(declared)}), "
                        f"but opfarm would pass ({', '.join(kinds)})"
                    )
            return library

    def _names(self) -> list[str]:
        return sorted({name for each in self._packages for name in each.mentions if each.declarations(name)})

    def _owner(self, name: str) -> "_Contents":
        *custom, built_in = self._packages
        return next((each for each in custom if each.claims(name)), built_in)


class _Contents:
    """One package's headers and libraries, each read once."""

    def __init__(self, package: Package, load: Load) -> None:
        self.package = package
        self.title = f"the custom package {package.name}" if package.name else "the installed CANN"
        self._load = load
        self._problem = package.problem
        self._unreadable: dict[Path, str] = {}
        self._texts: dict[Path, bytes] = {}
        self._parsed: dict[Path, dict[str, Signature | str]] = {}

    @cached_property
    def mentions(self) -> dict[str, list[Path]]:
        """For each operator, the headers that are worth parsing."""
        found: dict[str, list[Path]] = {}
        for path in (path for folder in self.package.includes for path in sorted(folder.glob("*.h"))):
            try:
                self._texts[path] = path.read_bytes()
            except OSError as error:
                self._unreadable[path] = f"this header of {self.title} cannot be read: {error.strerror}"
                continue
            for name in headers.mentioned(self._texts[path]):
                found.setdefault(name, []).append(path)
        return found

    def declarations(self, name: str) -> dict[Path, Signature | str]:
        paths = self.mentions.get(name, [])
        for path in paths:
            if path not in self._parsed:
                self._parsed[path] = headers.parse(self._texts.pop(path))
        return {path: self._parsed[path][name] for path in paths if name in self._parsed[path]}

    def signature(self, name: str) -> Signature:
        signatures = {}
        for path, declared in self.declarations(name).items():
            if isinstance(declared, str):
                raise OperatorError(f"{name}: {path.name} of {self.title} is left out, because {declared}")
            signatures[path.name] = declared
        if not signatures:
            raise OperatorError(f"{name}: {self.title} has this operator, but no header that declares it")
        if len({each.kinds for each in signatures.values()}) > 1:
            raise OperatorError(f"{name}: {' and '.join(signatures)} of {self.title} declare it in different ways")
        return next(iter(signatures.values()))

    def claims(self, name: str) -> bool:
        # Packages are asked in order of precedence, and must be loaded in it: the first to define a symbol keeps it.
        if not self._libraries and self._is_unknown:
            return True
        exports = self._linkage.exports if self._linkage else frozenset()
        return name in exports or name + PHASE_1 in exports or bool(self.declarations(name))

    def library(self, name: str) -> ctypes.CDLL:
        for library in self._libraries:
            if _defines(library, name + PHASE_1) and _defines(library, name):
                return library
        if self._is_unknown:
            raise OperatorError(
                f"{name}: {self.title} may replace this operator, but cannot be read: {self._problem}. "
                "Mend it, or take it off ASCEND_CUSTOM_OPP_PATH and out of vendors/config.ini"
            )
        if self._problem:
            raise OperatorError(f"{name}: it belongs to {self.title}, which cannot be used: {self._problem}")
        raise OperatorError(f"{name}: {self.title} does not have this operator: no library there has both its phases")

    def troubles(self) -> Iterator[tuple[str, str]]:
        """What is wrong with no operator in particular."""
        if not self.mentions and not self._libraries:
            yield self.package.name, f"{self.title} cannot be used: {self._problem}"
        yield from ((path.name, reason) for path, reason in self._unreadable.items())

    @property
    def _is_unknown(self) -> bool:
        return self._linkage is None and not self.mentions

    @cached_property
    def _linkage(self) -> elf.Linkage | None:
        """Of a custom package's library. None if that cannot be told."""
        if not self.package.name:
            return elf.Linkage()
        (path,) = self.package.libraries
        try:
            linkage = elf.read(path)
        except OSError as error:
            self._problem = self._problem or f"its library does not load ({error})"
            has_none = isinstance(error, FileNotFoundError) and path.parents[1].exists()
            return elf.Linkage() if has_none else None
        if UNSPLIT in linkage.needs:
            self._problem = (
                f"its library links {UNSPLIT}, which must not share a process with libopapi_*.so; "
                f"rebuild it without, or run `patchelf --remove-needed {UNSPLIT} {path}`"
            )
        return linkage

    @cached_property
    def _libraries(self) -> list[ctypes.CDLL]:
        if self._linkage is not None and not self._problem:
            try:
                return [self._load(path) for path in self.package.libraries]
            except OSError as error:
                self._problem = f"its library does not load ({error})"
        logger.warning("%s cannot be used, so its operators are refused: %s", self.title, self._problem)
        return []


def _defines(library: ctypes.CDLL, symbol: str) -> bool:
    """A look-up also finds the symbols of whatever the library links, such as the built-ins, so ask whose it is."""
    try:
        function = library[symbol]
    except AttributeError:
        return False
    place = (ctypes.c_char_p * 4)()  # A Dl_info, which starts with the file's path.
    _process().dladdr(function, place)
    return (path := place[0]) is not None and os.path.samefile(path, library._name)


@cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None)
