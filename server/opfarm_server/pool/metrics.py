"""The pool's state for Prometheus. No label holds a caller's text."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from opfarm_proto.errors import Unavailable
from opfarm_server.pool.pool import Pool
from opfarm_server.settings import split_address

_EVENTS = {
    "grant": "Leases granted.",
    "release": "Leases handed back.",
    "timeout": "Waits that ran out.",
    "refusal": "Requests for a device that were refused at once.",
}
_STATES = ("ready", "starting", "lent", "quarantined")

logger = logging.getLogger(__name__)


class _PoolCollector(Collector):
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def collect(self) -> Iterator[Metric]:
        status, journal = self._pool.status(), self._pool.journal
        holders = Counter(index for lease in status.holders for index in lease.devices)
        yield GaugeMetricFamily("opfarm_serving", "1 if any device is in service.", status.serving)
        yield GaugeMetricFamily("opfarm_waiters", "Callers in the queue.", len(status.queue))
        for name, leases, text in (("wait", status.queue, "waiter"), ("lease", status.holders, "lease")):
            oldest = max((lease.seconds for lease in leases), default=0)
            yield GaugeMetricFamily(f"opfarm_longest_{name}_seconds", f"The age of the oldest {text}.", oldest)
        for event, text in _EVENTS.items():
            yield CounterMetricFamily(f"opfarm_{event}s", text, journal.counts[event])
        yield CounterMetricFamily("opfarm_waited_seconds", "Time in the queue, over all grants.", journal.waited)
        states = GaugeMetricFamily("opfarm_device_state", "1 for the device's state.", labels=("device", "state"))
        for each in status.devices:
            for state in _STATES:
                states.add_metric((str(each.device.index), state), each.state == state)
        yield states
        for family, name, text, value in (
            (GaugeMetricFamily, "drained", "1 if the device is drained.", lambda each: each.drained),
            (GaugeMetricFamily, "holders", "Leases on the device.", lambda each: holders[each.device.index]),
            (GaugeMetricFamily, "memory_bytes", "The device's memory.", lambda each: each.device.memory),
            (GaugeMetricFamily, "memory_used_bytes", "Memory that sessions hold.", lambda each: each.memory_used),
            (CounterMetricFamily, "faults", "Crashes, hangs and failed self-tests.", lambda each: each.faults),
        ):
            metric = family(f"opfarm_device_{name}", text, labels=("device",))
            for each in status.devices:
                metric.add_metric((str(each.device.index),), value(each))
            yield metric


@contextmanager
def serve_metrics(pool: Pool, address: str) -> Iterator[None]:
    registry = CollectorRegistry()
    registry.register(_PoolCollector(pool))
    ProcessCollector(registry=registry)
    host, port = split_address(address)
    try:
        server, _ = start_http_server(port, host.strip("[]"), registry)
    except OSError as error:
        raise Unavailable(f"cannot serve metrics on {address}: {error}") from None
    logger.info("metrics are at http://%s:%d/metrics", host, server.server_port)
    with server:
        try:
            yield
        finally:
            server.shutdown()
