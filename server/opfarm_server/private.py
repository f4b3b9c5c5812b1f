"""The process behind `opfarm.connect()` with no target.

It reads one JSON line of settings, and answers with one JSON line: its address, or why it cannot serve.
"""

import _thread
import json
import os
import shutil
import signal
import sys
import threading

from opfarm_proto import wire
from opfarm_proto.errors import Error
from opfarm_server.server import Server
from opfarm_server.services.secret import RequireSecret
from opfarm_server.settings import open_backend

_WATCH_SECONDS = 0.2


def main() -> None:
    settings = json.loads(sys.stdin.readline())
    try:
        _serve(settings)
    finally:
        shutil.rmtree(settings["folder"], ignore_errors=True)
    os._exit(0)  # Finalising Numba and gRPC would only keep the parent waiting.


def _serve(settings: dict[str, str]) -> None:
    # Nothing that a library prints may be taken for the answer.
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        try:
            backend = open_backend(settings["backend"], settings["soc"], settings["memory"])
            server = Server(backend, settings["listen"], [RequireSecret(settings["secret"])])
        except Error as error:
            print(json.dumps({"error": wire.to_message(error).SerializeToString().hex()}), file=answer)
            return
        stop = threading.Event()
        # A handler may run while this thread holds the event's lock, so another thread sets it.
        signal.signal(signal.SIGTERM, lambda *_: _thread.start_new_thread(stop.set, ()))
        threading.Thread(target=_watch_lifeline, args=(stop,), daemon=True).start()
        print(json.dumps({"address": server.address}), file=answer)
    # A fork of the parent keeps the lifeline open, so its pid is watched too. Windows has no fork.
    while not stop.wait(_WATCH_SECONDS) and (sys.platform == "win32" or os.getppid() == int(settings["parent"])):
        pass
    server.stop()


def _watch_lifeline(stop: threading.Event) -> None:
    sys.stdin.read(1)
    stop.set()
