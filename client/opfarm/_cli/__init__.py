"""The `opfarm` command. It exits with 0 for a pass, 1 for a mismatch, 2 for bad input and 3 for server trouble."""

import sys
from typing import Annotated

import typer

from opfarm._cli.conform import conform
from opfarm._cli.health import health
from opfarm._cli.serve import serve
from opfarm_proto import __version__
from opfarm_proto.errors import Error, InvalidArgument

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (serve, health, conform):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"opfarm {__version__}")
        raise typer.Exit


@app.callback()
def opfarm(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Run Ascend (CANN aclnn) operators for remote callers."""


def main() -> None:
    try:
        app(prog_name="opfarm")
    except Error as error:
        print(f"opfarm: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InvalidArgument) else 3)
