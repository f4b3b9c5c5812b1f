"""Arguments that several commands share. A token is never one, since it would show in process lists."""

from typing import Annotated

from typer import Argument, Option

TARGET_HELP = (
    "HOST:PORT, or several. By default $OPFARM_TARGET, or else this machine. A token comes from $OPFARM_TOKEN."
)

Target = Annotated[str | None, Argument(help=TARGET_HELP, show_default=False)]
Ca = Annotated[str | None, Option(metavar="FILE", help="Use TLS, trusting this authority. By default $OPFARM_CA.")]
