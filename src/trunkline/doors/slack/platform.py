"""Slack as a messaging platform."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from trunkline.core.errors import TrunklineError
from trunkline.core.events import File, Json
from trunkline.doors.messaging.events import Attachment, Place, PlatformUser, Profile
from trunkline.doors.messaging.platform import Platform, Receive
from trunkline.doors.messaging.replies import Draft, Reply
from trunkline.doors.slack.api import SlackApi, SlackRefusal
from trunkline.doors.slack.directory import Directory
from trunkline.doors.slack.drafts import Drafts
from trunkline.doors.slack.escaping import unlinked
from trunkline.doors.slack.events_api import add_events_route
from trunkline.doors.slack.messages import reply_message, unformatted_message
from trunkline.doors.slack.payloads import PayloadReader
from trunkline.doors.slack.posting import Poster
from trunkline.doors.slack.readers import Readers
from trunkline.doors.slack.socket_mode import SocketMode
from trunkline.doors.slack.transfers import Transfers
from trunkline.hub.hub import Hub
from trunkline.hub.outbox import Undeliverable

log = logging.getLogger(__name__)

T = TypeVar("T")

_BAD_BLOCKS = ("invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long")


class SlackPlatform(Platform):
    name = "slack"
    title = "Slack"
    # Slack asks for messages of under 4,000 characters, and refuses an edit with more.
    max_characters = 3800

    def __init__(self, hub: Hub, receive: Receive) -> None:
        super().__init__(hub, receive)
        assert hub.config.doors.slack
        self._settings = hub.config.doors.slack
        self.tenant = self._settings.tenant
        self._api = SlackApi(self._settings)
        self._directory = Directory(self._api)
        self._payloads = PayloadReader(self._api, self._directory)
        self._readers = Readers(self._api)
        self._poster = Poster(self._api)
        self._drafts = Drafts(self._api, self._poster)
        if secret := self._settings.signing_secret:
            add_events_route(self.router, secret.get_secret_value(), self._accept)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._transfers = Transfers(self._api, self.hub.http, self._settings)
        async with self._api.running():
            connecting = asyncio.create_task(self._connect())
            try:
                yield
            finally:
                connecting.cancel()
                await asyncio.wait([connecting])

    async def profile(self, user: PlatformUser, place: Place) -> Profile:
        return await self._directory.profile(user)

    async def find_user(
        self, email: str | None, directory_id: str | None, object_id: str | None
    ) -> PlatformUser | None:
        return await self._directory.member_with(email) if email else None

    async def has_outsiders(self, place: Place) -> bool:
        return await self._readers.has_outsiders(place.channel)

    async def direct_place(self, user: PlatformUser, seen_in: Place | None) -> Place:
        return await self._poster.direct_place(user.id)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await self._transfers.download(attachment, max_bytes)

    async def post(self, place: Place, reply: Reply) -> Json | None:
        return await _send(partial(self._poster.post, place), place, reply)

    async def update(self, place: Place, message: Json, reply: Reply) -> None:
        if response_url := message.get("response_url"):
            await self._transfers.replace_clicked(response_url, reply_message(reply, place.thread))
            return
        if "ts" not in message:
            raise Undeliverable("An ephemeral message cannot be changed")
        if message.get("is_streaming"):
            await self._drafts.end_stream(message)
        if message.get("is_draft"):
            await self._replace_draft(place, message, reply)
        else:
            await _send(partial(self._poster.edit, message), place, _without_new_links(reply))

    async def upload(self, place: Place, file: File, link: str) -> None:
        # A file cannot be ephemeral.
        if place.only_for and not place.is_direct:
            place = await self._poster.direct_place(place.only_for.id)
        await self._transfers.upload(place, file)

    async def show_draft(self, place: Place, message: Json | None, draft: Draft) -> Json | None:
        return await self._drafts.show(place, message, draft)

    async def find_draft(self, place: Place, key: str, since: float) -> Json | None:
        return await self._drafts.find(place, key, since)

    async def _connect(self) -> None:
        """The hub serves its other doors even while Slack is down, or refuses the token."""
        try:
            await self._api.installation()
        except TrunklineError as error:
            log.error("The Slack door does not work yet. %s. Run `trunkline doctor`.", error)
        if token := self._settings.app_token:
            await SocketMode(self._api, token.get_secret_value(), self._accept).run()

    async def _accept(self, payload: Json) -> None:
        if event := await self._payloads.read(payload):
            await self.receive(event)

    async def _replace_draft(self, place: Place, message: Json, reply: Reply) -> None:
        """Write the answer over its draft, or else delete the draft so that the answer is posted anew."""
        # Unfurling can be switched off only when a message is posted.
        if "://" not in str(reply_message(reply, place.thread)):
            with suppress(SlackRefusal):
                await _send(partial(self._poster.edit, message), place, reply)
                return
        await self._api.call("chat.delete", channel=message["channel"], ts=message["ts"])
        raise Undeliverable("The draft could not take the answer")


def _without_new_links(reply: Reply) -> Reply:
    """Slack could unfurl a link that an edit adds, such as one in an agent's reason for a refusal."""
    return replace(reply, notices=[replace(each, text=unlinked(each.text)) for each in reply.notices])


async def _send(deliver: Callable[[Json], Awaitable[T]], place: Place, reply: Reply) -> T:
    try:
        return await deliver(reply_message(reply, place.thread))
    except SlackRefusal as refusal:
        if refusal.code not in _BAD_BLOCKS:
            raise
        log.warning("%s. The message is sent without formatting.", refusal)
    return await deliver(unformatted_message(reply, place.thread))
