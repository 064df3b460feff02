from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import ConfigOption, app

db = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Back up the database, or move it.")
app.add_typer(db, name="db")


@db.command()
def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A SQLite file to create.")],
    config: ConfigOption = None,
) -> None:
    """Save the database, SQLite or PostgreSQL, into one file. The hub may keep running."""
    from trunkline.store.copies import back_up

    back_up(_configured(config), file)
    typer.echo(f"Saved {file}. Its secrets need the hub's key, which is not in it: keep that as well.")


@db.command()
def copy(
    target: Annotated[str, typer.Argument(metavar="URL", help="An empty PostgreSQL database.")],
    source: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="A backup. [default: the config's database]")
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Copy a stopped hub's database, or a backup, into PostgreSQL, and verify the copy.

    Example: trunkline db copy postgresql://trunkline@db.example.com/trunkline
    """
    from trunkline.store.copies import copy_database, restore_backup

    counts = restore_backup(source, target) if source else copy_database(_configured(config), target)
    typer.echo(f"Copied and verified {sum(counts.values()):,} rows in {len(counts)} tables.")
    typer.echo("Now set `database:` to that URL, and TRUNKLINE_SECRET_KEY to the hub's key.")
    typer.echo("If that was not set before, the key is in the .key file beside the old database.")


@db.command()
def restored(config: ConfigOption = None) -> None:
    """Make a database safe that other tools have restored, such as pg_restore. Run it before the hub starts.

    It voids the approvals that were pending, and stops the turns that were under way.
    """
    from trunkline.store.copies import mark_restored

    mark_restored(_configured(config))
    typer.echo("Pending approvals are void, and unfinished turns will not run.")


def _configured(config: Path | None) -> str:
    from trunkline.hub.config import load_config

    return load_config(config, only=["database"]).database_url
