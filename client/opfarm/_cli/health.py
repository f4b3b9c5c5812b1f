"""`opfarm health`."""

import time
from typing import Annotated

from typer import Option

from opfarm._channel import Route
from opfarm._cli.options import Ca, Target
from opfarm_proto.errors import Unavailable

_ATTEMPT_SECONDS = 3.0
_PAUSE_SECONDS = 0.05


def health(
    target: Target = None,
    wait: Annotated[float, Option(min=0, metavar="SECONDS", help="Keep trying for this long.")] = 0,
    ca: Ca = None,
) -> None:
    """Exit with 0 if the server (or any of those named) is serving, and with 3 if it is not."""
    routes, deadline = Route.to(target, ca=ca), time.monotonic() + wait
    while True:
        troubles = []
        for route in routes:
            try:
                # A fresh channel for each attempt, because gRPC's own reconnection backs off to seconds.
                with route.open() as channel:
                    if not route.is_serving(channel, "opfarm.v1.Pool", _ATTEMPT_SECONDS):
                        raise Unavailable(f"{route.address} is not serving: it has no device in service")
                print(f"{route.address} is serving")
                return
            except Unavailable as trouble:
                troubles.append(str(trouble))
        if not time.monotonic() < deadline:
            raise Unavailable("; ".join(troubles))
        time.sleep(_PAUSE_SECONDS)
