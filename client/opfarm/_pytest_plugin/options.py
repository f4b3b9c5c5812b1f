"""The plugin's options. Each is a flag, an OPFARM_* variable and an ini setting, in that order of precedence."""

import os
from typing import NamedTuple

import pytest

_OPTIONS = {
    "target": ("HOST:PORT", "Use this pool, and not a private CPU server."),
    "image": ("IMAGE", "Start this Docker image, and not a private CPU server."),
    "backend": ("NAME", "cpu or ascend. ascend never gets a CPU."),
    "soc": ("LIST", "The chip family, such as a2. With several, such as a2,310p, each test runs on each."),
    "ca": ("FILE", "The PEM file that vouches for the pool's certificate."),
    "wait": ("SECONDS", "How long each session may wait for a device (600)."),
    "priority": ("NUMBER", "Of each session in the pool's queue (0)."),
}


class Options(NamedTuple):
    """None is unset. An empty target or image is kept, to be refused: it is usually a CI secret that was not set."""

    target: str | None
    image: str | None
    backend: str | None
    soc: str | None
    ca: str | None
    wait: str | None
    priority: str | None

    @property
    def families(self) -> list[str]:
        return list(dict.fromkeys((self.soc or "").lower().replace(",", " ").split()))

    @property
    def place(self) -> str:
        if self.target is not None:
            return f"the pool at {self.target}"
        return "a private server" if self.image is None else f"a container of {self.image}"


def declare(parser: pytest.Parser) -> None:
    group = parser.getgroup("opfarm", "Ascend operators through opfarm (each also as an OPFARM_* variable)")
    for name, (metavar, text) in _OPTIONS.items():
        group.addoption(f"--opfarm-{name}", metavar=metavar, help=text, action="append" if name == "soc" else "store")
        parser.addini(f"opfarm_{name}", text, default=None)


def read(config: pytest.Config) -> Options:
    flags = {name: config.getoption(f"opfarm_{name}") for name in _OPTIONS}
    flags["soc"] = flags["soc"] and ",".join(flags["soc"])
    variables = {name: os.environ.get(f"OPFARM_{name.upper()}") for name in _OPTIONS}
    ini = {name: config.getini(f"opfarm_{name}") for name in _OPTIONS}
    if ini["ca"] and ini["ca"] != "system":
        ini["ca"] = str((config.inipath.parent if config.inipath else config.rootpath) / ini["ca"])

    chosen: dict[str, str | None] = dict.fromkeys(_OPTIONS)
    for source in (ini, variables, flags):
        given = {name: value for name, value in source.items() if value is not None}
        # They are two answers to one question, so either overrides both.
        if given.keys() & {"target", "image"}:
            chosen.update(target=None, image=None)
        chosen.update(given)
    if chosen["ca"] and chosen["ca"] != "system":  # A test may change the working folder.
        chosen["ca"] = str(config.invocation_params.dir / chosen["ca"])
    return Options(**chosen)
