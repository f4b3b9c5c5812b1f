"""The Ascend back end's library: each installed header's signature, as an operator's declaration."""

from opfarm_server.backends.ascend.binding import Cann
from opfarm_server.operators.declaration import Operator, from_signature


class HeaderLibrary:
    runs_code = False

    def __init__(self, cann: Cann) -> None:
        self._cann = cann

    def names(self) -> list[str]:
        return self._cann.catalogue.names()

    def find(self, name: str) -> Operator | None:
        signature = self._cann.catalogue.signature(name)
        return from_signature(name, signature.parameters) if signature else None

    def package(self, name: str) -> str:
        return self._cann.catalogue.package(name)

    def left_out(self) -> list[tuple[str, str]]:
        return self._cann.catalogue.left_out()

    def how_to_add(self, name: str) -> str:
        return "No header on the device's host declares it; a custom package must be on ASCEND_CUSTOM_OPP_PATH there"
