import json
from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import ConfigOption, app
from trunkline.core.errors import ConfigError

MAX_NAME_LENGTH = 30

teams = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Put the assistant into Microsoft Teams."
)
app.add_typer(teams, name="teams")


@teams.command()
def manifest(
    config: ConfigOption = None,
    name: Annotated[
        str, typer.Option("--name", metavar="NAME", help="What people call the bot.")
    ] = "Trunkline",
    version: Annotated[
        str,
        typer.Option(
            "--app-version", metavar="X.Y.Z", help="Teams takes a changed app only with a higher one."
        ),
    ] = "1.0.0",
    zip_file: Annotated[
        Path | None,
        typer.Option("--zip", metavar="FILE", help="Write the package to upload, with its icons."),
    ] = None,
) -> None:
    """Print the manifest of the Teams app.

    Example: trunkline teams manifest --zip trunkline.zip
    """
    from trunkline.doors.teams.manifest import manifest, package
    from trunkline.hub.config import load_config

    settings = load_config(config, only=["doors", "public_url"])
    if settings.doors.teams is None:
        raise ConfigError("Set doors.teams in the config first: the manifest names the bot's client_id.")
    if not settings.public_url:
        raise ConfigError("Set public_url in the config first: Teams must reach the hub at an https address.")
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ConfigError(f"Teams takes a name of 1 to {MAX_NAME_LENGTH} characters.")
    public_url = settings.public_url.rstrip("/")
    document = manifest(settings.doors.teams.client_id, public_url, name, version)
    if zip_file is None:
        typer.echo(json.dumps(document, indent=2))
        return
    try:
        zip_file.write_bytes(package(document))
    except OSError as error:
        raise ConfigError(f"{zip_file} cannot be written: {error.strerror}.") from None
    typer.echo(f"Wrote {zip_file}. The bot's messaging endpoint is {public_url}/teams/messages")
