"""Lists what a host's devices offer, in a process of its own, which needs no device and can harm no session."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from opfarm_proto.child import die_with_parent_thread, live
from opfarm_proto.v1.runtime_pb2 import OperatorList
from opfarm_server.backends.choice import open_library
from opfarm_server.operators.menu import Menu
from opfarm_server.pool.workers import start_child
from opfarm_server.settings import Settings

# Short enough that a new package soon shows, and long enough that callers cannot keep the host starting processes.
_FRESH_SECONDS = 10


class Listing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._last = OperatorList()
        self._stale_at = 0.0

    def get(self, soc: str) -> OperatorList:
        with self._lock:
            if time.monotonic() >= self._stale_at:
                given = {"settings": asdict(self._settings), "soc": soc}
                child, answer = start_child(__name__, "the process that lists the operators", given)
                child.stop(gently=False)
                self._last = OperatorList.FromString(bytes.fromhex(answer["operators"]))
                self._stale_at = time.monotonic() + _FRESH_SECONDS
            return self._last


def main() -> None:
    die_with_parent_thread()
    live(_list)


@contextmanager
def _list(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    settings = Settings(**given["settings"])
    menu = Menu(open_library(settings), given["soc"], settings.policy, exclusive=True)
    yield {"operators": menu.everything(load_refused=True).SerializeToString().hex()}
