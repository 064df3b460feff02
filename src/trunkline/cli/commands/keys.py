from typing import Annotated

import typer

from trunkline.cli.app import ConfigOption, JsonOption, app
from trunkline.cli.directories import (
    AnyTenantOption,
    GroupsOption,
    TenantOption,
    UserOption,
    in_tenant,
    show,
    with_directory,
)

keys = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Create, list and revoke API keys.")
app.add_typer(keys, name="keys")


@keys.command()
def create(
    user: UserOption,
    config: ConfigOption = None,
    tenant: TenantOption = None,
    role: Annotated[
        str | None, typer.Option(metavar="R", help="admin, or any other word. [default for a new user: user]")
    ] = None,
    group: GroupsOption = None,
    name: Annotated[str, typer.Option(help="What the key is for.")] = "",
    expires_in_days: Annotated[
        float | None, typer.Option(metavar="N", help="By default, a key lasts until it is revoked.")
    ] = None,
) -> None:
    """Print a new key. The tenant and the user are created if they are missing."""
    from trunkline.hub.accounts.directory import Directory

    async def work(directory: Directory, tenant: str, _: object) -> str:
        return await directory.issue_key(tenant, user, role, name, group or (), expires_in_days)

    typer.echo(in_tenant(config, tenant, work))


@keys.command("list")
def list_keys(config: ConfigOption = None, tenant: AnyTenantOption = None, json: JsonOption = False) -> None:
    """List keys. `hint` is a key's last characters."""
    found = with_directory(config, lambda directory, _: directory.keys(tenant))
    show(found, ("id", "tenant", "email", "name", "hint", "created", "expires", "revoked"), json)


@keys.command()
def revoke(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `keys list` gives it.")],
    config: ConfigOption = None,
) -> None:
    """Revoke a key. A running hub refuses it within a second."""
    from trunkline.core.errors import NotFound
    from trunkline.hub.accounts.directory import Directory, operator

    async def work(directory: Directory, _: object) -> None:
        tenants = {key["id"]: key["tenant"] for key in await directory.keys(None)}
        if key_id not in tenants:
            raise NotFound("There is no key with that id. See: trunkline keys list")
        await directory.revoke_key(operator(tenants[key_id]), key_id)

    with_directory(config, work)
