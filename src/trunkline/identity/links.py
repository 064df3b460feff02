"""Users' own accounts at agents, linked by OAuth's authorisation code and kept encrypted."""

import asyncio
import hashlib
import math
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import orjson
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput
from trunkline.core.events import Json
from trunkline.core.records import load_record
from trunkline.identity.vault import Vault
from trunkline.net.caching import ExpiringCache, SingleFlight
from trunkline.net.grants import NO_PROOF, Provider, bearer
from trunkline.net.http import Credential, Http, Proof, SignInNeeded
from trunkline.net.oauth import DEADLINE_SECONDS, GrantRefused, OAuthClient, TokenSet
from trunkline.store import secrets as stored
from trunkline.store.database import Database
from trunkline.store.schema import encode

CALLBACK_PATH = "/links/callback"
OFFER_SECONDS = 900
REGISTRATION_SECONDS = 3600
_CLAIM_SECONDS = 2 * DEADLINE_SECONDS + 5  # a refresh may take two requests


def _owner(user: Asker) -> str:
    return encode([user.tenant, user.id])


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _binding(agent: str, owner: str, client: OAuthClient, origin: str) -> str:
    """Encode all that the user agreed to. If any of it changes, their tokens are not used."""
    agreed = [agent, owner, origin, client.token_url, client.id, client.audience, sorted(client.scopes)]
    return encode([*agreed, client.resource] if client.resource else agreed)


def _registration(agent: str, client: OAuthClient) -> str:
    """Encode all that a client has apart from what registering gives it."""
    return encode([agent, replace(client, id="", secret=None)])


