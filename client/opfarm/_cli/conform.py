"""`opfarm conform`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from opfarm_proto.errors import Error, InvalidArgument


def conform(
    target: Annotated[
        str | None, Argument(help="HOST:PORT. By default $OPFARM_TARGET, or else a private server.")
    ] = None,
    soc: Annotated[str | None, Option(help="The chip family that the device must have, or the CPU emulate.")] = None,
    backend: Annotated[str | None, Option(help="cpu or ascend. ascend never gets a CPU.")] = None,
    json: Annotated[Path | None, Option(metavar="FILE", help="Record the results in this file.")] = None,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="Show what changed since this record.")] = None,
    seed: Annotated[int | None, Option(help="Seeds the cases' values. By default the baseline's, or else 0.")] = None,
) -> None:
    """Hold a device to the operators' contract. Exit with 1 on a new disagreement."""
    from opfarm._conform.run import run
    from opfarm._text import plain

    try:
        passed = run(target, soc, backend, json, baseline, seed)
    except Error as error:
        kind = InvalidArgument if isinstance(error, InvalidArgument) else Error
        raise kind("\n  ".join(map(plain, error.message.split("\n"))), error.status) from None
    if not passed:
        raise Exit(1)
