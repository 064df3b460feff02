"""An agent somewhere else, in whichever dialect it speaks."""

import asyncio
from contextlib import suppress

from trunkline.a2a.client.cards import CardReport
from trunkline.a2a.client.exchange import Exchange
from trunkline.a2a.client.peer import A2aPeer, Identify
from trunkline.core.agents import Agent, Events
from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.requests import Request
from trunkline.net.http import Access, Http, SignInNeeded

CANCEL_SECONDS = 5


class RemoteAgent(Agent):
    """An agent that is called over HTTP. `pinned` forbids trying another dialect than the card's."""

    def __init__(
        self,
        report: CardReport,
        http: Http,
        access: Access,
        *,
        identify: Identify | None = None,
        pinned: bool = False,
    ) -> None:
        self.card = report.card
        self._peer = A2aPeer(report, http, access, identify, pinned)

    @property
    def dialect(self) -> str:
        """Return what last worked, such as "1.0 JSONRPC", or before any call what the card claims."""
        return self._peer.dialects[0].name

    @property
    def streamed(self) -> bool:
        """Return whether any reply has come as a stream."""
        return self._peer.streamed

    def ask(self, request: Request) -> Events:
        return Exchange(self._peer, request).events(send=True)

    def follow(self, request: Request) -> Events:
        """A task that waits for a sign-in yields its `SignIn`, and is watched until it goes on."""
        if not request.task_id:
            return super().follow(request)
        return Exchange(self._peer, request).events(send=False)

    async def cancel(self, request: Request) -> None:
        if request.task_id:
            with suppress(Failed, SignInNeeded, TimeoutError):
                async with asyncio.timeout(CANCEL_SECONDS):
                    await self._peer.about_task("cancel", request, request.task_id)

    async def erase_user(self, asker: Asker) -> bool:
        with suppress(SignInNeeded):  # It takes only the user's own credentials, which went with them.
            return await self._peer.erase_user(Request("", asker))
        return False
