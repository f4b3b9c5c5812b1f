"""Loads CANN, and makes each of its functions one that raises on a bad status."""

import ctypes
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opfarm_proto.errors import Error, HardwareFault, KernelTimeout, Unavailable
from opfarm_server.backends.ascend import install, signatures
from opfarm_server.backends.ascend.catalogue import Catalogue
from opfarm_server.backends.ascend.signatures import Signature, ctype
from opfarm_server.backends.ascend.statuses import error_for

Function = Callable[..., Any]


class Cann:
    """Each function of `signatures` is an attribute."""

    def __init__(self, found: install.Install) -> None:
        # CANN reads both as it loads. Its plan cache evicts plans that held executors still point into.
        os.environ.setdefault("DISABLE_L2_CACHE", "1")
        os.environ.setdefault("ASCEND_COREDUMP_SIGNAL", "none")
        self.home = found.runtime.parent.parent
        self.context = 0
        self.broken: Error | None = None  # A fault or hang of the card, after which nothing on it is trusted.
        self._thread = threading.local()
        self._phases: dict[tuple[str, tuple[str, ...]], tuple[Function, Function]] = {}
        for path, table in ((found.runtime, signatures.RUNTIME), (found.descriptors, signatures.DESCRIPTORS)):
            library = _load(path)
            for name, signature in table.items():
                if not hasattr(library, name):
                    raise install.too_old(self.home, f"{path.name} has no {name}")
                setattr(self, name, self._bind(library, name, signature))
        for path in found.operators.libraries:
            _load(path)
        self.catalogue = Catalogue([*found.custom, found.operators], _open)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Function: ...

    def attach(self) -> None:
        """Give the calling thread the device's context, which it needs before any other call."""
        if not hasattr(self._thread, "attached"):
            self.aclrtSetCurrentContext(self.context)
            self._thread.attached = True

    def check_usable(self) -> None:
        if self.broken:
            raise self.broken.again()

    def make(self, function: Function, *arguments: object) -> int:
        """Call a function whose first parameter receives a pointer, and return that pointer."""
        pointer = ctypes.c_void_p()
        function(ctypes.byref(pointer), *arguments)
        return pointer.value or 0

    def phases(self, name: str, kinds: tuple[str, ...]) -> tuple[Function, Function]:
        """An operator's two functions, both from one library. `kinds` are those of its own parameters."""
        if (name, kinds) not in self._phases:
            library = self.catalogue.library(name, kinds)
            own = (signatures.PARAMETER_TYPES[kind] for kind in kinds)
            phase_1 = self._bind(library, name + signatures.PHASE_1, Signature((*own, *signatures.PHASE_1_RESULTS)))
            self._phases[name, kinds] = phase_1, self._bind(library, name, signatures.PHASE_2)
        return self._phases[name, kinds]

    def error(self, function: str, status: int) -> Error:
        """CANN keeps its text for each thread, and only until it is read, so call this at once."""
        error = error_for(
            function, status, " ".join((self.aclGetRecentErrMsg() or b"").decode(errors="replace").split())
        )
        if isinstance(error, HardwareFault | KernelTimeout):
            self.broken = self.broken or error.again()
        return error

    def _bind(self, library: ctypes.CDLL, name: str, signature: Signature) -> Function:
        prototype = ctypes.PYFUNCTYPE if signature.quick else ctypes.CFUNCTYPE
        function: Function = prototype(ctype(signature.result), *map(ctype, signature.parameters))((name, library))
        if signature.result != "aclError":
            return function

        def checked(*arguments: object) -> None:
            if status := function(*arguments):
                raise self.error(name, status)

        return checked


def _open(path: Path) -> ctypes.CDLL:
    # The libraries use one another's symbols without linking them. Windows has no such flag, and no CANN.
    return ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL | getattr(os, "RTLD_LAZY", 0))


def _load(path: Path) -> ctypes.CDLL:
    try:
        return _open(path)
    except OSError as error:
        raise Unavailable(
            f"CANN's {path.name} cannot be loaded: {error}. Source CANN's set_env.sh before starting opfarm, and see "
            "that LD_LIBRARY_PATH has /usr/local/Ascend/driver/lib64 and its folders common and driver"
        ) from None
