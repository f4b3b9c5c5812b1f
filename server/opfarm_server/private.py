"""The process behind `opfarm.connect()` with no target."""

import faulthandler
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from opfarm_proto.child import live
from opfarm_server.server import Server
from opfarm_server.settings import Settings


def main() -> None:
    faulthandler.enable()  # A caller's own operator may crash this process, and no supervisor will say so.
    live(_serve)


@contextmanager
def _serve(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    folder = given.pop("folder")
    try:
        with closing(Server(Settings(**given, devices="0", op_timeout=0, private=True))) as server:
            yield {"address": server.address}
    finally:
        shutil.rmtree(folder, ignore_errors=True)
