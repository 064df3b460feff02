"""People whom an identity provider vouches for, by OpenID Connect or by a bearer JWT."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import Conflict, NotFound, Unauthenticated
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.hub.accounts.directory import Directory
from trunkline.hub.accounts.linking import PendingSignIns, likely_account, link
from trunkline.hub.accounts.provider_accounts import join_account, known_user, sync_account, up_to_date_user
from trunkline.hub.accounts.sessions import Session, Sessions, Visitor
from trunkline.hub.accounts.settings import SignInProvider, TokenIssuer
from trunkline.hub.services import Services
from trunkline.identity.issuers import IncompleteToken, Issuer, ProviderSettings, ProviderUser
from trunkline.identity.jwts import unverified
from trunkline.identity.oidc import OidcSignIn
from trunkline.net.urls import canonical


@dataclass(frozen=True, slots=True)
class PendingSignIn:
    """The person has yet to say which account is theirs. Their browser keeps the secret."""

    secret: str


class Providers:
    def __init__(self, services: Services, directory: Directory, sessions: Sessions) -> None:
        self._services = services
        self._directory = directory
        self._sessions = sessions
        auth = services.config.auth
        http = services.http
        vault = services.keyring.vault
        self._oidc = {each.name: (each, OidcSignIn(each, http, vault)) for each in auth.oidc}
        self._issuers = [(each, Issuer(each, each.audience, http)) for each in auth.issuers]
        self._pending = PendingSignIns(vault)

    async def begin(self, name: str) -> tuple[str, str]:
        """Return the provider's URL, and what the browser has to bring back."""
        redirect_uri = f"{self._services.public_url}/auth/oidc/{name}/callback"
        return await self._named(name)[1].begin(redirect_uri)

    async def finish(
        self, name: str, kept: str, state: str, code: str, visitor: Visitor, *, to_link: bool = False
    ) -> Session | PendingSignIn:
        """`to_link` says that the person wants this sign-in for an account that they already have."""
        settings, sign_in = self._named(name)
        person = await sign_in.finish(kept, state, code)

        def write(connection: Connection) -> Session | PendingSignIn:
            if to_link:
                _check_unlinked(connection, person)
            if to_link or _may_have_account(connection, settings, person):
                return PendingSignIn(self._pending.add(connection, name, person))
            return self._open(connection, name, person, visitor)

        return await self._directory.write(write)

    async def describe_pending(self, secret: str) -> Json:
        name, person = await self._services.database.read(lambda db: self._pending.get(db, secret))
        settings = self._named(name)[0]
        return {
            "provider": settings.label,
            "email": next(iter(person.addresses), None),
            "tenant": person.asker.tenant,
            "role": person.asker.role if settings.claims.role else None,
        }

    async def link(self, secret: str, owner: Asker | str, visitor: Visitor) -> Session:
        """Give a pending sign-in to a signed-in user, or to the one whom a one-time link's token invites."""

        def write(connection: Connection) -> Session:
            name, person = self._pending.take(connection, secret)
            _check_unlinked(connection, person)
            user = self._sessions.invited(connection, owner) if isinstance(owner, str) else owner
            link(connection, user, name, person)
            return self._open(connection, name, person, visitor)

        return await self._directory.write(write)

    async def begin_new_account(self, secret: str, visitor: Visitor) -> Session:
        return await self._directory.write(
            lambda db: self._open(db, *self._pending.take(db, secret), visitor)
        )

    async def verify(self, token: str) -> Asker | None:
        """Return None if it is no JWT, or if no issuer is trusted."""
        if not self._issuers or token.count(".") != 2:
            return None
        claims: Json = {}
        with suppress(Unauthenticated):  # They are not verified, and only choose who verifies.
            claims = unverified(token)[1]
        refusal = Unauthenticated("The token is not from an issuer that this hub trusts.")
        for settings, issuer in self._issuers:
            if issuer.checker.names_issuer(claims):
                try:
                    person = await issuer.identify(token)
                except Unauthenticated as error:  # the issuer may be listed again, with another audience
                    refusal = refusal if isinstance(refusal, IncompleteToken) else error
                    continue
                known = partial(self._bearer, settings=settings, person=person)
                sync = partial(self._sync_bearer, settings=settings, person=person)
                user = await self._directory.recognise(("token", token), known)
                return user or await self._directory.write(sync)
        raise refusal

    def _bearer(self, connection: Connection, settings: TokenIssuer, person: ProviderUser) -> Asker | None:
        user = up_to_date_user(connection, settings, person)
        return user and self._limit_forwarding(user, settings)

    def _sync_bearer(self, connection: Connection, settings: TokenIssuer, person: ProviderUser) -> Asker:
        # A second account that a program made would also be the one that the person then signs in to.
        if self._also_signs_in(settings) and _may_have_account(connection, settings, person):
            raise Unauthenticated(
                "An account with your address is already here. "
                f"Sign in once at {self._services.public_url}/signin to link it."
            )
        return self._limit_forwarding(sync_account(connection, settings, person), settings)

    def _limit_forwarding(self, user: Asker, settings: TokenIssuer) -> Asker:
        """A token that was issued for the MCP door is an MCP client's at any door."""
        is_for_mcp = canonical(settings.audience) == canonical(f"{self._services.public_url}/mcp")
        return user.without_forwarding() if is_for_mcp else user

    def _also_signs_in(self, issuer: TokenIssuer) -> bool:
        return any(
            canonical(provider.issuer) == canonical(issuer.issuer) or (provider.entra and issuer.entra)
            for provider in self._services.config.auth.oidc
        )

    def _open(self, connection: Connection, name: str, person: ProviderUser, visitor: Visitor) -> Session:
        user = sync_account(connection, self._named(name)[0], person)
        return self._sessions.open(connection, user, name, visitor)

    def _named(self, name: str) -> tuple[SignInProvider, OidcSignIn]:
        if name not in self._oidc:
            raise NotFound(_("There is no such identity provider."))
        return self._oidc[name]


def _may_have_account(connection: Connection, settings: ProviderSettings, person: ProviderUser) -> bool:
    """Join the person's account if it is proven theirs. Otherwise say whether one looks like theirs."""
    if known_user(connection, person) or join_account(connection, settings, person):
        return False
    return likely_account(connection, settings, person) is not None


def _check_unlinked(connection: Connection, person: ProviderUser) -> None:
    if known_user(connection, person):
        raise Conflict(_("That sign-in already has an account here. An admin can unlink or remove that one."))
