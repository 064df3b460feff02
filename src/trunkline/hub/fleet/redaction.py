"""Many servers quote the key or the URL that they refuse, and raw errors are logged, stored and shown."""

import re
from collections.abc import Iterator
from contextlib import aclosing
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

from pydantic import SecretStr

from trunkline.core.agents import Agent, Events
from trunkline.core.askers import Asker
from trunkline.core.events import Failure
from trunkline.core.requests import Request
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.net.http import Credential, Proof
from trunkline.remote.agent import RemoteAgent

TOKENS_KEPT = 1024
SHORTEST_SECRET = 4
_HIDDEN = "[secret]"
_JWT = re.compile(r"\beyJ[\w-]+\.[\w.-]+")


class Secrets:
    """Those in an agent's entry, and the latest tokens that were sent to it."""

    def __init__(self, entry: AgentEntry) -> None:
        self._entry = entry
        self._tokens: dict[str, None] = {}

    def note(self, proof: Proof) -> None:
        if token := proof.headers.get("Authorization", "").rpartition(" ")[2]:
            self._tokens.pop(token, None)
            self._tokens[token] = None
            if len(self._tokens) > TOKENS_KEPT:
                del self._tokens[next(iter(self._tokens))]

    def removed_from(self, text: str) -> str:
        entry = self._entry
        queried = [
            value for url in (entry.url, entry.endpoint or "") for _, value in parse_qsl(urlsplit(url).query)
        ]
        known = {*self._tokens, *queried, *_secrets_in(entry.model_dump())}
        for secret in sorted(known, key=len, reverse=True):
            if len(secret) >= SHORTEST_SECRET:
                for written in (secret, quote(secret), quote_plus(secret)):
                    text = text.replace(written, _HIDDEN)
        return _JWT.sub(_HIDDEN, text)


def _secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, dict):
        for item in value.values():
            yield from _secrets_in(item)


class NotedCredential(Credential):
    def __init__(self, credential: Credential, secrets: Secrets) -> None:
        self._credential, self._secrets = credential, secrets

    async def prove(self, user: Asker | None) -> Proof:
        self._secrets.note(proof := await self._credential.prove(user))
        return proof

    def refused(self, proof: Proof, user: Asker | None) -> bool:
        return self._credential.refused(proof, user)


class RedactedAgent(Agent):
    def __init__(self, remote: RemoteAgent, secrets: Secrets) -> None:
        self.card, self.remote, self._secrets = remote.card, remote, secrets

    def ask(self, request: Request) -> Events:
        return self._redacted(self.remote.ask(request))

    def follow(self, request: Request) -> Events:
        return self._redacted(self.remote.follow(request))

    async def cancel(self, request: Request) -> None:
        await self.remote.cancel(request)

    async def _redacted(self, events: Events) -> Events:
        async with aclosing(events):
            async for event in events:
                if type(event) is Failure and event.detail:
                    event = replace(event, detail=self._secrets.removed_from(event.detail))
                yield event
