"""MCP over standard input and output, passed on to a running hub's /mcp."""

import asyncio
import sys
from typing import Any

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.net.headers import is_header_value
from trunkline.net.http import Access, Http, origin_of

MAX_REPLY_BYTES = 64 * 2**20
_VERSION = "MCP-Protocol-Version"
_SESSION = "Mcp-Session-Id"


async def relay_stdio(url: str, key: str | None) -> None:
    async with Http() as http:
        await _Relay(http, url, key).run()


class _Relay:
    def __init__(self, http: Http, url: str, key: str | None) -> None:
        self._http = http
        self._url = url.rstrip("/").removesuffix("/mcp") + "/mcp"
        self._access = Access(origin_of(url), trusted=True, idle_timeout=120)
        self._key = {"Authorization": f"Bearer {key}"} if key else {}
        self._headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}

    async def run(self) -> None:
        """Relay until the client closes standard input."""
        calls: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while line := await asyncio.to_thread(sys.stdin.buffer.readline):
                try:
                    message = orjson.loads(line)
                except orjson.JSONDecodeError as error:
                    _fail(None, -32700, f"That line is not valid JSON: {error}.")
                    continue
                calls = {name: task for name, task in calls.items() if not task.done()}
                match message:
                    case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                        if task := calls.get(repr(request_id)):
                            task.cancel()
                    case {"method": _, "id": request_id}:
                        calls[repr(request_id)] = group.create_task(self._call(message))
                    case _:
                        group.create_task(self._post(message))
            for task in calls.values():
                task.cancel()

    async def _call(self, request: Json) -> None:
        if problem := await self._post(request):
            _fail(request["id"], -32603, f"The hub at {self._url} failed: {problem}.")

    async def _post(self, message: Any) -> str | None:
        """Pass on all that comes back. Returns what went wrong, if no response did."""
        headers = self._headers | _routing(message)
        body = orjson.dumps(message)
        try:
            async with self._http.request(
                "POST", self._url, self._access, body=body, headers=headers, private_headers=self._key
            ) as response:
                if session := response.headers.get(_SESSION):
                    self._headers[_SESSION] = session
                if not response.is_event_stream:
                    answered = self._pass_on(await response.read(MAX_REPLY_BYTES), message)
                    return None if answered else f"it answered HTTP {response.status}"
                async for batch in response.events(MAX_REPLY_BYTES):
                    if any(self._pass_on(data, message) for _, data in batch):
                        return None
        except Failed as error:
            return str(error)
        return "it ended its reply early, so the outcome is unknown"

    def _pass_on(self, data: bytes, asked: Any) -> bool:
        """Write a message out, and say whether it was the response."""
        try:
            message = orjson.loads(data)
        except orjson.JSONDecodeError:
            return False
        match message:
            case {"result": {"protocolVersion": str(version)}}:
                self._headers[_VERSION] = version
            case {"jsonrpc": _, "error": _} if isinstance(asked, dict):
                message["id"] = asked.get("id")  # a refused key is refused before the request is read
            case {"jsonrpc": _}:
                pass
            case _:
                return False
        _write(message)
        return "method" not in message


def _routing(message: Any) -> dict[str, str]:
    """The 2026 protocol repeats a request's version, method and name in headers."""
    match message:
        case {"method": method, "params": {"_meta": {"io.modelcontextprotocol/protocolVersion": version}}}:
            named = {_VERSION: version, "Mcp-Method": method, "Mcp-Name": message["params"].get("name")}
            texts = {name: value for name, value in named.items() if isinstance(value, str)}
            return {name: text for name, text in texts.items() if is_header_value(text)}
    return {}


def _fail(request_id: Any, code: int, text: str) -> None:
    _write({"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": text}})


def _write(message: Json) -> None:
    sys.stdout.buffer.write(orjson.dumps(message) + b"\n")
    sys.stdout.buffer.flush()
