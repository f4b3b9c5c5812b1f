"""`opfarm serve`. Each option is declared once, as a flag and as its OPFARM_* variable."""

import _thread
import logging
import signal
import threading
from typing import Annotated

from typer import Option

from opfarm._channel import DEFAULT_PORT
from opfarm._waiting import wait

logger = logging.getLogger("opfarm")


def serve(
    backend: Annotated[str, Option(envvar="OPFARM_BACKEND", help="auto, cpu or ascend.")] = "auto",
    soc: Annotated[
        str | None,
        Option(envvar="OPFARM_SOC", help="The chip family to emulate: 950, a3, a2 (the default), 910, 310p or 310b."),
    ] = None,
    listen: Annotated[
        str, Option(envvar="OPFARM_LISTEN", help="HOST:PORT. Port 0 takes any free one.")
    ] = f"127.0.0.1:{DEFAULT_PORT}",
    memory: Annotated[
        str | None,
        Option(envvar="OPFARM_MEMORY", help="The CPU device's memory, such as 8GiB. By default, half of the host's."),
    ] = None,
    insecure: Annotated[
        bool, Option("--insecure", envvar="OPFARM_INSECURE", help="Allow an address other than loopback.")
    ] = False,
) -> None:
    """Serve a device until SIGTERM or Ctrl-C."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler may run while this thread holds the event's lock, so another thread sets it.
        signal.signal(number, lambda *_: _thread.start_new_thread(stop.set, ()))

    from opfarm_server.server import Server
    from opfarm_server.settings import check_listen, open_backend

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    check_listen(listen, insecure)
    opened = open_backend(backend, soc, memory)
    server = Server(opened, listen)
    logger.info(
        "serving the %s back end, chip family %s, on %s", opened.device.backend, opened.device.soc, server.address
    )
    wait(stop.wait)
    server.stop()
    logger.info("stopped")
