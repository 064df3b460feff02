from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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
from trunkline.core.errors import TrunklineError

if TYPE_CHECKING:
    from trunkline.hub.accounts.directory import Directory
    from trunkline.hub.notifications.settings import EmailSettings

users = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Add, change and invite users.")
app.add_typer(users, name="users")

AttributesOption = Annotated[
    list[str] | None,
    typer.Option("--attribute", metavar="NAME=VALUE", help="Such as region=west. Repeat a name for a list."),
]
EmailOption = Annotated[
    bool, typer.Option("--email/--no-email", help="Also e-mail the link, if notify.email is set.")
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
    email: EmailOption = True,
) -> None:
    """Add a user, and print a one-time link by which they choose a password."""
    from trunkline.hub.accounts.directory import Directory, operator
    from trunkline.hub.accounts.people import NewUser

    async def work(directory: Directory, tenant: str, _: object) -> None:
        new = NewUser(email=user, role=role, groups=group or [], attributes=_attributes(attribute))
        await directory.add(operator(tenant), new)

    _mail_settings(config, email)  # A mistake there is reported before the user is added.
    in_tenant(config, tenant, work)
    invite(user, config, tenant, email)


@users.command()
def invite(
    user: UserOption, config: ConfigOption = None, tenant: TenantOption = None, email: EmailOption = True
) -> None:
    """Print a new one-time link, as for a user who has forgotten their password."""
    from trunkline.hub.accounts.directory import Directory, operator, setup_url

    settings = _mail_settings(config, email)

    async def work(directory: Directory, tenant: str, public_url: str) -> None:
        user_id = (await directory.find(tenant, user)).id
        token = await directory.invite(operator(tenant), user_id)
        typer.echo(setup_url(public_url, token))
        if settings:
            await _mail_link(settings, directory, tenant, user_id, token, public_url)

    in_tenant(config, tenant, work)


def _mail_settings(config: Path | None, wanted: bool) -> "EmailSettings | None":
    from trunkline.hub.config import load_config

    return load_config(config, only=("notify",)).notify.email if wanted else None


async def _mail_link(
    settings: "EmailSettings", directory: "Directory", tenant: str, user_id: str, token: str, public_url: str
) -> None:
    """Send it from here, since no hub may be running. Standard output holds only the link."""
    from trunkline.core.requests import new_id
    from trunkline.hub.accounts.password_mail import letter_for, send_letter
    from trunkline.hub.notifications.smtp import Mailer
    from trunkline.store.users import get_user

    letter = await directory.database.read(lambda db: letter_for(db, get_user(db, tenant, user_id), token))
    try:
        await send_letter(Mailer(settings), new_id(), letter, public_url)
        typer.echo(f"It was e-mailed to {letter['to']}.", err=True)
    except TrunklineError as error:
        typer.echo(f"It was not e-mailed: {error}. Send them the link yourself.", err=True)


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
    columns += [name for name in ("groups", "user_name") if any(user[name] for user in found)]
    show(found, columns, json)
