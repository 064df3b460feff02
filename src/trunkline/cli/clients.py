"""Reaching a hub from the terminal: one that is running somewhere, or one of the command's own."""

from base64 import b64encode
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import orjson

from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import Failed, TrunklineError
from trunkline.core.event_json import from_json
from trunkline.core.events import Event, File, Replace, Started, Turn
from trunkline.core.locales import machine_timezone
from trunkline.net.http import Access, Http, Response, origin_of

if TYPE_CHECKING:
    from trunkline.hub.feedback import Rating
    from trunkline.hub.hub import Hub

MAX_REPLY_BYTES = 64 * 2**20

_SAMPLE_HEADER = "Trunkline-Sample-User"


class InProcessClient:
    def __init__(self, hub: "Hub") -> None:
        self._hub = hub

    async def mode_notice(self) -> str:
        return "" if self._hub.has_language_model else self._hub.mode

    def ask(self, message: str, thread_id: str | None, files: Sequence[File]) -> AsyncIterator[Event]:
        return self._hub.stream(message, thread_id=thread_id, files=files)

    async def stop(self, thread_id: str) -> None:
        await self._hub.turns.stop(LOCAL_USER, thread_id)

    async def rate(self, turn_id: str, rating: "Rating", comment: str, share: bool) -> None:
        await self._hub.feedback.rate(LOCAL_USER, turn_id, rating, comment, share=share)

    async def withdraw_rating(self, turn_id: str) -> None:
        await self._hub.feedback.withdraw(LOCAL_USER, turn_id)


class RemoteClient:
    def __init__(self, http: Http, url: str, key: str | None, sample_user: str | None = None) -> None:
        self._http = http
        self._url = url.rstrip("/")
        self._access = Access(origin_of(url), trusted=True, idle_timeout=120)
        self._key = {"Authorization": f"Bearer {key}"} if key else {}
        self._key |= {_SAMPLE_HEADER: sample_user} if sample_user else {}

    async def mode_notice(self) -> str:
        local = (await self.call("GET", "/health")).get("mode") == "local matching"
        return "No language model is in use: local matching picks the agents." if local else ""

    async def ask(self, message: str, thread_id: str | None, files: Sequence[File]) -> AsyncIterator[Event]:
        attached = [
            {"name": f.name, "media_type": f.media_type, "content": b64encode(f.content).decode()}
            for f in files
        ]
        body = {"message": message, "thread_id": thread_id, "files": attached, "timezone": machine_timezone()}
        turn_id = None
        try:
            async for event in self._events("POST", "/api/chat", body):
                turn_id = event.turn_id if isinstance(event, Started) else turn_id
                yield event
        except _ConnectionLost:
            if turn_id is None:
                raise
            async for event in self._events("GET", f"/api/turns/{turn_id}"):
                yield Replace("") if isinstance(event, Started) else event

    async def stop(self, thread_id: str) -> None:
        await self.call("POST", f"/api/threads/{thread_id}/stop")

    async def rate(self, turn_id: str, rating: "Rating", comment: str, share: bool) -> None:
        await self.call(
            "PUT", _feedback_path(turn_id), {"rating": rating, "comment": comment, "share": share}
        )

    async def withdraw_rating(self, turn_id: str) -> None:
        await self.call("DELETE", _feedback_path(turn_id))

    async def call(self, method: str, path: str, body: Any = None) -> Any:
        async with self._request(method, path, body, "application/json") as response:
            return await self._json(response)

    async def _events(self, method: str, path: str, body: Any = None) -> AsyncIterator[Event]:
        async with self._request(method, path, body, "text/event-stream") as response:
            async for batch in response.events(MAX_REPLY_BYTES):
                for name, data in batch:
                    if name == b"error":
                        raise TrunklineError(orjson.loads(data)["error"])
                    event = from_json(name.decode(), orjson.loads(data))
                    yield event
                    if isinstance(event, Turn):
                        return
        raise _ConnectionLost(f"The hub at {self._url} ended its reply early.")

    @asynccontextmanager
    async def _request(self, method: str, path: str, body: Any, accept: str) -> AsyncIterator[Response]:
        headers = {"Accept": accept, "Content-Type": "application/json"}
        data = None if body is None else orjson.dumps(body)
        try:
            async with self._http.request(
                method, self._url + path, self._access, body=data, headers=headers, private_headers=self._key
            ) as response:
                if response.status >= 300:
                    keyless = response.status == 401 and _SAMPLE_HEADER not in self._key
                    hint = " Give a key with --key or TRUNKLINE_KEY." if keyless else ""
                    problem = (await self._json(response)).get("error", response.status)
                    raise TrunklineError(f"{problem}{hint}")
                yield response
        except Failed as error:
            if error.failure.kind != "unreachable":
                raise _ConnectionLost(f"The hub at {self._url} failed: {error}.") from None
            fix = "Start one with `trunkline serve` or `trunkline demo`, or name agents with --agent URL."
            raise _ConnectionLost(f"No hub answers at {self._url}. {fix}") from None

    async def _json(self, response: Response) -> Any:
        try:
            return orjson.loads(await response.read(MAX_REPLY_BYTES) or b"{}")
        except orjson.JSONDecodeError:
            problem = f"{self._url} answered HTTP {response.status}, and not as a hub does."
            raise TrunklineError(problem) from None


def _feedback_path(turn_id: str) -> str:
    return f"/api/turns/{quote(turn_id, safe='')}/feedback"


HubClient = InProcessClient | RemoteClient


class _ConnectionLost(TrunklineError):
    """The connection failed, though the turn may be going on."""
