"""The root of the command line, and the options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

LOCAL_HUB = "http://127.0.0.1:8000"

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="The config file. [default: trunkline.yaml, if it exists]")
]
AgentsOption = Annotated[
    list[str] | None, typer.Option("--agent", metavar="URL", help="An agent to use. Repeat it for more.")
]
ModelOption = Annotated[
    str | None, typer.Option("--model", metavar="M", help="A language model, such as ollama:llama3.2.")
]
UrlOption = Annotated[
    str | None, typer.Option("--url", metavar="URL", help=f"A running hub. [default: {LOCAL_HUB}]")
]
KeyOption = Annotated[
    str | None, typer.Option("--key", metavar="KEY", envvar="TRUNKLINE_KEY", help="An API key for that hub.")
]
# `Target` reads the variable itself, since only a key that is typed chooses a running hub over the config.
TargetKeyOption = Annotated[
    str | None,
    typer.Option("--key", metavar="KEY", help="An API key for that hub. [default: $TRUNKLINE_KEY]"),
]
SampleUserOption = Annotated[
    str | None, typer.Option("--as", metavar="EMAIL", help="A sample user of the demo.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"trunkline {version('trunkline')}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """One assistant in front of all your agents."""
