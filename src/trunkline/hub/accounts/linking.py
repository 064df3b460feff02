"""Linking a provider's sign-in to an account that exists, for someone who proves that both are theirs."""

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound
from trunkline.core.records import load_record
from trunkline.core.translation import _
from trunkline.hub.accounts.people import login_for
from trunkline.identity.issuers import ProviderSettings, ProviderUser
from trunkline.identity.oidc import SIGN_IN_SECONDS
from trunkline.identity.vault import Vault
from trunkline.store import audit, credentials, users
from trunkline.store.schema import encode
from trunkline.store.threads import AnyRow


def likely_account(connection: Connection, settings: ProviderSettings, person: ProviderUser) -> AnyRow | None:
    """Find an unlinked account with the address that a newcomer goes by. That proves nothing."""
    tenant = person.asker.tenant
    # An operator who forgot `tenant` would otherwise begin a second, empty one.
    is_unchosen = "tenant" not in settings.model_fields_set and not settings.claims.tenant
    is_anywhere = is_unchosen and not users.find_user(connection, tenant=tenant)
    for address in map(login_for, person.addresses):
        provisioned = users.find_user(connection, tenant=tenant, user_name=address)
        for user in filter(None, [provisioned, *users.with_login(connection, address)]):
            if user.subject is None and (is_anywhere or user.tenant == tenant):
                return user
    return None


def link(connection: Connection, user: Asker, provider: str, person: ProviderUser) -> None:
    """The caller has made sure that this sign-in has no account yet."""
    if user.tenant != person.asker.tenant:
        raise Conflict(
            _(
                "This provider signs people in to the tenant {theirs}, but your account is in {yours}. "
                "The hub's operator can set the provider's tenant.",
                theirs=person.asker.tenant,
                yours=user.tenant,
            )
        )
    if not users.join_user(connection, user.tenant, person.asker.id, id=user.id):
        raise Conflict(_("Your account is already linked to another sign-in. An admin can unlink it."))
    credentials.drop_passes(connection, user.id, "link")
    audit.record(connection, user, "user.linked", user.email or user.id, provider=provider)


class PendingSignIns:
    """Sign-ins that a provider has vouched for, and that wait for the person to say which account to use."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    def add(self, connection: Connection, provider: str, person: ProviderUser) -> str:
        """Return the secret for the browser to keep."""
        sealed = self._vault.seal(encode(person))
        return credentials.add_pass(
            connection, "pending", None, SIGN_IN_SECONDS, name=provider, sealed=sealed
        )[1]

    def get(self, connection: Connection, secret: str) -> tuple[str, ProviderUser]:
        if not (row := credentials.find_pass(connection, "pending", secret)):
            raise NotFound(_("This sign-in has expired or was already used. Sign in again."))
        fields = orjson.loads(self._vault.unseal(row.sealed))
        return row.name, load_record(ProviderUser, fields | {"asker": load_record(Asker, fields["asker"])})

    def take(self, connection: Connection, secret: str) -> tuple[str, ProviderUser]:
        found = self.get(connection, secret)
        credentials.drop_pass(connection, "pending", secret)
        return found
