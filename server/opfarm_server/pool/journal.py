"""What the pool has done: one JSON line in the log for each event, and counts of them for the metrics."""

import json
import logging
from collections import Counter
from datetime import datetime, timezone

from opfarm_server.pool.leases import Lease

logger = logging.getLogger("opfarm.pool")


class Journal:
    """Its pool's lock guards it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.waited = 0.0  # Seconds, over all grants.

    def note(self, event: str, level: int = logging.INFO, **details: object) -> None:
        self.counts[event] += 1
        now = datetime.now(timezone.utc).isoformat(timespec="milliseconds")
        logger.log(level, "%s", json.dumps({"time": now, "event": event, **details}))

    def note_lease(self, event: str, lease: Lease, **details: object) -> None:
        who = {name: getattr(lease.holder, name) for name in ("user", "host", "pid", "job", "token")}
        what = {"lease": lease.want.id, "kind": lease.kind, "devices": [slot.index for slot in lease.slots]}
        self.note(event, logging.INFO, **what, **who, **details)
