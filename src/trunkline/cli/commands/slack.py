import json
from typing import Annotated

import typer

from trunkline.cli.app import app

MAX_NAME = 35

slack = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Set up the assistant in Slack.")
app.add_typer(slack, name="slack")


@slack.command()
def manifest(
    url: Annotated[
        str | None,
        typer.Option("--url", metavar="URL", help="The hub's public address. [default: use Socket Mode]"),
    ] = None,
    name: Annotated[str, typer.Option("--name", help="What people call the app in Slack.")] = "Trunkline",
) -> None:
    """Print the manifest from which Slack creates the app.

    With --url, the app uses the Events API. Without it, the app uses Socket Mode.
    """
    from trunkline.doors.slack.manifest import manifest

    if url is not None and not url.startswith("https://"):
        raise typer.BadParameter("Slack sends events only to an https:// address.", param_hint="--url")
    if not 0 < len(name) <= MAX_NAME:
        raise typer.BadParameter(f"Slack takes a name of 1 to {MAX_NAME} characters.", param_hint="--name")
    typer.echo(json.dumps(manifest(name, url), indent=2))
