"""Runs a leased command, and sees to it that none of its processes outlives the lease. Linux only.

This is a script of its own, between `opfarm lease` and the command, so that it is still there when that has been
killed. It reads a pipe: 0 is a heartbeat, and any other byte a signal for the command. Silence or the pipe's end
means that the lease is gone.
"""

import contextlib
import ctypes
import os
import select
import signal
import subprocess
import sys
import time

import psutil

_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_SILENCE_SECONDS = 25  # As long as the server takes to give a frozen client up.
_LINGER_SECONDS = 2  # For what the command left behind, such as a `tee`, to end by itself.
_TERM_SECONDS = 1
_POLL_SECONDS = 0.01
_NOT_FOUND, _NOT_RUNNABLE, _LEASE_LOST = 127, 126, 3


def adopt_orphans() -> None:
    """Even a process that detaches itself then stays among this one's descendants."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


def end_descendants(linger: float) -> None:
    start = time.monotonic()
    asked: set[psutil.Process] = set()
    while descendants := psutil.Process().children(recursive=True):
        overdue = time.monotonic() - start - linger
        for process in descendants:
            with contextlib.suppress(psutil.Error):
                # A process whose first thread has left shows as a zombie while its others run.
                if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1:
                    if process.ppid() == os.getpid():
                        process.wait(0)
                elif overdue > _TERM_SECONDS:
                    process.kill()
                elif overdue >= 0 and process not in asked:
                    asked.add(process)
                    process.terminate()
        time.sleep(_POLL_SECONDS)


def exit_code(status: int) -> int:
    """As a shell gives it."""
    return status if status >= 0 else 128 - status


if sys.platform == "linux":

    def _keep(pipe: int, command: list[str]) -> int:
        os.set_inheritable(pipe, False)
        adopt_orphans()
        for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: None)
        if not os.read(pipe, 1):  # The first heartbeat says that the server knows of this process.
            return _LEASE_LOST
        try:
            child = subprocess.Popen(command, close_fds=False, preexec_fn=_die_with_keeper)
        except OSError as error:
            print(f"opfarm: cannot run {command[0]!r}: {error.strerror}", file=sys.stderr)
            return _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_RUNNABLE
        # The command stays in the caller's group, and whatever kills or stops that spares this. Were this only in
        # another group, the command's end could orphan the caller's, which the kernel answers with SIGHUP.
        os.setsid()
        heard = time.monotonic()
        while not (ended := _reap(child.pid)):
            if select.select([pipe], [], [], _POLL_SECONDS)[0]:
                if not (message := os.read(pipe, 1024)):
                    break
                heard = time.monotonic()
                for byte in filter(None, message):
                    os.kill(child.pid, byte)
            elif time.monotonic() - heard > _SILENCE_SECONDS:
                break
        end_descendants(_LINGER_SECONDS if ended else 0)
        return exit_code(ended[0]) if ended else _LEASE_LOST

    def _reap(pid: int) -> list[int]:
        """Collect every child that has ended, adopted ones too. The command's status, if it is among them."""
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == pid:
                return [os.waitstatus_to_exitcode(ended[1])]
        return []

    def _die_with_keeper() -> None:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))

    if __name__ == "__main__":
        os._exit(_keep(int(sys.argv[1]), sys.argv[2:]))
