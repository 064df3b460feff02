"""Agents repeat the keys that they are sent, above all in errors, and their words are stored and shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import fields, is_dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

from pydantic import SecretStr

from trunkline.core.agents import Agent, Events
from trunkline.core.askers import Asker
from trunkline.core.events import Accepted, Approval, Failure, Json, Progress, Replace, SignIn, Text
from trunkline.core.requests import Request
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.net.http import Credential, Proof
from trunkline.remote.agent import RemoteAgent

USERS_KEPT = 1024
SHORTEST_IN_ERROR = 4
# An answer must keep its ordinary words, such as a team's name that is also in a header or a query.
SHORTEST_IN_ANSWER = 12
_SECRET_NAME = re.compile(r"key|token|secret|auth|pass|sig|code|cookie|cred|cert", re.I)
_HIDDEN = "[secret]"
_JWT = re.compile(r"\beyJ[\w-]+\.[\w.-]+")


class Secrets:
    """Those in an agent's entry, and the token that was last sent to it for each user."""

    def __init__(self, entry: AgentEntry) -> None:
        queries = (parse_qsl(urlsplit(url).query) for url in (entry.url, entry.endpoint or ""))
        named = [*(pair for query in queries for pair in query), *_secrets_in(entry.model_dump())]
        self._given = [value for _, value in named]
        self._keys = [value for name, value in named if _SECRET_NAME.search(name)]
        self._fixed = _spellings(self._keys, SHORTEST_IN_ANSWER)
        self._sent: dict[str | None, tuple[str, list[str]]] = {}

    def note(self, proof: Proof, user: Asker | None) -> None:
        if token := proof.headers.get("Authorization", "").rpartition(" ")[2]:
            last = self._sent.pop(who := user.id if user else None, None)
            if last is None or last[0] != token:
                last = token, _spellings([token, *self._keys], SHORTEST_IN_ANSWER)
            self._sent[who] = last
            if len(self._sent) > USERS_KEPT:
                del self._sent[next(iter(self._sent))]

    def sent_for(self, user: Asker | None) -> list[str]:
        last = self._sent.get(user.id if user else None)
        return last[1] if last else self._fixed

    def removed_from(self, error: str) -> str:
        known = [*self._given, *(token for token, _ in self._sent.values())]
        return _JWT.sub(_HIDDEN, hidden(error, _spellings(known, SHORTEST_IN_ERROR)))


def _secrets_in(settings: Json) -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, SecretStr):
            yield name, value.get_secret_value()
        elif isinstance(value, dict):
            yield from _secrets_in(value)


def _spellings(secrets: Iterable[str], shortest: int) -> list[str]:
    """Longest first, since one may hold another."""
    long = {secret for secret in secrets if len(secret) >= shortest}
    return sorted({*long, *map(quote, long), *map(quote_plus, long)}, key=len, reverse=True)


def hidden(value: Any, secrets: Sequence[str]) -> Any:
    """Text, JSON, a card or an event, without these secrets."""
    if not secrets:
        return value
    match value:
        case str():
            for secret in secrets:
                value = value.replace(secret, _HIDDEN)
        case list() | tuple():
            return type(value)(hidden(item, secrets) for item in value)
        case dict():
            return {key: hidden(item, secrets) for key, item in value.items()}
        case Accepted():  # ids, links and an action's arguments work only as they are
            pass
        case Approval():
            return replace(value, summary=hidden(value.summary, secrets))
        case SignIn():
            return replace(value, text=hidden(value.text, secrets))
        case _ if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{f.name: hidden(getattr(value, f.name), secrets) for f in fields(value)})
    return value


def _safe_length(text: str, secrets: Sequence[str]) -> int:
    """How much of it comes before an ending that the next chunk could make into a secret."""
    length = len(text)
    for secret in secrets:
        at = text.find(secret[0], max(0, len(text) - len(secret)))
        while at >= 0 and not secret.startswith(text[at:]):
            at = text.find(secret[0], at + 1)
        if 0 <= at < length:
            length = at
    return length


class NotedCredential(Credential):
    def __init__(self, credential: Credential, secrets: Secrets) -> None:
        self._credential, self._secrets = credential, secrets

    async def prove(self, user: Asker | None) -> Proof:
        self._secrets.note(proof := await self._credential.prove(user), user)
        return proof

    def refused(self, proof: Proof, user: Asker | None) -> bool:
        return self._credential.refused(proof, user)


class RedactedAgent(Agent):
    def __init__(self, remote: RemoteAgent, secrets: Secrets) -> None:
        self.card, self.remote, self._secrets = remote.card, remote, secrets

    def ask(self, request: Request) -> Events:
        return self._redacted(self.remote.ask(request), request.user)

    def follow(self, request: Request) -> Events:
        return self._redacted(self.remote.follow(request), request.user)

    async def cancel(self, request: Request) -> None:
        await self.remote.cancel(request)

    async def _redacted(self, events: Events, user: Asker | None) -> Events:
        held = ""
        async with aclosing(events):
            async for event in events:
                if type(event) is Failure and event.detail:
                    event = replace(event, detail=self._secrets.removed_from(event.detail))
                if not ((secrets := self._secrets.sent_for(user)) or held):
                    yield event
                elif isinstance(event, Text | Replace):
                    text = hidden(held + event.delta if isinstance(event, Text) else event.text, secrets)
                    safe = _safe_length(text, secrets)
                    held = text[safe:]
                    if isinstance(event, Replace):
                        yield Replace(text[:safe])
                    elif safe:
                        yield Text(text[:safe])
                else:
                    if held and not isinstance(event, Progress | Accepted):
                        yield Text(held)
                        held = ""
                    yield hidden(event, secrets)
        if held:
            yield Text(held)
