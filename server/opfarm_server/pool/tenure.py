"""A granted lease's time on its devices. Each runs on a thread of its own, so that none holds up the pool."""

import contextlib
import time

import psutil

from opfarm_proto import __version__
from opfarm_proto.errors import Error, SessionLost
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_server.pool.leases import Lease
from opfarm_server.pool.slots import Owner
from opfarm_server.pool.workers import Worker

_CAUSE_SECONDS = 1.0
_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.02, 0.5


def hold_session(pool: Owner, lease: Lease, worker: Worker, longest: float | None) -> None:
    """Returns once the device has nothing of the session left."""
    (slot,) = lease.slots
    try:
        worker.open_session(lease.session_id, lease.want.memory or lease.token.max_memory or 0, lease.want.exclusive)
    except Error:
        slot.wake()
        with pool.lock:  # Its slot will end the lease with the real cause.
            pool.lock.wait_for(lambda: slot.worker is not worker or lease.ended.is_set(), _CAUSE_SECONDS)
            pool.end(lease, SessionLost(f"device {slot.index} stopped answering as it was granted"))
    _hold(pool, lease, pb.Grant(endpoint=worker.endpoint, endpoint_check=worker.endpoint_check), longest)
    while slot.worker is worker:
        try:
            if worker.end_session(lease.session_id, lease.reason):
                return
        except Error:
            slot.wake()
            time.sleep(_POLL_SECONDS)
            continue
        # A card cannot drop work that it has begun, nor undo what a stray operator wrote. If nobody else is on it, its
        # worker is replaced instead.
        with pool.lock:
            if all(other.ended.is_set() for other in slot.leases):
                slot.discard(worker)


def hold_cards(pool: Owner, lease: Lease, visible_devices: str, longest: float | None) -> None:
    """Returns once the lease has ended, and every process that was reported under it."""
    with pool.lock:
        for slot in lease.slots:
            slot.wake()
        pool.lock.wait_for(lambda: all(slot.vacated for slot in lease.slots) or lease.ended.is_set())
    _hold(pool, lease, pb.Grant(visible_devices=visible_devices), longest)
    ended = time.monotonic()
    while lease.processes:
        before = lease.processes
        alive = _survivors(before)
        with pool.lock:
            if lease.processes is before:
                lease.processes = alive
        # A survivor may stay for hours, and a pass takes long on a busy host.
        time.sleep(min(_POLL_SECONDS + (time.monotonic() - ended) / 10, _SLOWEST_POLL_SECONDS) if alive else 0)


def _hold(pool: Owner, lease: Lease, grant: pb.Grant, longest: float | None) -> None:
    grant.session_id, grant.lease, grant.server_version = lease.session_id, lease.want.id, __version__
    grant.device.CopyFrom(lease.slots[0].device)
    lease.updates.put(pb.SessionUpdate(grant=grant))
    if not lease.ended.wait(longest):
        with pool.lock:
            pool.end(lease, SessionLost(f"the lease reached this pool's limit of {longest:g} s"))


def _survivors(processes: set[psutil.Process]) -> set[psutil.Process]:
    """Those that still run, and their children. One pass over the host's processes serves them all."""
    alive = set(filter(_runs, processes))
    parents = {process.pid for process in alive}
    for pid in psutil.pids() if alive else ():
        with contextlib.suppress(psutil.Error):
            if (process := psutil.Process(pid)).ppid() in parents:
                alive.add(process)
    return alive


def _runs(process: psutil.Process) -> bool:
    """A process whose first thread has left shows as a zombie, and has its cards open until its last one has."""
    with contextlib.suppress(psutil.Error):
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    return False
