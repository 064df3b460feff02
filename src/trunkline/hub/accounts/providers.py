"""People whom an identity provider vouches for, by OpenID Connect or by a bearer JWT."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound, Unauthenticated, Unavailable
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.hub.accounts.directory import Directory
from trunkline.hub.accounts.people import as_asker, login_for
from trunkline.hub.accounts.sessions import Session, Sessions, Visitor
from trunkline.hub.services import Services
from trunkline.identity.issuers import IncompleteToken, Issuer, ProviderSettings
from trunkline.identity.jwts import unverified
from trunkline.identity.oidc import OidcSignIn
from trunkline.net.urls import canonical
from trunkline.store import audit, credentials, groups, provisioning, users
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow

SettingsT = TypeVar("SettingsT", bound=ProviderSettings)

_VERIFIED = "\0verified"
_OBJECT_ID = "\0oid"
_DIRECTORY_ID = "\0tid"
_GUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Providers:
    def __init__(self, services: Services, directory: Directory, sessions: Sessions) -> None:
        self._services = services
        self._directory = directory
        self._sessions = sessions
        auth = services.config.auth
        http = services.http
        vault = services.keyring.vault
        self._oidc = {each.name: (each, OidcSignIn(_verifying(each), http, vault)) for each in auth.oidc}
        self._issuers = [(each, Issuer(_verifying(each), each.audience, http)) for each in auth.issuers]

    async def begin(self, name: str) -> tuple[str, str]:
        """Return the provider's URL, and what the browser has to bring back."""
        redirect_uri = f"{self._services.public_url}/auth/oidc/{name}/callback"
        return await self._named(name)[1].begin(redirect_uri)

    async def finish(self, name: str, kept: str, state: str, code: str, visitor: Visitor) -> Session:
        settings, sign_in = self._named(name)
        claimed = await sign_in.finish(kept, state, code)
        return await self._directory.write(
            lambda db: self._sessions.open(db, _sync_account(db, settings, claimed), name, visitor)
        )

    async def verify(self, token: str) -> Asker | None:
        """Return None if it is no JWT, or if no issuer is trusted."""
        if not self._issuers or token.count(".") != 2:
            return None
        issuer = None
        with suppress(Unauthenticated, ValueError):  # It is not verified, and only chooses who verifies.
            issuer = canonical(str(unverified(token)[1].get("iss")))
        refusal = Unauthenticated("The token is not from an issuer that this hub trusts.")
        for settings, verifier in self._issuers:
            if canonical(settings.issuer) == issuer:
                try:
                    claimed = await verifier.verify(token)
                except Unauthenticated as error:  # the issuer may be listed again, with another audience
                    refusal = refusal if isinstance(refusal, IncompleteToken) else error
                    continue
                if canonical(settings.audience) == canonical(f"{self._services.public_url}/mcp"):
                    claimed = claimed.without_forwarding()
                known = partial(_up_to_date_user, settings=settings, claimed=claimed)
                sync = partial(_sync_account, settings=settings, claimed=claimed)
                user = await self._directory.recognise(("token", token), known)
                return user or await self._directory.write(sync)
        raise refusal

    def _named(self, name: str) -> tuple[ProviderSettings, OidcSignIn]:
        if name not in self._oidc:
            raise NotFound(_("There is no such identity provider."))
        return self._oidc[name]


def _verifying(settings: SettingsT) -> SettingsT:
    """Have `email_verified` and Entra's ids reported among the attributes."""
    reported = {_VERIFIED: "email_verified", _OBJECT_ID: "oid", _DIRECTORY_ID: "tid"}
    attributes = settings.claims.attributes | reported
    claims = settings.claims.model_copy(update={"attributes": attributes})
    return settings.model_copy(update={"claims": claims})


def _addresses(claimed: Asker) -> Json:
    email = login_for(claimed.email or "") or None
    verified = str(claimed.attributes.get(_VERIFIED)).lower() == "true"
    return {"email": email, "login": email if verified else None}


def _entra_ids(settings: ProviderSettings, claimed: Asker) -> Json:
    """Only an issuer whose URL names the directory speaks for it. Elsewhere `oid` may mean anything."""
    directory_id = str(claimed.attributes.get(_DIRECTORY_ID))
    object_id = claimed.attributes.get(_OBJECT_ID)
    is_entra = _GUID.fullmatch(directory_id) and directory_id in settings.issuer.split("/")
    if is_entra and isinstance(object_id, str):
        return {"directory_id": directory_id, "object_id": object_id}
    return {}


