"""What the `keys` and `users` commands share. They work on the database, whether or not a hub is running."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import orjson
import typer

from trunkline.cli.app import LOCAL_HUB
from trunkline.core.errors import BadInput

if TYPE_CHECKING:
    from trunkline.hub.accounts.directory import Directory

T = TypeVar("T")


def _tenant(name: str | None) -> str | None:
    if name is not None and not (name.strip() and name.isprintable()):
        raise typer.BadParameter("write it as one line of printable text.")
    return name and name.strip()


TenantOption = Annotated[
    str | None,
    typer.Option(
        "--tenant", metavar="T", callback=_tenant, help="The tenant. [default: the only one, or default]"
    ),
]
GroupsOption = Annotated[
    list[str] | None, typer.Option("--group", metavar="G", help="A group to put them in. May be repeated.")
]
AnyTenantOption = Annotated[
    str | None, typer.Option("--tenant", metavar="T", callback=_tenant, help="Only this tenant's.")
]
UserOption = Annotated[str, typer.Option("--user", metavar="EMAIL", help="The user.")]


def with_directory(path: Path | None, work: Callable[["Directory", str], Awaitable[T]]) -> T:
    """Run `work` with the directory and the public URL of the hub."""
    from pydantic import ValidationError

    from trunkline.config.settings import explain
    from trunkline.hub.accounts.directory import Directory
    from trunkline.hub.config import load_config
    from trunkline.store.database import Database

    config = load_config(path, only=("database", "public_url"))

    async def run() -> T:
        async with Database(config.database_url) as database:
            return await work(Directory(database), config.public_url or LOCAL_HUB)

    try:
        return asyncio.run(run())
    except ValidationError as error:
        raise BadInput(explain(error)) from None


def in_tenant(
    path: Path | None, tenant: str | None, work: Callable[["Directory", str, str], Awaitable[T]]
) -> T:
    """Run `work` with the directory, the tenant that is meant, and the public URL of the hub."""

    async def run(directory: "Directory", public_url: str) -> T:
        others = await directory.tenants()
        result = await work(directory, tenant or await directory.usual_tenant(), public_url)
        if tenant and others and tenant not in others:  # It may be a typing error.
            typer.echo(f"That began a new tenant, {tenant!r}, beside: {', '.join(others[:20])}", err=True)
        return result

    return with_directory(path, run)


def show(rows: Sequence[dict[str, Any]], columns: Sequence[str], as_json: bool) -> None:
    if as_json:
        typer.echo(orjson.dumps(rows))
        return
    table = [list(map(str.upper, columns)), *([_cell(row[name]) for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d}"
    if isinstance(value, dict):
        value = " ".join(f"{name}={_cell(item)}" for name, item in value.items())
    if isinstance(value, list):
        value = ",".join(value)
    text = "yes" if value is True else str(value or "-")
    return text if text.isprintable() else repr(text)  # a user's text must not drive the terminal
