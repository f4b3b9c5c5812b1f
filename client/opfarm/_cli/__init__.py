"""The `opfarm` command. It exits with 0 for a pass, 1 for a mismatch, 2 for bad input and 3 for server trouble."""

import sys
from typing import Annotated

import typer

from opfarm._cli import tokens
from opfarm._cli.admin import drain, evict
from opfarm._cli.compare import compare
from opfarm._cli.conform import conform
from opfarm._cli.health import health
from opfarm._cli.lease import lease
from opfarm._cli.ops import ops
from opfarm._cli.serve import serve
from opfarm._cli.status import status
from opfarm_proto import __version__
from opfarm_proto.errors import Error, InvalidArgument

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (serve, health, status, ops, compare, conform, drain, evict):
    app.command()(command)
app.command(context_settings={"allow_interspersed_args": False})(lease)
app.add_typer(tokens.app, name="token")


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