class AccountLinks:
    """The linked accounts. They are in the database, so any replica can finish a link that one offers."""

    def __init__(self, database: Database, vault: Vault, http: Http, public_url: Callable[[], str]) -> None:
        self._database = database
        self._vault = vault
        self._http = http
        self._public_url = public_url
        self.revoke_later: Callable[[Connection, Asker, Json], None] | None = None
        """Gets what `revoke` needs, in the commit that drops a user's link."""
        self.refused: ExpiringCache[bool] = ExpiringCache()
        self._refreshes: SingleFlight[str | None] = SingleFlight()
        self._registered: ExpiringCache[OAuthClient] = ExpiringCache()
        self._registrations: SingleFlight[OAuthClient] = SingleFlight()

    def of(self, agent_key: str) -> Callable[[Provider], Credential]:
        return partial(_LinkedAccount, self, agent_key)

    async def finish(self, state: str, code: str, user: Asker, issuer: str | None = None) -> str:
        """Take the provider's callback, and return the agent's key. Raise `BadInput` or `Failed`."""
        owner = _owner(user)
        taken = await self._database.write(lambda db: stored.take_offer(db, _hashed(state), owner))
        if taken is None:
            raise BadInput(
                "This sign-in link has expired, was already used, or was made for another user. "
                "Ask your question again to get a new one."
            )
        agent, sealed_offer = taken
        offer = orjson.loads(self._vault.unseal(sealed_offer))
        client = load_record(OAuthClient, offer["client"])
        if not client.accepts_issuer(issuer):
            raise BadInput("The sign-in was finished by another server than the one that it was begun at.")
        tokens = await client.redeem(self._http, code, offer["redirect_uri"], offer["verifier"])
        sealed = self._seal(offer["binding"], tokens, client)
        await self._database.write(lambda db: stored.save_link(db, agent, owner, sealed))
        return agent

    async def agents_of(self, user: Asker) -> Sequence[str]:
        """Return the keys of the agents at which the user has linked an account."""
        return await self._database.read(lambda db: stored.linked_agents(db, _owner(user)))

    async def forget(self, *, agent_key: str | None = None, user: Asker | None = None) -> None:
        """Drop the links, made or offered, of an agent, of a user, or of that user at that agent."""
        if agent_key is None and user is None:
            raise ValueError("Name an agent, a user or both.")

        def write(connection: Connection) -> None:
            for sealed in stored.forget_links(connection, agent_key, _owner(user) if user else None):
                link = orjson.loads(self._vault.unseal(sealed))
                # Only a client that registered itself is in the link. Any other may serve several agents,
                # and some providers revoke all that a user has granted to a client at once.
                if user and self.revoke_later and link.get("client", {}).get("revocation_url"):
                    self.revoke_later(connection, user, {"client": link["client"], "tokens": link["tokens"]})

        await self._database.write(write)

    async def revoke(self, link: Json) -> None:
        client = load_record(OAuthClient, link["client"])
        await client.revoke(self._http, load_record(TokenSet, link["tokens"]))

    async def token(self, agent: str, user: Asker, client: OAuthClient, origin: str) -> str:
        owner = _owner(user)
        binding = _binding(agent, owner, client, origin)
        while sealed := await self._database.read(lambda db: stored.find_link(db, agent, owner)):
            link = orjson.loads(self._vault.unseal(sealed))
            tokens = load_record(TokenSet, link["tokens"])
            if link["binding"] != binding:
                break
            if time.time() < tokens.renew_at and not self.refused.get(tokens.access):
                return tokens.access
            if not tokens.refresh:
                break
            holder = load_record(OAuthClient, link["client"]) if "client" in link else client
            refresh = partial(self._refresh, agent, owner, holder, binding, sealed, tokens.refresh)
            if access := await self._refreshes.run(sealed, refresh):
                return access
        raise SignInNeeded(await self._offer(agent, owner, client, binding))

    async def _refresh(
        self, agent: str, owner: str, client: OAuthClient, binding: str, seen: str, refresh: str
    ) -> str | None:
        """Return the new access token, or None to look again.

        Many providers revoke a link whose refresh token is used twice, so replicas take turns.
        """
        if not await self._database.write(
            lambda db: stored.claim_link(db, agent, owner, seen, _CLAIM_SECONDS)
        ):
            await asyncio.sleep(0.1)
            return None
        outcome: str | None = seen
        try:
            tokens = await client.grant(self._http, {"grant_type": "refresh_token", "refresh_token": refresh})
            outcome = self._seal(binding, replace(tokens, refresh=tokens.refresh or refresh), client)
            self.refused.drop(tokens.access)
            return tokens.access
        except GrantRefused:
            self._registered.drop(_registration(agent, client))
            outcome = None
            return None
        finally:
            await self._database.write(lambda db: stored.release_link(db, agent, owner, seen, outcome))

    async def _offer(self, agent: str, owner: str, client: OAuthClient, binding: str) -> str:
        state = secrets.token_urlsafe(32)
        verifier = secrets.token_urlsafe(48)
        redirect_uri = self._public_url().rstrip("/") + CALLBACK_PATH
        if client.registration_url:
            client = await self._register(agent, client, redirect_uri)
        offer = {"client": client, "binding": binding, "redirect_uri": redirect_uri, "verifier": verifier}
        sealed = self._vault.seal(encode(offer))
        expires = time.time() + OFFER_SECONDS
        await self._database.write(
            lambda db: stored.add_offer(db, _hashed(state), agent, owner, sealed, expires)
        )
        return client.sign_in_url(redirect_uri, state, verifier, **client.offline_parameters)

    async def _register(self, agent: str, client: OAuthClient, redirect_uri: str) -> OAuthClient:
        """A registration is reused only briefly, since a server that has forgotten it tells only users."""
        key = _registration(agent, client)

        async def register() -> OAuthClient:
            registered = await client.registered(self._http, redirect_uri)
            return self._registered.put(key, registered, time.time() + REGISTRATION_SECONDS)

        return self._registered.get(key) or await self._registrations.run(key, register)

    def _seal(self, binding: str, tokens: TokenSet, client: OAuthClient) -> str:
        """Tokens are renewed by the registration that got them, which only the link itself remembers."""
        link = {"binding": binding, "tokens": replace(tokens, id_token=None)}
        return self._vault.seal(encode(link | {"client": client} if client.registration_url else link))


@dataclass(eq=False)
class _LinkedAccount(Credential):
    links: AccountLinks
    agent: str
    provider: Provider

    async def prove(self, user: Asker | None) -> Proof:
        if user is None:
            return NO_PROOF
        client = await self.provider.client()
        return bearer(await self.links.token(self.agent, user, client, self.provider.origin))

    def refused(self, proof: Proof, user: Asker | None) -> bool:
        if header := proof.headers.get("Authorization"):
            self.links.refused.put(header.removeprefix("Bearer "), True, math.inf)
        return bool(header)
