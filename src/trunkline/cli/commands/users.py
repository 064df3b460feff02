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

users = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Add, change and invite users.")
app.add_typer(users, name="users")

AttributesOption = Annotated[
    list[str] | None,
    typer.Option("--attribute", metavar="NAME=VALUE", help="Such as region=west. Repeat a name for a list."),
]


def _attributes(given: list[str] | None) -> dict[str, str | list[str]]:
    values: dict[str, list[str]] = {}
    for each in given or ():
        name, sign, value = each.partition("=")
        if not sign:
            raise typer.BadParameter("write it as NAME=VALUE.", param_hint="--attribute")
        values.setdefault(name.strip(), []).append(value)
    return {name: listed if len(listed) > 1 else listed[0] for name, listed in values.items()}


@users.command()
def add(
    user: UserOption,
    config: ConfigOption = None,
    tenant: TenantOption = None,
    role: Annotated[str, typer.Option(metavar="R", help="admin, or any other word.")] = "user",
    group: GroupsOption = None,
    attribute: AttributesOption = None,
) -> None:
    """Add a user, and print a one-time link by which they choose a password."""
    from trunkline.hub.accounts.directory import Directory, operator
    from trunkline.hub.accounts.people import NewUser

    async def work(directory: Directory, tenant: str, _: object) -> None:
        new = NewUser(email=user, role=role, groups=group or [], attributes=_attributes(attribute))
        await directory.add(operator(tenant), new)

    in_tenant(config, tenant, work)
    invite(user, config, tenant)


@users.command()
def invite(user: UserOption, config: ConfigOption = None, tenant: TenantOption = None) -> None:
    """Print a new one-time link, as for a user who has forgotten their password."""
    from trunkline.hub.accounts.directory import Directory, operator, setup_url

    async def work(directory: Directory, tenant: str, public_url: str) -> str:
        token = await directory.invite(operator(tenant), (await directory.find(tenant, user)).id)
        return setup_url(public_url, token)

    typer.echo(in_tenant(config, tenant, work))


@users.command("set")
def change(
    user: UserOption,
    config: ConfigOption = None,
    tenant: TenantOption = None,
    role: Annotated[str | None, typer.Option(metavar="R", help="admin, or any other word.")] = None,
    group: Annotated[
        list[str] | None,
        typer.Option(metavar="G", help='Their groups from now on. May be repeated, or be "" for none.'),
    ] = None,
    attribute: AttributesOption = None,
    disabled: Annotated[
        bool | None, typer.Option("--disable/--enable", help="Shut them out, or not.")
    ] = None,
) -> None:
    """Change a user. `--attribute NAME=` removes an attribute."""
    from trunkline.hub.accounts.directory import Directory, operator
    from trunkline.hub.accounts.people import UserChange

    async def work(directory: Directory, tenant: str, _: object) -> None:
        found = await directory.find(tenant, user)
        merged = {**found.attributes, **_attributes(attribute)}
        kept = {name: value for name, value in merged.items() if value}
        groups = list(filter(None, group)) if group else None
        wanted = UserChange(
            role=role, groups=groups, attributes=kept if attribute else None, disabled=disabled
        )
        await directory.change(operator(tenant), found.id, wanted)

    in_tenant(config, tenant, work)


@users.command("list")
def list_users(config: ConfigOption = None, tenant: AnyTenantOption = None, json: JsonOption = False) -> None:
    """List users."""
    found = with_directory(config, lambda directory, _: directory.users(tenant))
    columns = ["id", "tenant", "email", "role", "disabled", "attributes"]
    if any(user["groups"] for user in found):
        columns.append("groups")
    show(found, columns, json)
