"""Opens sessions where the options say: on a pool, or on a private server or container that it starts once."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from opfarm._channel import Route, setting
from opfarm._connect import connect
from opfarm._container import container
from opfarm._private import start_private_server
from opfarm._pytest_plugin.options import Options
from opfarm._session import Session
from opfarm_proto.errors import Error, InvalidArgument, SessionLost, Unavailable


class Server:
    """The source of one chip family's sessions."""

    def __init__(self, options: Options, soc: str) -> None:
        self._options = options
        self._soc = soc
        self._backend = (options.backend or "").lower().removeprefix("auto")
        self._undo = ExitStack()
        self._route: Route | None = None
        self._answered = False
        self._failure: Error | None = None

    def open(self, exclusive: bool, wait: float | None = None) -> Session:
        """A server that never answered is not tried again, as a try may take long. Our own is replaced if it dies."""
        if self._failure:
            raise self._failure.again()
        try:
            self._route = self._route or self._start()
            session = self._connect(self._route, exclusive, wait)
        except Error as error:
            if self._route and (isinstance(error, SessionLost) or not isinstance(error, Unavailable)):
                raise
            if not self._answered:
                self._failure = error.again()
                raise
            if self._options.target is not None:
                raise
            self.close()
            return self.open(exclusive, wait)
        self._answered = True
        return session

    def close(self) -> None:
        self._route, self._answered = None, False
        self._undo.close()

    def _start(self) -> Route:
        target, image = self._options.target, self._options.image
        if target is not None and image is not None:
            raise InvalidArgument(f"both the target {target!r} and the image {image!r} are set; give one")
        if target is not None:
            return replace(Route.to(target, ca=self._options.ca or "")[0], address=target)  # It may name several.
        if image is not None:
            return Route(self._undo.enter_context(container(image, soc=self._soc, backend=self._backend)).target)
        return start_private_server(self._undo, self._backend or "cpu", self._soc, setting("memory", None) or None)

    def _connect(self, route: Route, exclusive: bool, wait: float | None) -> Session:
        unparsed: dict[str, Any] = {
            "priority": self._options.priority,
            "wait": self._options.wait if wait is None else wait,
        }
        return connect(
            route.address,
            soc=self._soc,
            backend=self._backend,
            exclusive=exclusive,
            token=route.token or "",
            ca=route.ca or "",
            **unparsed,
        )
