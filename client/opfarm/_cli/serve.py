"""`opfarm serve`. Each option is declared once, as a flag and as its OPFARM_* variable."""

import logging
import signal
import sys
from contextlib import closing
from typing import Annotated, Any

from typer import Context, Option

from opfarm._channel import DEFAULT_PORT
from opfarm._waiting import wait
from opfarm_proto.child import stop_on_signals

logger = logging.getLogger("opfarm")


def _option(name: str, metavar: str, text: str, **more: Any) -> Any:
    return Option(f"--{name}", envvar=f"OPFARM_{name.upper().replace('-', '_')}", metavar=metavar, help=text, **more)


def serve(
    context: Context,
    backend: Annotated[str, _option("backend", "NAME", "auto, cpu or ascend.")] = "auto",
    soc: Annotated[
        str | None,
        _option(
            "soc", "NAME", "The chip family to emulate (a2), or that a card must be: 950, a3, a2, 910, 310p, 310b."
        ),
    ] = None,
    listen: Annotated[str, _option("listen", "HOST:PORT", "Port 0 takes any free one.")] = f"127.0.0.1:{DEFAULT_PORT}",
    devices: Annotated[
        str | None, _option("devices", "LIST", "Such as 0-3,6. By default every card, or one virtual CPU device.")
    ] = None,
    memory: Annotated[
        str | None,
        _option("memory", "SIZE", "Of each device, such as 8GiB. By default CPU devices share half the host's."),
    ] = None,
    worker_ports: Annotated[
        str | None,
        _option("worker-ports", "LIST", "One for each device, such as 50100-50107. By default any free ones."),
    ] = None,
    tls_cert: Annotated[str | None, _option("tls-cert", "FILE", "The server's PEM certificate chain.")] = None,
    tls_key: Annotated[str | None, _option("tls-key", "FILE", "Its PEM key.")] = None,
    tokens: Annotated[str | None, _option("tokens", "FILE", "Made by `opfarm token add`.")] = None,
    insecure: Annotated[
        bool, _option("insecure", "", "Allow an address other than loopback without TLS and tokens.")
    ] = False,
    metrics: Annotated[str | None, _option("metrics", "HOST:PORT", "Serve Prometheus metrics there.")] = None,
    max_lease: Annotated[
        int, _option("max-lease", "SECONDS", "End a lease that has been held this long. 0 is never.", min=0, max=10**6)
    ] = 0,
    op_timeout: Annotated[
        int, _option("op-timeout", "SECONDS", "An operator that runs longer has hung. 0 is never.", min=0, max=10**6)
    ] = 600,
    allow_operators: Annotated[
        str | None,
        _option(
            "allow-operators",
            "PATTERNS",
            "Operators beyond opfarm's own that exclusive sessions may call, such as 'aclnnMy*'.",
        ),
    ] = None,
    labels: Annotated[
        str | None, _option("labels", "LIST", "What callers may ask for, such as rack=7,team=nlp.")
    ] = None,
    etcd: Annotated[str | None, _option("etcd", "URLS", "Join other hosts in one pool, through this etcd.")] = None,
    pool: Annotated[str, _option("pool", "NAME", "Which pool in that etcd.")] = "default",
    advertise: Annotated[
        str | None, _option("advertise", "HOST:PORT", "Where others reach this host. By default --listen.")
    ] = None,
    etcd_ca: Annotated[str | None, _option("etcd-ca", "FILE", "The authority to trust for etcd.")] = None,
    etcd_cert: Annotated[str | None, _option("etcd-cert", "FILE", "The PEM client certificate for etcd.")] = None,
    etcd_key: Annotated[str | None, _option("etcd-key", "FILE", "Its PEM key.")] = None,
    tls_ca: Annotated[
        str | None, _option("tls-ca", "FILE", "The authority to trust for other hosts. By default --tls-cert.")
    ] = None,
    peer_token: Annotated[
        str | None, _option("peer-token", "FILE", "Holds the admin's token to show other hosts.")
    ] = None,
) -> None:
    """Serve this host's devices until SIGTERM or Ctrl-C."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # Opening cards can take a while.

    from opfarm_server.server import Server
    from opfarm_server.settings import LOG_FORMAT, Settings

    logging.basicConfig(level=logging.INFO, format=LOG_FORMAT)
    journal = logging.getLogger("opfarm.pool")  # Its lines are JSON from end to end.
    journal.addHandler(logging.StreamHandler())
    journal.propagate = False
    with closing(Server(Settings(**context.params))) as server:
        stop = stop_on_signals()
        served = server.status().devices
        first = served[0].device
        kind = f"{first.chip}, CANN {first.cann_version}" if first.chip else f"chip family {first.soc}"
        logger.info("serving the %s back end (%s, devices: %d) on %s", first.backend, kind, len(served), server.address)
        wait(stop.wait)
    logger.info("stopped")
