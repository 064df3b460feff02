"""The Bot Connector's REST API."""

import asyncio
from collections.abc import Awaitable, Callable

from aiohttp import web

from . import rules
from .login import Login
from .rules import Refused, bad_request
from .state import DIRECTORY_ID, Chat, Json, Message, Stream, User

PATH = "/emea"
Handler = Callable[[web.Request], Awaitable[web.Response]]


class Connector:
    def __init__(self, login: Login) -> None:
        self.chats: dict[str, Chat] = {}
        self.images: dict[str, bytes] = {}
        self.refusals: list[Refused] = []
        """Every refusal so far. A bot that keeps to the rules earns none."""
        self.faults: list[Refused] = []
        """What the next writes are answered with."""
        self.has_targeted_messages = True
        self.changed: dict[str, asyncio.Event] = {}
        """By a chat's id, an event to set when the bot has written there."""
        self._login = login
        chat = f"{PATH}/v3/conversations/{{chat}}"
        self.routes = [
            web.route(method, path, self._guarded(handler))
            for method, path, handler in [
                ("POST", f"{PATH}/v3/conversations", self._open_chat),
                ("GET", f"{chat}/members/{{member}}", self._member),
                ("GET", f"{chat}/pagedMembers", self._members),
                ("POST", f"{chat}/activities", self._post),
                ("PUT", f"{chat}/activities/{{message}}", self._replace),
                ("DELETE", f"{chat}/activities/{{message}}", self._delete),
                ("GET", f"{PATH}/v3/attachments/{{image}}/views/original", self._image),
            ]
        ]

    def _guarded(self, handler: Handler) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            try:
                if not self._login.is_bot(request):
                    raise Refused(401, "BotNotRegistered", "Authorization has been denied for this request.")
                return await handler(request)
            except Refused as refused:
                self.refusals.append(refused)
                return web.json_response(refused.body, status=refused.status, headers=refused.headers)

        return handle

    async def _open_chat(self, request: web.Request) -> web.Response:
        body = await request.json()
        if body.get("channelData", {}).get("tenant", {}).get("id") != DIRECTORY_ID:
            raise bad_request("Incorrect conversation creation parameters")
        wanted = body["members"][0]["id"]
        for chat in self.chats.values():
            user = chat.members[0]
            if chat.kind == "personal" and user.has_app and wanted in (user.id, user.object_id):
                return web.json_response({"id": chat.id}, status=201)
        raise Refused(403, "ForbiddenOperationException", "Bot is not installed in user's personal scope")

    async def _member(self, request: web.Request) -> web.Response:
        return web.json_response(_member_of(self._chat(request), request.match_info["member"]).profile)

    async def _members(self, request: web.Request) -> web.Response:
        members = self._chat(request).members
        start = int(request.query.get("continuationToken", 0))
        end = start + min(max(int(request.query.get("pageSize", 200)), 50), 500)
        more = {"continuationToken": str(end)} if end < len(members) else {}
        return web.json_response({"members": [user.profile for user in members[start:end]]} | more)

    async def _post(self, request: web.Request) -> web.Response:
        chat, activity = await self._written(request)
        thread = request.match_info["chat"].partition(";messageid=")[2]
        if info := next(
            (each for each in activity.get("entities", []) if each["type"] == "streaminfo"), None
        ):
            return self._stream(chat, activity, info)
        only_for = None
        if request.query.get("isTargetedActivity") == "true":
            if chat.kind == "personal" or not self.has_targeted_messages:
                raise bad_request("Targeted messages are not supported in this conversation")
            only_for = _member_of(chat, activity["recipient"]["id"])
        chat.messages.append(Message(chat, thread, activity, only_for))
        return web.json_response({"id": chat.messages[-1].id}, status=201)

    def _stream(self, chat: Chat, activity: Json, info: Json) -> web.Response:
        if stream_id := info.get("streamId"):
            message = _message_in(chat, stream_id)
            rules.extend_stream(message.stream, activity, info)
            message.activity = activity
            return web.Response(status=202)
        if chat.kind != "personal" or any(rules.is_open(each.stream) for each in chat.messages):
            raise rules.stream_not_allowed("Content stream is not allowed")
        if info.get("streamSequence") != 1:
            raise bad_request("A stream begins with streamSequence 1")
        message = Message(chat, "", activity, stream=Stream())
        rules.extend_stream(message.stream, activity, info)
        chat.messages.append(message)
        return web.json_response({"id": message.id}, status=201)

    async def _replace(self, request: web.Request) -> web.Response:
        chat, activity = await self._written(request)
        message = _message_in(chat, request.match_info["message"])
        if bool(message.only_for) != ("isTargetedActivity" in request.query):
            raise Refused(404, "ActivityNotFoundInConversation", "Conversation not found.")
        if activity.get("text") and activity.get("attachments"):
            raise bad_request("Activity resulted into multiple skype activities")
        if rules.is_open(message.stream):  # The docs do not say, so the stricter reading is taken.
            raise bad_request("A message cannot be updated while it is streamed")
        message.activity = activity
        return web.json_response({"id": message.id})

    async def _delete(self, request: web.Request) -> web.Response:
        chat = self._chat(request)
        chat.messages.remove(_message_in(chat, request.match_info["message"]))
        return web.Response()

    async def _image(self, request: web.Request) -> web.Response:
        return web.Response(body=self.images[request.match_info["image"]])

    async def _written(self, request: web.Request) -> tuple[Chat, Json]:
        chat = self._chat(request)
        activity = await request.json()
        if self.faults:
            raise self.faults.pop(0)
        rules.count_send(chat)
        rules.check_content(activity, chat)
        if changed := self.changed.get(chat.id):
            changed.set()
        return chat, activity

    def _chat(self, request: web.Request) -> Chat:
        if chat := self.chats.get(request.match_info["chat"].partition(";")[0]):
            return chat
        raise Refused(404, "ConversationNotFound", "Conversation not found.")


def _member_of(chat: Chat, member_id: str) -> User:
    for user in chat.members:
        if member_id in (user.id, user.object_id):
            return user
    raise Refused(404, "MemberNotFoundInConversation", "User not found in the conversation.")


def _message_in(chat: Chat, message_id: str) -> Message:
    for message in chat.messages:
        if message.id == message_id:
            return message
    raise Refused(404, "ActivityNotFoundInConversation", "Conversation not found.")
