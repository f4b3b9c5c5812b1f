"""Who is in the pool, who leads it, and what kinds of device it has had lately.

Each host keeps one record under two keys. `hosts/ADDRESS` goes within seconds of the host, and the oldest of those
leads. `kinds/ADDRESS` stays for five minutes, so that a request can wait out a restart. Grants write nothing.
"""

import contextlib
import json
import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from google.protobuf import json_format

from opfarm_proto import __version__
from opfarm_proto.errors import ImpossibleRequest, InvalidArgument, Unavailable
from opfarm_proto.v1.pool_pb2 import Device
from opfarm_server.cluster.etcd import Entry, Etcd
from opfarm_server.settings import split_address

FORMAT = 1
LIFETIMES = {"kinds": 300, "hosts": 6}  # Seconds.
_RETURNING_SECONDS = 10  # By then every host has registered again with an etcd that was away.
_NOT_ASKED = "etcd has not been asked yet"

logger = logging.getLogger(__name__)


class Record(NamedTuple):
    address: str
    devices: tuple[Device, ...]


def encode(record: Record) -> bytes:
    devices = [json_format.MessageToDict(device, preserving_proto_field_name=True) for device in record.devices]
    content = {"format": FORMAT, "version": __version__, "address": record.address, "devices": devices}
    return json.dumps(content, sort_keys=True).encode()


def decode(value: bytes) -> Record | None:
    """None for a record that is damaged, or of a later format."""
    try:
        content = json.loads(value)
        if content["format"] != FORMAT or not content["devices"]:
            return None
        split_address(content["address"])
        devices = (json_format.ParseDict(each, Device(), ignore_unknown_fields=True) for each in content["devices"])
        return Record(content["address"], tuple(devices))
    except (ValueError, TypeError, KeyError, RecursionError, json_format.Error, InvalidArgument):
        return None


class Registry:
    """While etcd cannot be reached, it keeps what it last knew."""

    def __init__(
        self,
        etcd: Etcd,
        pool: str,
        address: str,
        devices: Callable[[], Sequence[Device]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._etcd = etcd
        self._prefix = f"/opfarm/{pool}/"
        self._address = address
        self._devices = devices
        self._clock = clock
        self._lock = threading.Lock()
        self._leases: dict[str, int] = {}
        self._written: dict[str, bytes] = {}
        self._backend = ""
        self._joined = self._left = False
        self._revision = 0
        self._last_failure = -math.inf
        self._hosts: list[Record] = []
        self._kinds: list[Record] = []
        self._last_seen: dict[str, tuple[Record, float]] = {}
        self._unreadable: set[str] = set()
        self.trouble = _NOT_ASKED  # Why etcd cannot be used, or empty.
        self.members: list[str] = []  # The leader first.
        self.recent: list[Record] | None = None  # Every host of the last five minutes. None until that is known.

    @property
    def leader(self) -> str | None:
        return next(iter(self.members), None)

    def step(self) -> None:
        """Stay registered, and read what has changed. Raises ImpossibleRequest if this host may not be in the pool."""
        with self._lock:
            try:
                if self._left:
                    return
                self._register()
            except Unavailable as error:
                if self.trouble in ("", _NOT_ASKED):
                    logger.warning("%s; until it does, the pool's membership stays as it was", error)
                self.trouble, self._last_failure = error.message, self._clock()
                return
            if self.trouble:
                logger.info("registered as %s in etcd, under %s", self._address, self._prefix)
            self.trouble = ""

    def look_again(self) -> None:
        """For when what is known may be a second old, and that matters. It does not queue up behind a slow etcd."""
        if not self.trouble and self._lock.acquire(timeout=0.5):
            try:
                with contextlib.suppress(Unavailable):
                    self._read()
            finally:
                self._lock.release()

    def leave(self) -> None:
        """Go at once. This host's kind of device is still waited for."""
        with self._lock:
            self._give_up("hosts")

    def _give_up(self, *folders: str) -> None:
        self._left = True
        for folder in folders:
            with contextlib.suppress(Unavailable, KeyError):
                self._etcd.revoke(self._leases.pop(folder))

    def _register(self) -> None:
        own = Record(self._address, tuple(self._devices()))
        value, self._backend = encode(own), own.devices[0].backend
        for folder, seconds in LIFETIMES.items():
            if folder not in self._leases or not self._etcd.refresh(self._leases[folder]):
                self._written.pop(folder, None)
                self._leases[folder] = self._etcd.grant(seconds)
            if self._written.get(folder) != value:
                self._check_backend()
                self._etcd.put(self._key(folder), value, self._leases[folder])
                self._written[folder], self._revision = value, 0
        self._joined = True
        self._read()

    def _check_backend(self) -> None:
        """A host that has once been let in is never put out by a newcomer."""
        for record in () if self._joined else self._records("kinds", self._etcd.entries(self._prefix)):
            if record.address != self._address and (theirs := record.devices[0].backend) != self._backend:
                self._give_up(*LIFETIMES)
                self.trouble = (
                    f"this host's back end is {self._backend}, but the pool under {self._prefix} has {theirs!r} "
                    f"devices, at {record.address}; give this host another --pool"
                )
                raise ImpossibleRequest(self.trouble)

    def _read(self) -> None:
        now, revision = self._clock(), self._etcd.revision()
        earlier = self._hosts  # They count as present until now, however long etcd was away.
        if revision != self._revision:
            entries = self._etcd.entries(self._prefix)
            # A key can be deleted from under a lease that lives on.
            keys = {entry.key for entry in entries}
            self._written = {folder: value for folder, value in self._written.items() if self._key(folder) in keys}
            # Hosts of two back ends that joined an empty etcd in the same instant never see one another's devices.
            self._kinds, self._hosts = (
                [record for record in self._records(folder, entries) if record.devices[0].backend == self._backend]
                for folder in LIFETIMES
            )
            self._revision = revision
        # etcd's own memory of departed hosts goes if its data is lost, so ours is kept beside it.
        self._last_seen |= {record.address: (record, now) for record in (*earlier, *self._hosts)}
        self._last_seen = {key: seen for key, seen in self._last_seen.items() if now - seen[1] < LIFETIMES["kinds"]}
        recent = {record.address: record for record in (*(seen[0] for seen in self._last_seen.values()), *self._kinds)}
        self.members = [record.address for record in self._hosts]
        if self.recent is not None or now - self._last_failure > _RETURNING_SECONDS:
            self.recent = list(recent.values())

    def _key(self, folder: str) -> str:
        return f"{self._prefix}{folder}/{self._address}"

    def _records(self, folder: str, entries: list[Entry]) -> list[Record]:
        """The oldest first."""
        records = []
        for entry in sorted(entries, key=lambda entry: entry.created):
            if not entry.key.startswith(f"{self._prefix}{folder}/"):
                continue
            if record := decode(entry.value):
                records.append(record)
            elif entry.key not in self._unreadable:
                self._unreadable.add(entry.key)
                logger.warning("the record %r is not of format %d, and is ignored", entry.key, FORMAT)
        return records
