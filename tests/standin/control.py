"""Steers the stand-in, in any number of processes, through a mapped file. src/control.h has the same layout."""

import contextlib
import ctypes
import mmap
import os
from pathlib import Path

import psutil

from standin.home import build

# "descriptors" are scalars, arrays and lists.
RESOURCES = ("allocations", "pinned", "streams", "events", "tensors", "descriptors", "executors")


def _integers(*names):
    return [(name, ctypes.c_int64) for name in names]


class _Injection(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 96), *_integers("status", "device", "skip", "times"))


class _Counter(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * 96), *_integers("calls"))


class _Census(ctypes.Structure):
    _fields_ = _integers("pid", "hanging", *RESOURCES)


class _Control(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_char * 64) for name in ("soc_name", "version", "wrong_dtype")),
        *_integers("devices", "memory", "delay_us", "max_streams", "max_events"),
        *_integers("refuse_repeatable", "departures", "difference_fails_stream"),
        *_integers("resumes", "injections_used", "processes_seen"),
        ("injections", _Injection * 256),
        ("counters", _Counter * 512),
        ("processes", _Census * 1024),
    )


class StandIn:
    """One imitated host. A process that has `env` and loads CANN gets the stand-in, configured as given here.

    Queued work starts `delay_ms` after its submission, or as soon as someone waits for it. `memory`, `max_streams` and
    `max_events` hold for each device in each process; a limit of None is the chip's. Wherever a method takes `device`,
    it is the physical index, and None means any. `packages` are the folders of custom packages, and the first wins.
    """

    def __init__(
        self,
        folder: Path,
        *,
        soc_name="Ascend910B3",
        version="8.5.0",
        devices=1,
        memory=2**31,
        delay_ms=5,
        max_streams=None,
        max_events=None,
        refuse_repeatable=False,
        wrong_dtype=None,
        departures=False,
        difference_fails_stream=False,
        packages=(),
    ):
        self.packages = list(packages)
        self.home = build()
        self.folder = Path(folder).resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        settings = _Control(
            soc_name=soc_name.encode(),
            version=version.encode(),
            wrong_dtype=(wrong_dtype or "").encode(),
            devices=devices,
            memory=memory,
            delay_us=round(delay_ms * 1000),
            max_streams=-1 if max_streams is None else max_streams,
            max_events=-1 if max_events is None else max_events,
            refuse_repeatable=refuse_repeatable,
            departures=departures,
            difference_fails_stream=difference_fails_stream,
        )
        # New files, since a process may still have those of an earlier StandIn in this folder open.
        for name, content in (("violations", b""), ("control", bytes(settings))):
            (self.folder / name).unlink(missing_ok=True)
            (self.folder / name).write_bytes(content)
        with open(self.folder / "control", "r+b") as file:
            self._control = _Control.from_buffer(mmap.mmap(file.fileno(), 0))

    @property
    def env(self) -> dict[str, str]:
        search_path = [str(self.home / "lib64"), os.environ.get("LD_LIBRARY_PATH")]
        return {
            "ASCEND_HOME_PATH": str(self.home),
            "ASCEND_OPP_PATH": str(self.home / "opp"),
            "ASCEND_CUSTOM_OPP_PATH": ":".join(map(str, self.packages)),
            "LD_LIBRARY_PATH": ":".join(filter(None, search_path)),
            "CANN_STANDIN_FOLDER": str(self.folder),
        }

    def violations(self) -> list[str]:
        """Every broken rule so far, as "function: kind: detail". Leaks appear at a device's reset and at finalize."""
        return (self.folder / "violations").read_text().splitlines()

    def calls(self, name: str) -> int:
        return sum(counter.calls for counter in self._control.counters if counter.name == name.encode())

    def live(self) -> dict[str, int]:
        """What running processes hold. A process that has ended holds nothing."""
        running = self._running()
        return {kind: sum(getattr(census, kind) for census in running) for kind in RESOURCES}

    def hanging(self) -> int:
        return sum(census.hanging for census in self._running())

    def fail_call(self, name: str, status: int, *, skip=0, times=1, device=None) -> None:
        """Makes a C function fail. A stream synchronise still waits for the work, unless `status` is its timeout."""
        self._inject(name, device, status, skip, times)

    def fail_kernel(self, status: int, *, skip=0, times=1, device=None) -> None:
        """The next kernel writes nothing, and one synchronise of its stream returns `status`."""
        self._inject("fail kernel", device, status, skip, times)

    def skip_kernel(self, device=None) -> None:
        """The next kernel writes nothing and reports nothing."""
        self._inject("skip kernel", device)

    def hang_kernel(self, device=None) -> None:
        """The next kernel blocks until `resume`, or until the limit on one operator's time."""
        self._inject("hang kernel", device)

    def crash_kernel(self, device=None) -> None:
        """The next kernel kills its process with SIGSEGV."""
        self._inject("crash kernel", device)

    def resume(self) -> None:
        """Lets go every hanging kernel that has been launched, even one that has not started yet."""
        self._control.resumes += 1

    def reset(self) -> None:
        """Drops pending injections and resumes. Violations and call counts stay."""
        for injection in self._control.injections:
            injection.times = 0
        self._control.injections_used = 0
        self.resume()

    def _inject(self, name, device, status=0, skip=0, times=1):
        for index, slot in enumerate(self._control.injections):
            if slot.times <= 0:
                slot.name, slot.status, slot.skip = name.encode(), status, skip
                slot.device = -1 if device is None else device
                slot.times = times  # last, because it arms the slot
                self._control.injections_used = max(self._control.injections_used, index + 1)
                return
        raise RuntimeError(f"{len(self._control.injections)} injections are pending, and no more fit")

    def _running(self):
        running = []
        for census in self._control.processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                if census.pid and psutil.Process(census.pid).status() != psutil.STATUS_ZOMBIE:
                    running.append(census)
        return running
