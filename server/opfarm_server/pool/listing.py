"""Lists what a host's devices offer, in a process of its own, which needs no device and can harm no session."""

import threading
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

_one_at_a_time = threading.Lock()


def list_operators(settings: Settings, soc: str) -> OperatorList:
    with _one_at_a_time:
        given = {"settings": asdict(settings), "soc": soc}
        child, answer = start_child(__name__, "the process that lists the operators", given)
        child.stop(gently=False)
    return OperatorList.FromString(bytes.fromhex(answer["operators"]))


def main() -> None:
    die_with_parent_thread()
    live(_list)


@contextmanager
def _list(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    settings = Settings(**given["settings"])
    menu = Menu(open_library(settings), given["soc"], settings.policy, exclusive=True)
    yield {"operators": menu.everything(load_refused=True).SerializeToString().hex()}
