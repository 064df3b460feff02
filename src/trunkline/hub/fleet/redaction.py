"""Agents repeat the keys that they are sent, above all in errors, and their words are stored and shown."""

import re
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import parse_qsl, urlsplit

from pydantic import SecretStr

from trunkline.core.agents import Agent, Events
from trunkline.core.askers import Asker
from trunkline.core.cards import Card
from trunkline.core.events import Accepted, Data, FileLink, Json, Progress, Replace, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.masking import LONG_SECRET, MASK, MaskedStream, hidden, spellings
from trunkline.net.http import Credential, Proof

USERS_KEPT = 1024
SHORTEST_IN_ERROR = 4
# An answer must keep its ordinary words, such as a team's name that is also in a header or a query.
_SECRET_NAME = re.compile(r"key|token|secret|auth|pass|sig|code|cookie|cred|cert|session", re.I)
_SURELY_SECRET_NAME = re.compile(
    r"(key|token|secret|auth|authorization|pass\w*|pwd|cookie|credentials?|signature|session(.?id)?)(.?v?\d+)?$"
    r"|(^|access.?|auth.?)code$|^sig$",
    re.I,
)
_JWT = re.compile(r"\beyJ[\w-]+\.[\w.-]+")


class Secrets:
    """The secrets in an agent's entry, and the token that was last sent to it for each user."""

    def __init__(self, entry: AgentEntry) -> None:
        queries = (parse_qsl(urlsplit(url).query) for url in (entry.url, entry.endpoint or ""))
        named = [*(pair for query in queries for pair in query), *_secrets_in(entry.model_dump())]
        named += [part for name, value in named for part in _parts(name, value)]
        self._given = [value for _, value in named]
        self._keys = [value for name, value in named if _is_secret(name, value)]
        self._fixed = spellings(self._keys)
        self._sent: dict[str | None, tuple[str, list[str]]] = {}

    def note(self, proof: Proof, user: Asker | None) -> None:
        if token := proof.headers.get("Authorization", "").rpartition(" ")[2]:
            who = user.id if user else None
            last = self._sent.pop(who, None)
            if last is None or last[0] != token:
                last = token, spellings([token, *self._keys])
            self._sent[who] = last
            if len(self._sent) > USERS_KEPT:
                del self._sent[next(iter(self._sent))]

    def sent_for(self, user: Asker | None) -> list[str]:
        last = self._sent.get(user.id if user else None)
        return last[1] if last else self._fixed

    def removed_from(self, error: str) -> str:
        known = [*self._given, *(token for token, _ in self._sent.values())]
        for secret in spellings(secret for secret in known if len(secret) >= SHORTEST_IN_ERROR):
            error = error.replace(secret, MASK)
        return _JWT.sub(MASK, hidden(error, [key for key in self._fixed if len(key) < SHORTEST_IN_ERROR]))


def _is_secret(name: str, value: str) -> bool:
    """A short value needs a telling name, or the US of `country_code` would vanish from answers."""
    return bool((_SECRET_NAME if len(value) >= LONG_SECRET else _SURELY_SECRET_NAME).search(name))


def _parts(name: str, value: str) -> list[tuple[str, str]]:
    """An agent may repeat one cookie alone, or a token without its scheme."""
    if name.lower() == "cookie":
        return re.findall(r"([^\s=;]+)=([^\s;]+)", value)
    return [(name, token) for token in re.findall(r"(?i)^(?:bearer|basic|token|api-?key|key) +(\S+)$", value)]


def _secrets_in(settings: Json) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, SecretStr):
            yield name, value.get_secret_value()
        elif isinstance(value, dict):
            yield from _secrets_in(value)


class NotedCredential(Credential):
    def __init__(self, credential: Credential, secrets: Secrets) -> None:
        self._credential = credential
        self._secrets = secrets

    async def prove(self, user: Asker | None) -> Proof:
        proof = await self._credential.prove(user)
        self._secrets.note(proof, user)
        return proof

    def refused(self, proof: Proof, user: Asker | None) -> bool:
        return self._credential.refused(proof, user)


class RedactedAgent(Agent):
    def __init__(self, remote: Agent, card: Card, secrets: Secrets) -> None:
        self.card = hidden(card, secrets.sent_for(None))
        self.remote = remote
        self._secrets = secrets

    def ask(self, request: Request) -> Events:
        return self._redacted(self.remote.ask(request), request.user)

    def follow(self, request: Request) -> Events:
        return self._redacted(self.remote.follow(request), request.user)

    async def cancel(self, request: Request) -> None:
        await self.remote.cancel(request)

    async def erase_user(self, asker: Asker) -> bool:
        return await self.remote.erase_user(asker)

    async def _redacted(self, events: Events, user: Asker | None) -> Events:
        stream = MaskedStream()
        async with aclosing(events):
            async for event in events:
                if type(event) is Failure and event.detail:
                    event = replace(event, detail=self._secrets.removed_from(event.detail))
                secrets = self._secrets.sent_for(user)
                if not secrets:
                    yield event
                elif isinstance(event, Replace):
                    stream = MaskedStream()
                    yield Replace(stream.add(event.text, secrets))
                elif isinstance(event, Text) and not isinstance(event, Data | FileLink):
                    if safe := stream.add(event.delta, secrets):
                        yield Text(safe)
                else:
                    if not isinstance(event, Progress | Accepted) and (rest := stream.flush()):
                        yield Text(rest)
                    yield hidden(event, secrets)
        if rest := stream.flush():
            yield Text(rest)
