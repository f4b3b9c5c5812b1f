"""Lists what a host's devices offer, in a process of its own, which needs no device and can harm no session."""

import faulthandler
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opfarm_proto.child import die_with_parent_thread, live
from opfarm_proto.errors import OperatorError, Unavailable
from opfarm_proto.v1.runtime_pb2 import OperatorList
from opfarm_server.backends.choice import open_library
from opfarm_server.operators.menu import Menu
from opfarm_server.pool.workers import start_child
from opfarm_server.settings import Settings

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# Short enough that a new package soon shows, and long enough that callers cannot keep the host starting processes.
_FRESH_SECONDS = 10
IMPORT_SECONDS = 30
_CHILD = "the process that lists the operators"


class Listing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._last = OperatorList()
        self._stale_at = 0.0

    def get(self, soc: str) -> OperatorList:
        with self._lock:
            if time.monotonic() >= self._stale_at:
                self._last = self._ask(soc)
                self._stale_at = time.monotonic() + _FRESH_SECONDS
            return self._last

    def _ask(self, soc: str) -> OperatorList:
        """The child notes each plug-in as it imports it. If one is the end of it, the next child leaves that out."""
        fatal: list[str] = []
        with tempfile.TemporaryDirectory(prefix="opfarm-") as folder:
            note = Path(folder, "importing")
            given = {"settings": asdict(self._settings), "soc": soc, "note": str(note), "seconds": IMPORT_SECONDS}
            while True:
                note.write_bytes(b"")
                try:
                    child, answer = start_child(__name__, _CHILD, given | {"fatal": fatal})
                except Unavailable:
                    if not (module := note.read_text("utf-8")):
                        raise
                    fatal.append(module)
                else:
                    child.stop(gently=False)
                    return OperatorList.FromString(bytes.fromhex(answer["operators"]))


def main() -> None:
    die_with_parent_thread()
    faulthandler.enable()
    live(_list)


@contextmanager
def _list(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    settings, note, seconds = Settings(**given["settings"]), Path(given["note"]), given["seconds"]

    def load(claim: "EntryPoint") -> Any:
        if claim.module in given["fatal"]:
            raise OperatorError(
                f"importing {claim.module} ends the process, or takes over {seconds} s; see the server's standard error"
            )
        note.write_text(claim.module, "utf-8")
        faulthandler.dump_traceback_later(seconds, exit=True)  # It needs no GIL.
        try:
            return claim.load()
        finally:
            faulthandler.cancel_dump_traceback_later()
            note.write_bytes(b"")

    menu = Menu(open_library(settings, load), given["soc"], settings.policy, exclusive=True)
    yield {"operators": menu.everything(load_refused=True).SerializeToString().hex()}
