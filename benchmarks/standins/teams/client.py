"""What people do in Teams, as the activities that a bot then gets."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from html import escape
from typing import Self
from uuid import uuid4

import aiohttp
from aiohttp import web

from .connector import PATH, Connector
from .drive import Drive
from .login import OPENID_PATH, Login, service_token
from .state import (
    BOT,
    CLIENT_ID,
    CLIENT_SECRET,
    CONSENT_TYPE,
    DIRECTORY_ID,
    Chat,
    Json,
    Message,
    User,
    new_id,
)

ANSWER_SECONDS = 15
"""How long Teams waits for the bot's HTTP reply."""


class Teams:
    def __init__(self) -> None:
        self.login = Login()
        self.connector = Connector(self.login)
        self.drive = Drive()
        self.hub_url = ""

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[Self]:
        app = web.Application(client_max_size=2**26)
        app.add_routes([*self.login.routes, *self.connector.routes, *self.drive.routes])
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        connections = aiohttp.TCPConnector(force_close=True)  # so that none outlives a hub that is killed
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            self.service_url = f"{self.url}{PATH}/"
            self._token = service_token(self.service_url)
            timeout = aiohttp.ClientTimeout(total=ANSWER_SECONDS)
            async with aiohttp.ClientSession(connector=connections, timeout=timeout) as self._http:
                yield self
        finally:
            await runner.cleanup()

    @property
    def settings(self) -> Json:
        """The `doors.teams` of a hub that reaches nothing but this stand-in."""
        addresses = {
            "login_url": self.url,
            "openid_url": self.url + OPENID_PATH,
            "service_url": self.service_url,
        }
        ids = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "directory_id": DIRECTORY_ID}
        return ids | {"addresses": addresses}

    def add_user(self, name: str, **traits: object) -> User:
        user = User(name, **traits)
        self._add(Chat("personal", f"a:{user.object_id}", [user]))
        return user

    def add_chat(self, user: User) -> Chat:
        """Make a further personal chat, with rate limits of its own. A real user has only one."""
        return self._add(Chat("personal", f"a:{uuid4().hex}", [user]))

    def add_group(self, *members: User, kind: str = "channel", is_shared: bool = False) -> Chat:
        return self._add(Chat(kind, f"19:{uuid4().hex}@thread.tacv2", list(members), is_shared))

    def chat_with(self, user: User) -> Chat:
        return self.connector.chats[f"a:{user.object_id}"]

    def message(self, user: User, text: str, chat: Chat | None = None, thread: str = "") -> Json:
        """In a group, it mentions the bot. In a channel, it begins a thread unless one is named."""
        chat = chat or self.chat_with(user)
        message_id = new_id()
        activity = self._activity("message", user, chat, thread or message_id)
        html = escape(text).replace("\n", "<br>")
        if chat.kind != "personal":
            mention = f"<at>{BOT['name']}</at>"
            activity["entities"].append({"type": "mention", "mentioned": BOT, "text": mention})
            text = f"{mention} {text}"
            span = f'<span itemtype="http://schema.skype.com/Mention" itemid="0">{BOT["name"]}</span>'
            html = f"{span}&nbsp;{html}"
        copy = {"contentType": "text/html", "content": f"<p>{html}</p>"}
        return activity | {"id": message_id, "text": text, "textFormat": "plain", "attachments": [copy]}

    async def say(
        self, user: User, text: str, chat: Chat | None = None, thread: str = "", **fields: object
    ) -> str:
        """Return the message's id."""
        activity = self.message(user, text, chat, thread) | fields
        await self._deliver_well(activity)
        return activity["id"]

    async def click(self, user: User, message: Message, title: str, **inputs: str) -> Json:
        button = message.buttons[title]
        action = button | {"data": button["data"] | inputs}
        return await self._invoke(
            user, message, "adaptiveCard/action", {"action": action, "trigger": "manual"}
        )

    async def rate(self, user: User, message: Message, reaction: str, text: str) -> None:
        """Press `like` or `dislike`, and submit the form that Teams then shows."""
        if not message.has_thumbs:
            raise ValueError("That message has no feedback buttons.")
        given = {"reaction": reaction, "feedback": json.dumps({"feedbackText": text})}
        await self._invoke(
            user, message, "message/submitAction", {"actionName": "feedback", "actionValue": given}
        )

    async def accept_file(self, user: User, message: Message) -> None:
        card = message.attachment(CONSENT_TYPE)
        url = f"{self.url}/drive/{card['name']}"
        target = {"name": card["name"], "uploadUrl": url, "contentUrl": url, "uniqueId": str(uuid4())}
        context = card["content"]["acceptContext"]
        value = {"type": "fileUpload", "action": "accept", "context": context, "uploadInfo": target}
        await self._invoke(user, message, "fileConsent/invoke", value)

    def file(self, name: str, content: bytes) -> Json:
        self.drive.files[name] = content
        download = {"downloadUrl": f"{self.url}/drive/{name}"}
        return {
            "contentType": "application/vnd.microsoft.teams.file.download.info",
            "name": name,
            "content": download,
        }

    def pasted_image(self, content: bytes) -> Json:
        image_id = f"0-weu-{uuid4().hex}"
        self.connector.images[image_id] = content
        return {
            "contentType": "image/*",
            "contentUrl": f"{self.service_url}v3/attachments/{image_id}/views/original",
        }

    async def deliver(self, activity: Json, token: str | None = None) -> tuple[int, Json]:
        headers = {"Authorization": f"Bearer {self._token if token is None else token}"}
        async with self._http.post(
            f"{self.hub_url}/teams/messages", json=activity, headers=headers
        ) as response:
            return response.status, await response.json(content_type=None) or {}

    async def _deliver_well(self, activity: Json) -> Json:
        status, body = await self.deliver(activity)
        if status != 200:
            raise ValueError(f"HTTP {status} {body}")
        return body

    async def _invoke(self, user: User, message: Message, name: str, value: Json) -> Json:
        activity = self._activity("invoke", user, message.chat, message.thread)
        return await self._deliver_well(activity | {"name": name, "value": value, "replyToId": message.id})

    def _add(self, chat: Chat) -> Chat:
        self.connector.chats[chat.id] = chat
        return chat

    def _activity(self, kind: str, user: User, chat: Chat, thread: str) -> Json:
        """It names the chat's directory, which in a shared channel need not be the sender's."""
        directory_id = user.directory_id if chat.kind == "personal" else DIRECTORY_ID
        conversation = {"id": chat.id, "conversationType": chat.kind, "tenantId": directory_id}
        data: Json = {"tenant": {"id": directory_id}}
        if chat.kind == "channel":
            conversation["id"] += f";messageid={thread}"
            data["channel"] = {"id": chat.id, "type": "shared" if chat.is_shared else "standard"}
        return {
            "type": kind,
            "id": f"f:{uuid4()}",
            "channelId": "msteams",
            "serviceUrl": self.service_url,
            "from": user.account,
            "recipient": BOT,
            "conversation": conversation,
            "channelData": data,
            "entities": [{"type": "clientInfo", "locale": "en-GB", "timezone": "Europe/London"}],
        }
