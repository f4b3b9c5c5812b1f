"""`opfarm token`: edits a server's token file. A running server sees each change at once."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from typer import Argument, Option

from opfarm._cli.status import table_of
from opfarm_proto import tokens
from opfarm_proto.units import format_size, parse_size

app = typer.Typer(no_args_is_help=True, help="Add, list and revoke the tokens of a server on this host.")

File = Annotated[Path, Option("--tokens", envvar="OPFARM_TOKENS", help="The token file.", show_default=False)]
Name = Annotated[str, Argument(help="What status and the log call its holder.", show_default=False)]


@app.command()
def add(
    name: Name,
    file: File,
    role: Annotated[str, Option(help="user, or admin, who may also drain and evict.")] = "user",
    max_priority: Annotated[int, Option(help="The highest priority that it may ask for.")] = 0,
    max_devices: Annotated[int | None, Option(min=1, help="Sessions and cards, held or awaited at a time.")] = None,
    max_memory: Annotated[str | None, Option(help="Device memory for each session, such as 8GiB.")] = None,
) -> None:
    """Make a token and print it. Only its hash is kept, so it cannot be shown again."""
    memory = None if max_memory is None else parse_size(max_memory)
    print(tokens.add(file, tokens.Token(name, role, max_priority, max_devices, memory)))
    print(f"Added the {role} token {name!r}. Its holder sets OPFARM_TOKEN to it.", file=sys.stderr)


@app.command("list")
def show(file: File) -> None:
    """List the tokens' names and limits."""
    rows = [
        (each.name, each.role, each.max_priority, each.max_devices, each.max_memory and format_size(each.max_memory))
        for each in tokens.read(file)
    ]
    headings = ("Name", "Role", "Highest priority", "Devices", "Memory")
    Console().print(table_of(headings, [["any" if cell is None else cell for cell in row] for row in rows]))


@app.command()
def revoke(name: Name, file: File) -> None:
    """Remove a token. Its leases end within a second or two."""
    tokens.revoke(file, name)
    print(f"Revoked the token {name!r}.")
