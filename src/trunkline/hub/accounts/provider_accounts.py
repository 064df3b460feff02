"""Finding or making the account of someone whom a provider vouches for, and keeping it up to date."""

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Forbidden, Unauthenticated, Unavailable
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.hub.accounts.linking import likely_account
from trunkline.hub.accounts.people import as_asker, login_for
from trunkline.identity.issuers import ProviderSettings, ProviderUser
from trunkline.store import audit, credentials, groups, provisioning, users
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow


def _addresses(person: ProviderUser) -> Json:
    email = login_for(person.asker.email or "") or None
    return {"email": email, "login": email if person.is_verified else None}


def _entra_ids(person: ProviderUser) -> Json:
    """Outside Entra, `oid` may mean anything."""
    if person.directory_id and person.object_id:
        return {"directory_id": person.directory_id, "object_id": person.object_id}
    return {}


def known_user(connection: Connection, person: ProviderUser) -> AnyRow | None:
    user = users.find_user(connection, subject=person.asker.id)
    if user is None and (ids := _entra_ids(person)):
        return users.find_user(connection, tenant=person.asker.tenant, **ids)
    return user


def _is_free(connection: Connection, tenant: str | None, email: str | None) -> bool:
    """Nobody is given another user's e-mail, since agents and the audit log would mix the two up."""
    return email is not None and not users.find_user(connection, tenant=tenant, email=email)


def _changes(connection: Connection, user: AnyRow, settings: ProviderSettings, person: ProviderUser) -> Json:
    """The provider rules over what its claims are mapped to, and admins over the rest."""
    mapped = settings.claims.attributes
    stored = orjson.loads(user.attributes)
    attributes = {name: value for name, value in stored.items() if name not in mapped}
    attributes |= {name: value for name, value in person.asker.attributes.items() if name in mapped}
    changes: Json = {} if attributes == stored else {"attributes": attributes}
    if settings.claims.role and person.asker.role != user.role:
        changes["role"] = person.asker.role
    if settings.claims.groups:
        current = groups.groups_of(connection, user.id)
        wanted = {*person.asker.groups, *(group.name for group in current if not group.claimed)}
        if wanted != {group.name for group in current}:
            changes["groups"] = sorted(wanted)
    new = _addresses(person)
    # Someone with a password signs in by their address, and a directory rules over the one that it gave.
    is_fixed = user.password_hash or (user.profile and user.email)
    may_change_email = new["email"] != user.email and not is_fixed
    if may_change_email and _is_free(connection, user.tenant, new["email"]):
        changes |= new
    is_newly_verified = user.email and not user.login and new["login"] == user.email
    if is_newly_verified and not users.find_user(connection, tenant=user.tenant, login=user.email):
        changes["login"] = user.email
    return changes


def up_to_date_user(connection: Connection, settings: ProviderSettings, person: ProviderUser) -> Asker | None:
    user = known_user(connection, person)
    if not user or (user.object_id is None and _entra_ids(person)):
        return None
    return None if _changes(connection, user, settings, person) else _admitted(user, person)


def sync_account(connection: Connection, settings: ProviderSettings, person: ProviderUser) -> Asker:
    """Find or make the account, and bring it up to date."""
    issuer = _issuer(settings, person)
    user = known_user(connection, person) or join_account(connection, settings, person)
    user = user or _add_account(connection, settings, person)
    if user.object_id is None:
        user = users.change_user(connection, user, **_entra_ids(person))
    if changes := _changes(connection, user, settings, person):
        before = {"previous_role": user.role} if "role" in changes else {}
        if "groups" in changes:
            before["previous_groups"] = groups.names_in(user.groups)
        audit.record(connection, issuer, "user.changed", user.email or user.id, **changes, **before)
        if "groups" in changes:
            groups.set_groups(connection, user, changes.pop("groups"), claimed=True)
        if "attributes" in changes:
            changes["attributes"] = encode(changes["attributes"])
        user = users.change_user(connection, user, **changes)
    return _admitted(user, person)


def join_account(connection: Connection, settings: ProviderSettings, person: ProviderUser) -> AnyRow | None:
    """An existing account is joined only on a verified e-mail or a provisioned id, by its first provider."""
    claimed = person.asker
    user = None
    # Entra verifies no address by default, but its directory can provision a user with their token's id.
    if person.object_id:
        user = provisioning.join_user(connection, claimed.tenant, person.object_id, claimed.id)
    if not user and (login := _addresses(person)["login"]):
        user = users.join_user(connection, claimed.tenant, claimed.id, login=login)
    if user:
        credentials.drop_passes(connection, user.id, "link")
        audit.record(connection, _issuer(settings, person), "user.joined", user.login or user.user_name)
    return user


def _add_account(connection: Connection, settings: ProviderSettings, person: ProviderUser) -> AnyRow:
    claimed = person.asker
    # A second account would stay open when the directory closes the first.
    if (likely := likely_account(connection, settings, person)) and likely.profile:
        raise Forbidden(
            _("Your company's directory has made an account for this address. Ask an admin for a link to it.")
        )
    object_id = _entra_ids(person).get("object_id")
    removed = provisioning.last_removal(connection, claimed.tenant, claimed.id, object_id)
    if removed and person.issued is not None and person.issued < int(removed):
        raise Unauthenticated(_("Your account was removed."))
    new = _addresses(person)
    details = {"tenant": claimed.tenant, "subject": claimed.id, "role": claimed.role, "attributes": "{}"}
    if _is_free(connection, claimed.tenant, new["email"]):
        details |= new
    if user := users.add_user(connection, **details):
        audit.record(
            connection, _issuer(settings, person), "user.added", user.email or user.id, role=claimed.role
        )
    if user := user or users.find_user(connection, subject=claimed.id):
        return user
    raise Unavailable(_("Your account is just being made. Try again."))


def _issuer(settings: ProviderSettings, person: ProviderUser) -> Asker:
    """Return the provider as the audit log knows it."""
    return Asker(settings.issuer, person.asker.tenant)


def _admitted(user: AnyRow, person: ProviderUser) -> Asker:
    if user.disabled:
        raise Unauthenticated(_("Your account is disabled. Ask an admin."))
    return as_asker(user, person.asker.token)
