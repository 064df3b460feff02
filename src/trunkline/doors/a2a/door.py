"""The hub as an A2A agent: who is calling, and which card they see."""

from codecs import BOM_UTF8
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from trunkline.a2a.server.calls import MAX_BODY_BYTES, parse_body
from trunkline.a2a.server.cards import Listing, bearer, header_key
from trunkline.a2a.server.server import CARD_PATH
from trunkline.core.agents import Agent
from trunkline.core.askers import ADMIN, DELEGATED, Asker
from trunkline.core.cards import Card
from trunkline.core.errors import RateLimited, Unauthenticated
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.doors.a2a.hub_agent import HubAgent, agent_card, fleet_card, public_card
from trunkline.doors.common.agents import agent_named
from trunkline.doors.common.callers import authenticate
from trunkline.hub.config import ParentHub
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.hub import Hub
from trunkline.identity.gate import Caller, Gate, Trust
from trunkline.identity.jwts import unverified
from trunkline.net.urls import canonical

PREFIX = "/a2a"

_SENDING = ("SendMessage", "SendStreamingMessage", "message/send", "message/stream")


class A2aDoor:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._gates: dict[str, Gate] = {}
        self.server = hub.a2a_server(
            authenticate=self._admit,
            agent_for=self._agent_for,
            listing=self._listing,
            extended_card=lambda caller, name: self._card(caller.asker, name),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def privately(message: Message) -> None:
            """A card depends on the key that asks for it, so no proxy may give it to anyone else."""
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update({"Cache-Control": "private, max-age=60", "Vary": "Authorization"})
            await send(message)

        await self.server(scope, receive, privately if scope["path"].endswith(CARD_PATH) else send)

    async def _admit(self, request: Request) -> Caller:
        """A message past a limit is refused here, since a task that has begun can only fail."""
        caller = await self._authenticate(request)
        try:
            await self._hub.check_limits(caller.asker)
        except RateLimited:
            if await _sends_a_message(request):
                raise
        return caller

    async def _authenticate(self, request: Request) -> Caller:
        token = request.headers.get(IDENTITY_HEADER)
        parent = self._hub.config.upper_hub
        if token and parent and canonical(_claim(token, "iss")) == canonical(parent.url):
            caller = await (await self._gate(request, parent)).admit({IDENTITY_HEADER: token})
            approver = caller.approver and replace(caller.approver, tenant=parent.tenant)
            return Caller(replace(caller.asker, tenant=parent.tenant), approver)
        user = await authenticate(request)
        if not token:
            return Caller(user)
        # The token is not checked here. It only divides what the key's owner may do anyway among its users.
        return Caller(replace(user, id=user.id + DELEGATED + fingerprint(_claim(token, "sub"))))

    async def _gate(self, request: Request, parent: ParentHub) -> Gate:
        """Each endpoint has a gate, since a token is good for only the one that it names."""
        name = request.path_params.get("a2a_path", "").partition("/")[0]
        if name and name not in (await self._hub.agents(Asker("", parent.tenant, role=ADMIN))).by_name:
            name = ""
        if name not in self._gates:
            trust = Trust(hub=parent.url, tenants=parent.tenants)
            self._gates[name] = Gate(trust, self._hub.http, [self._url(name)])
        return self._gates[name]

    async def _agent_for(self, caller: Caller, name: str) -> Agent:
        if name:
            name = agent_named(await self._hub.agents(caller.asker), name).name
        return HubAgent(self._hub, name, caller.asker, caller.approver)

    async def _listing(self, request: Request, name: str) -> Listing:
        """With credentials, the card at the well-known path is the full one, since hubs route by that one."""
        card = public_card(name)
        security = {}
        if self._hub.config.auth.mode != "none":
            security["key"] = bearer("An API key of this hub.")
        if self._hub.config.upper_hub:
            security["hub"] = header_key(IDENTITY_HEADER, "A token that the upper hub signs for each call.")
        if "authorization" in request.headers or "key" not in security:
            with suppress(Unauthenticated):
                card = await self._card(await authenticate(request), name)
        return Listing(card, self._url(name), security)

    async def _card(self, user: Asker, name: str) -> Card:
        roster = await self._hub.agents(user)
        return agent_card(agent_named(roster, name)) if name else fleet_card(roster)

    def _url(self, name: str) -> str:
        return f"{self._hub.public_url}{PREFIX}/{quote(name)}".rstrip("/")


async def _sends_a_message(request: Request) -> bool:
    if request.scope["path"].endswith(("/message:send", "/message:stream")):
        return True
    length = request.headers.get("content-length", "")
    if not (length.isdecimal() and 0 < int(length) <= MAX_BODY_BYTES):
        return False
    body = parse_body((await request.body()).removeprefix(BOM_UTF8))
    return isinstance(body, dict) and body.get("method") in _SENDING


def _claim(token: str, name: str) -> str:
    """Read what a token says, before anyone has checked it."""
    with suppress(Unauthenticated, KeyError):
        return str(unverified(token)[1][name])
    raise Unauthenticated(f"The {IDENTITY_HEADER} header is not a JWT with the claim {name}.")