def _known_user(connection: Connection, settings: ProviderSettings, claimed: Asker) -> AnyRow | None:
    user = users.find_user(connection, subject=claimed.id)
    if user is None and (ids := _entra_ids(settings, claimed)):
        return users.find_user(connection, tenant=claimed.tenant, **ids)
    return user


def _is_free(connection: Connection, tenant: str | None, email: str | None) -> bool:
    """Nobody is given another user's e-mail, since agents and the audit log would mix the two up."""
    return email is not None and not users.find_user(connection, tenant=tenant, email=email)


def _changes(connection: Connection, user: AnyRow, settings: ProviderSettings, claimed: Asker) -> Json:
    """The provider rules over what its claims are mapped to, and admins over the rest."""
    mapped = settings.claims.attributes
    stored = orjson.loads(user.attributes)
    attributes = {name: value for name, value in stored.items() if name not in mapped}
    attributes |= {name: value for name, value in claimed.attributes.items() if name in mapped}
    changes: Json = {} if attributes == stored else {"attributes": attributes}
    if settings.claims.role and claimed.role != user.role:
        changes["role"] = claimed.role
    if settings.claims.groups:
        current = groups.groups_of(connection, user.id)
        wanted = {*claimed.groups, *(group.name for group in current if not group.claimed)}
        if wanted != {group.name for group in current}:
            changes["groups"] = sorted(wanted)
    new = _addresses(claimed)
    # A password goes with the e-mail that it was set for, and a directory rules over the one that it gave.
    is_fixed = user.password_hash or (user.profile and user.email)
    may_change_email = new["email"] != user.email and not is_fixed
    if may_change_email and _is_free(connection, user.tenant, new["email"]):
        changes |= new
    return changes


def _up_to_date_user(connection: Connection, settings: ProviderSettings, claimed: Asker) -> Asker | None:
    user = _known_user(connection, settings, claimed)
    if not user or (user.object_id is None and _entra_ids(settings, claimed)):
        return None
    return None if _changes(connection, user, settings, claimed) else _admitted(user, claimed)


def _sync_account(connection: Connection, settings: ProviderSettings, claimed: Asker) -> Asker:
    """Find or make the account, and bring it up to date."""
    issuer = Asker(settings.issuer, claimed.tenant)
    user = _known_user(connection, settings, claimed) or _join_or_create(connection, issuer, claimed)
    if user.object_id is None:
        user = users.change_user(connection, user, **_entra_ids(settings, claimed))
    if changes := _changes(connection, user, settings, claimed):
        before = {"previous_role": user.role} if "role" in changes else {}
        if "groups" in changes:
            before["previous_groups"] = groups.names_in(user.groups)
        audit.record(connection, issuer, "user.changed", user.email or user.id, **changes, **before)
        if "groups" in changes:
            groups.set_groups(connection, user, changes.pop("groups"), claimed=True)
        if "attributes" in changes:
            changes["attributes"] = encode(changes["attributes"])
        user = users.change_user(connection, user, **changes)
    return _admitted(user, claimed)


def _join_or_create(connection: Connection, issuer: Asker, claimed: Asker) -> AnyRow:
    """An existing account is joined only on a verified e-mail or a provisioned id, by its first provider."""
    new = _addresses(claimed)
    user = None
    # Entra verifies no address, but its directory can provision a user with the id that their token has.
    if isinstance(object_id := claimed.attributes.get(_OBJECT_ID), str):
        user = provisioning.join_user(connection, claimed.tenant, object_id, claimed.id)
    if new["login"] and not user:
        user = users.join_user(connection, claimed.tenant, new["login"], claimed.id)
    if user:
        credentials.drop_passes(connection, user.id, "link")
        audit.record(connection, issuer, "user.joined", user.login or user.user_name)
        return user
    details = {"tenant": claimed.tenant, "subject": claimed.id, "role": claimed.role, "attributes": "{}"}
    if _is_free(connection, claimed.tenant, new["email"]):
        details |= new
    if user := users.add_user(connection, **details):
        audit.record(connection, issuer, "user.added", user.email or user.id, role=claimed.role)
    if user := user or users.find_user(connection, subject=claimed.id):
        return user
    raise Unavailable(_("Your account is just being made. Try again."))


def _admitted(user: AnyRow, claimed: Asker) -> Asker:
    if user.disabled:
        raise Unauthenticated(_("Your account is disabled. Ask an admin."))
    return replace(as_asker(user, claimed.token), exchange_only_token=claimed.exchange_only_token)
