"""Child processes that never outlive their parent: a private server, or a pool's worker.

The parent writes one JSON line of settings, and keeps that pipe open as a lifeline. The child answers with one JSON
line, when it is ready or has failed.
"""

import _thread
import contextlib
import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import IO, Any, NoReturn, cast

from opfarm_proto import wire
from opfarm_proto.errors import Error, Unavailable
from opfarm_proto.v1 import runtime_pb2 as pb

# The child finds what this process finds, but a user's own queue.py, say, comes last and shadows nothing.
_BOOTSTRAP = "import sys; sys.path[:] = [*filter(None, sys.path), *sys.argv[1:]]; from {} import main; main()"
STOP_SECONDS = 8
_WATCH_SECONDS = 0.2
_PR_SET_PDEATHSIG = 1


class Child:
    """Runs `main` of a module in a new Python. Settings travel by pipe, so secrets stay out of process lists."""

    def __init__(self, module: str, name: str, settings: dict[str, Any]) -> None:
        self._name = name
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP.format(module), *map(os.path.abspath, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                # Ctrl-C at the terminal is for the parent, which may catch it and go on.
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        except OSError as error:
            raise Unavailable(f"{name} cannot be started: {error}") from None
        self._lifeline = cast(IO[bytes], self.process.stdin)
        with contextlib.suppress(BrokenPipeError):  # `answer` will tell why.
            self._lifeline.write(json.dumps([os.getpid(), settings]).encode() + b"\n")

    def answer(self) -> Any:
        with cast(IO[bytes], self.process.stdout) as pipe:
            line = pipe.readline()
        if not line:
            raise Unavailable(f"{self._name} {self.fate()} as it started; see its standard error")
        answer = json.loads(line)
        if "error" in answer:
            raise wire.from_message(pb.Error.FromString(bytes.fromhex(answer["error"])))
        return answer

    def fate(self) -> str:
        code = self.process.wait()
        return f"ended with code {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"

    def stop(self, gently: bool = True) -> None:
        self._lifeline.close()
        if gently:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
        self.process.kill()
        self.process.wait()


def live(serve: Callable[[dict[str, Any]], AbstractContextManager[dict[str, Any]]]) -> NoReturn:
    """The child's side. `serve` yields the answer, and is left when the parent has gone or says to stop."""
    parent, settings = json.loads(sys.stdin.readline())
    pipe = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Nothing that a library prints may be taken for the answer.

    def say(answer: dict[str, Any]) -> None:
        with contextlib.suppress(BrokenPipeError), pipe:
            print(json.dumps(answer), file=pipe)

    try:
        with serve(settings) as answer:
            stop = stop_on_signals()
            threading.Thread(target=_watch_lifeline, args=(stop,), daemon=True).start()
            say(answer)
            # A fork of the parent keeps the lifeline open, so its pid is watched too. Windows has no fork.
            while not stop.wait(_WATCH_SECONDS) and (sys.platform == "win32" or os.getppid() == parent):
                pass
    except Error as error:
        say({"error": wire.to_message(error).SerializeToString().hex()})
    os._exit(0)  # Finalising the libraries would only keep the parent waiting.


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler may run while this thread holds the event's lock, so another thread sets it.
        signal.signal(number, lambda *_: _thread.start_new_thread(stop.set, ()))
    return stop


def die_with_parent_thread() -> None:
    """Where the system can, it kills this process when the thread that started it ends, even if this one is frozen."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _watch_lifeline(stop: threading.Event) -> None:
    sys.stdin.read(1)
    stop.set()
