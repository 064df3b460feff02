"""Slack's addresses, and what its users do."""

import asyncio
import mimetypes
import socket
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

import aiohttp
from aiohttp import web

from .blocks import Json, Refused, require
from .delivery import Delivery
from .web_api import WebApi
from .workspace import APP_TOKEN, BOT, BOT_TOKEN, TEAM, File, Message, Workspace

T = TypeVar("T")

RESPONSE_URL_USES = 5
CHANNEL_TYPES = {"channels": "channel", "groups": "group", "im": "im", "mpim": "mpim"}


class Slack(Workspace):
    """A workspace in which the app of this manifest is installed."""

    def __init__(self, manifest: Json, url: str, http: aiohttp.ClientSession) -> None:
        super().__init__()
        self.url = url
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.subscriptions = set(manifest["settings"]["event_subscriptions"]["bot_events"])
        self.delivery = Delivery(http)
        self.calls: Counter[str] = Counter()
        self.refusals: list[tuple[str, str]] = []
        self.disabled: dict[str, str] = {}
        """The methods that this workspace refuses, each with its error."""
        self.withheld: dict[str, asyncio.Event] = {}
        """The methods that take effect at once, but are answered only when their event is set."""
        self.sent: list[Json] = []
        self._api = WebApi(self, self.scopes, url)
        self._limits: dict[str, int] = {}
        self._limited_until: dict[str, float] = {}
        self._clicked: dict[str, Message] = {}
        self._changed = asyncio.Condition()

    def rate_limit(self, method: str, seconds: int) -> None:
        """Answer the method's next call with a 429, and likewise any that comes before it is due."""
        self._limits[method] = seconds

    async def until(self, find: Callable[[], T], seconds: float = 60) -> T:
        try:
            async with asyncio.timeout(seconds), self._changed:
                return await self._changed.wait_for(find)
        except TimeoutError:
            texts = [message.text[:300] for message in list(self.messages.values())[-10:]]
            raise TimeoutError(f"Slack has {texts}, and refused {self.refusals}") from None

    async def say(self, user: str, text: str, channel: str | None = None, **fields: object) -> str:
        """Write a message, by default to the app directly. Return its `ts`."""
        channel = channel or self.direct(user)
        kind, ts = self.channels[channel].kind, self.next_ts()
        team = self.users[user]["team_id"]
        event = {
            "user": user,
            "team": team,
            "text": text,
            "channel": channel,
            "ts": ts,
            "event_ts": ts,
        } | fields
        if "thread_ts" in fields:
            self.threads.add(fields["thread_ts"])
        events = []
        if f"message.{kind}" in self.subscriptions:
            subtype = {"subtype": "file_share"} if "files" in fields else {}
            events.append({"type": "message", "channel_type": CHANNEL_TYPES[kind]} | subtype | event)
        if f"<@{BOT}>" in text and kind != "im" and "app_mention" in self.subscriptions:
            events.append({"type": "app_mention"} | event)
        await asyncio.gather(*map(self.send_event, events))
        return ts

    async def send_event(self, event: Json) -> None:
        channel = self.channels.get(event.get("channel"))
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "event_id": self.next_id("Ev"),
            "event_time": int(time.time()),
            "event": event,
            "authorizations": [{"team_id": TEAM, "user_id": BOT, "is_bot": True}],
            "is_ext_shared_channel": bool(channel and channel.facts.get("is_ext_shared")),
        }
        self.sent.append(payload)
        await self.delivery.send(payload)

    def attach(self, name: str, content: bytes) -> Json:
        """Store a user's file, and return its entry for a message's `files`."""
        file = File(self.next_id("F"), name, len(content), content, is_shared=True)
        self.files[file.id] = file
        return self._api.describe(file) | {"mimetype": mimetypes.guess_type(name)[0], "mode": "hosted"}

    async def click(self, user: str, message: Message, label: str, typed: str | None = None) -> None:
        await self._act(user, message, message.buttons[label], typed)

    async def rate(self, user: str, message: Message, side: str) -> None:
        """Press the `positive` or the `negative` of its feedback buttons."""
        [thumbs] = [block["elements"][0] for block in message.blocks if block["type"] == "context_actions"]
        action = {"type": "feedback_buttons", "action_id": thumbs["action_id"]} | thumbs[f"{side}_button"]
        await self._act(user, message, action, None)

    async def _act(self, user: str, message: Message, action: Json, typed: str | None) -> None:
        self._clicked[token := self.next_id("R")] = message
        thread = {"thread_ts": message.thread_ts} if message.thread_ts else {}
        place = {"message_ts": message.ts, "channel_id": message.channel} | thread
        payload = {
            "type": "block_actions",
            "team": {"id": TEAM},
            "user": {"id": user, "team_id": self.users[user]["team_id"]},
            "channel": {"id": message.channel},
            "container": {"type": "message", "is_ephemeral": bool(message.only_for)} | place,
            "trigger_id": token,
            "response_url": f"{self.url}/actions/{token}",
            "actions": [action | {"action_ts": self.next_ts()}],
        }
        entry = {"type": "plain_text_input", "value": typed}
        boxes = [block["element"] for block in message.blocks if block["type"] == "input"]
        payload["state"] = {"values": {self.next_id("b"): {box["action_id"]: entry} for box in boxes}}
        if not message.only_for:
            payload["message"] = {
                "ts": message.ts,
                "text": message.fallback,
                "blocks": message.blocks,
            } | thread
        self.sent.append(payload)
        await self.delivery.send(payload)

    def application(self) -> web.Application:
        app = web.Application(client_max_size=2**27)
        app.router.add_route("*", "/api/{method}", self._call)
        app.router.add_get("/link", self.delivery.serve_socket)
        app.router.add_post("/actions/{token}", self._respond)
        app.router.add_post("/upload/v1/{id}", self._upload)
        app.router.add_get("/files-pri/{id}", self._download)
        return app

    async def _call(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        self.calls[method] += 1
        if method in self._limits:
            self._limited_until[method] = time.monotonic() + self._limits.pop(method)
        if (wait := self._limited_until.get(method, 0) - time.monotonic()) > 0:
            self.refusals.append((method, "ratelimited"))
            headers = {"Retry-After": str(int(wait) + 1)}
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers=headers)
        is_json = request.content_type == "application/json"
        args = dict(request.query) | (await request.json() if is_json else dict(await request.post()))
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        answer = await self._outcome(method, lambda: self._run(method, token, args))
        if method in self.withheld:
            await self.withheld[method].wait()
        return web.json_response(answer, headers={"X-OAuth-Scopes": ",".join(sorted(self.scopes))})

    async def _outcome(self, name: str, run: Callable[[], Json]) -> Json:
        try:
            answer = {"ok": True} | run()
        except Refused as error:
            self.refusals.append((name, str(error)))
            answer = {"ok": False, "error": str(error)}
        async with self._changed:
            self._changed.notify_all()
        return answer

    def _run(self, method: str, token: str, args: Json) -> Json:
        require(token, "not_authed")
        require(token in (BOT_TOKEN, APP_TOKEN), "invalid_auth")
        require(method not in self.disabled, self.disabled.get(method))
        require((token == APP_TOKEN) == (method == "apps.connections.open"), "not_allowed_token_type")
        if token == APP_TOKEN:
            return {"url": f"ws{self.url.removeprefix('http')}/link?ticket={self.delivery.new_ticket()}"}
        require(method in self._api.methods, "unknown_method")
        scope, run = self._api.methods[method]
        require(scope is None or scope in self.scopes, "missing_scope")
        return run(args)

    async def _respond(self, request: web.Request) -> web.Response:
        token, args = request.match_info["token"], await request.json()

        def run() -> Json:
            self.calls[token] += 1
            require(token in self._clicked and self.calls[token] <= RESPONSE_URL_USES, "used_url")
            if args.get("delete_original"):
                self._clicked[token].is_deleted = True
                return {}
            require(args.get("replace_original"), "unsupported_by_the_stand_in")
            return self._api.write(self._clicked[token], args)

        answer = await self._outcome("response_url", run)
        return web.json_response(answer, status=200 if answer["ok"] else 404)

    async def _upload(self, request: web.Request) -> web.Response:
        file, content = self.files[request.match_info["id"]], await request.read()
        if len(content) != file.length:
            raise web.HTTPBadRequest
        file.content = content
        return web.Response(text=f"OK - {len(content)}")

    async def _download(self, request: web.Request) -> web.Response:
        """Without a token that may read files, Slack answers with its sign-in page and a 200."""
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "files:read" not in self.scopes:
            return web.Response(text="<!DOCTYPE html><title>Slack</title>", content_type="text/html")
        return web.Response(body=self.files[request.match_info["id"]].content)


@asynccontextmanager
async def serve_slack(manifest: Json) -> AsyncIterator[Slack]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(keepalive_timeout=2)) as http:
            slack = Slack(manifest, f"http://127.0.0.1:{listener.getsockname()[1]}", http)
            runner = web.AppRunner(slack.application(), access_log=None, shutdown_timeout=0.1)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                yield slack
            finally:
                await runner.cleanup()
