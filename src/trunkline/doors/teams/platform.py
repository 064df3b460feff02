"""Teams as a messaging platform: what comes in at `/teams/messages`, and what goes out."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from microsoft_teams.api.activities.invoke.adaptive_card.action import AdaptiveCardInvokeActivity
from microsoft_teams.api.activities.invoke.file_consent import FileConsentInvokeActivity
from microsoft_teams.api.activities.invoke.message.submit_action import MessageSubmitActionInvokeActivity
from microsoft_teams.api.activities.message.message import MessageActivity
from microsoft_teams.api.models.account import TeamsChannelAccount
from microsoft_teams.api.models.adaptive_card.adaptive_card_action_response import (
    AdaptiveCardActionMessageResponse,
)
from starlette.requests import Request
from starlette.responses import Response

from trunkline.config.settings import parsed
from trunkline.core.errors import Forbidden, Unauthenticated
from trunkline.core.events import File, Json
from trunkline.core.translation import _, speaking
from trunkline.doors.common.errors import json_response
from trunkline.doors.messaging.events import Attachment, Place, PlatformUser, Profile
from trunkline.doors.messaging.platform import Platform, Receive
from trunkline.doors.messaging.replies import Draft, Reply
from trunkline.doors.teams import incoming, messages
from trunkline.doors.teams.cloud import CHANNEL_ID, Cloud
from trunkline.doors.teams.connector import BOT_PREFIX, Connector, Conversation, Refusal
from trunkline.doors.teams.files import Files
from trunkline.doors.teams.places import THREAD_MARK, conversation_at, conversation_of, member_id, message_ref
from trunkline.doors.teams.streams import Streams
from trunkline.hub.hub import Hub
from trunkline.hub.outbox import Undeliverable
from trunkline.net.bodies import parse_json, read_body

log = logging.getLogger(__name__)

MAX_ACTIVITY_BYTES = 2**20


class TeamsPlatform(Platform):
    name = "teams"
    title = "Microsoft Teams"
    max_characters = messages.MAX_CHARACTERS
    draft_seconds = 1.5
    part_seconds = 0.5  # Teams takes 60 messages in 30 seconds.

    def __init__(self, hub: Hub, receive: Receive) -> None:
        super().__init__(hub, receive)
        assert hub.config.doors.teams is not None
        self._settings = hub.config.doors.teams
        self.tenant = self._settings.tenant
        # Only the public cloud is known to have targeted messages. Another might show one to everyone.
        self.is_private_in_groups = self._settings.targeted_messages and self._settings.cloud == "public"
        self.router.add_route("/teams/messages", self._on_request, methods=["POST"], include_in_schema=False)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        self._cloud = Cloud(self._settings, self.hub.http)
        self._connector = Connector(self.hub.http, self._cloud.credential, self._settings.client_id)
        self._streams = Streams(self._connector)
        self._files = Files(self.hub, self._connector)
        yield

    async def profile(self, user: PlatformUser, place: Place) -> Profile:
        if user.workspace != self._settings.directory_id:
            return Profile("", is_member=False)
        member = await self._connector.member(conversation_at(place), member_id(user, place))
        if not self._is_full_member(member) or (member.aad_object_id or "").lower() != user.id:
            return Profile(member.name or "", is_member=False)
        return Profile(member.name or "", True, member.email, user.workspace, user.id)

    async def find_user(
        self, email: str | None, directory_id: str | None, object_id: str | None
    ) -> PlatformUser | None:
        """Teams finds nobody by e-mail, nor anyone for whom the app is not installed."""
        if directory_id == self._settings.directory_id and object_id:
            user = PlatformUser(directory_id, object_id)
            with suppress(Undeliverable):
                profile = await self.profile(user, await self.direct_place(user, None))
                return user if profile.is_member else None
        return None

    async def has_outsiders(self, place: Place) -> bool:
        """A group whose members Teams will not list counts as having some."""
        if place.details["is_shared"]:
            return True
        with suppress(Refusal):
            async for member in self._connector.members(
                Conversation(place.details["service_url"], place.channel)
            ):
                if not (member.id.startswith(BOT_PREFIX) or self._is_full_member(member)):
                    return True
            return False
        return True

    async def direct_place(self, user: PlatformUser, seen_in: Place | None) -> Place:
        if seen_in and seen_in.is_direct and user.id in seen_in.details["members"]:
            return Place(seen_in.channel, is_direct=True, details=seen_in.details)
        service_url = seen_in.details["service_url"] if seen_in else self._cloud.service_url
        if service_url is None:
            raise Undeliverable("this cloud has no address for someone who has not written to the bot")
        member = member_id(user, seen_in)
        chat = await self._connector.open_chat(service_url, self._settings.directory_id, member)
        return Place(
            chat.id, is_direct=True, details={"service_url": service_url, "members": {user.id: member}}
        )

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        return await self._files.download(attachment, max_bytes)

    async def post(self, place: Place, reply: Reply) -> Json | None:
        if place.only_for and not place.is_direct:
            if self.is_private_in_groups:
                with suppress(Refusal):
                    return await self._post(place, reply, member_id(place.only_for, place))
            place = await self.direct_place(place.only_for, place)
        return await self._post(place, reply)

    async def update(self, place: Place, message: Json, reply: Reply) -> None:
        if "stream" in message:
            await self._streams.finish(message, reply)
            return
        activity = messages.message(reply, message["targeted"])
        await self._connector.replace(conversation_of(message), message["id"], activity, message["targeted"])

    async def upload(self, place: Place, file: File, link: str) -> None:
        if not (place.is_direct and file.content):
            raise Undeliverable("Teams takes a file only in a personal chat, and no empty one")
        await self._files.offer(conversation_at(place), file, link)

    def id_for_thumbs(self, message: Json) -> str | None:
        channel = message["conversation"].partition(THREAD_MARK)[0]
        return f"{channel}/{message['id']}"

    async def show_draft(self, place: Place, message: Json | None, draft: Draft) -> Json | None:
        """Teams streams only in a personal chat. Elsewhere, one message is changed again and again."""
        if message is None:
            stream = await self._streams.begin(conversation_at(place), draft) if place.is_direct else None
            return stream or await self.post(place, messages.draft_reply(draft))
        if "stream" in message:
            return await self._streams.extend(message, draft)
        await self.update(place, message, messages.draft_reply(draft))
        return message

    async def _post(self, place: Place, reply: Reply, only_for: str | None = None) -> Json | None:
        conversation = conversation_at(place)
        is_targeted = only_for is not None
        message_id = await self._connector.post(conversation, messages.message(reply, is_targeted), only_for)
        return message_ref(conversation, message_id, is_targeted) if message_id else None

    def _is_full_member(self, member: TeamsChannelAccount) -> bool:
        """An event from a shared channel names the host's directory, so only this shows an outsider's own."""
        return (
            (member.tenant_id or "").lower() == self._settings.directory_id
            and (member.user_role or "").lower() not in ("guest", "anonymous")
            and "#ext#" not in (member.user_principal_name or "").lower()
        )

    async def _on_request(self, request: Request) -> Response:
        try:
            service_url = await self._cloud.signed_service_url(request.headers.get("authorization", ""))
        except Unauthenticated as error:
            log.warning("A request to /teams/messages was refused: %s", error)
            raise
        body = parse_json(await read_body(request, MAX_ACTIVITY_BYTES))
        if not isinstance(body, dict) or str(body.get("serviceUrl")).rstrip("/") != service_url:
            raise Unauthenticated("The activity's serviceUrl is not the one that its token vouches for.")
        if body.get("channelId") != CHANNEL_ID:  # In the bot's other channels, a sender picks their own id.
            raise Forbidden("This bot answers only in Microsoft Teams.")
        with speaking(str(body.get("locale", ""))):
            return await self._on_activity(body, service_url)

    async def _on_activity(self, body: Json, service_url: str) -> Response:
        match body.get("type"), body.get("name"):
            case "message", _:
                if message := incoming.incoming_message(parsed(MessageActivity, body), service_url):
                    await self.receive(message)
            case "invoke", "adaptiveCard/action":
                await self.receive(incoming.click(parsed(AdaptiveCardInvokeActivity, body), service_url))
                return json_response(AdaptiveCardActionMessageResponse(value=_("Sent.")).model_dump())
            case "invoke", "message/submitAction":
                await self.receive(
                    incoming.thumb(parsed(MessageSubmitActionInvokeActivity, body), service_url)
                )
            case "invoke", "fileConsent/invoke":
                activity = parsed(FileConsentInvokeActivity, body)
                await self._files.answer_consent(
                    Conversation(service_url, activity.conversation.id), activity
                )
            case "invoke", _:
                return Response(status_code=501)
        return Response()
