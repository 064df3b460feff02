"""Wire-level clients for the other front doors. Each starts a new conversation and streams the reply."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

import aiohttp

from rig.chat import STREAM, Turn, post, timed_turn
from rig.wire import Json

MCP_HEADERS = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": "2025-11-25"}


@dataclass(frozen=True)
class Door:
    path: str
    headers: dict[str, str]
    request: Callable[[str], Json]
    read: Callable[[Json], tuple[str, bool]]
    """An event's text, and whether it ends the turn well."""

    async def ask(self, http: aiohttp.ClientSession, message: str) -> Turn:
        ended, data = False, {}
        async with timed_turn() as turn:
            async for _, data in post(http, self.path, self.request(message), self.headers):
                text, ends = self.read(data)
                turn.hear(text)
                ended |= ends
            if not ended:
                raise ValueError(f"stream ended on {data}")
        turn.reply = "".join(delta for _, delta in turn.deltas)
        return turn


def _rpc(method: str, **params: object) -> Json:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _openai_request(text: str) -> Json:
    return {"model": "trunkline", "stream": True, "messages": [{"role": "user", "content": text}]}


def _openai_read(chunk: Json) -> tuple[str, bool]:
    choice = chunk["choices"][0]
    return choice["delta"].get("content") or "", choice.get("finish_reason") == "stop"


def _a2a_request(text: str) -> Json:
    message = {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": [{"text": text}]}
    return _rpc("SendStreamingMessage", message=message)


def _a2a_read(event: Json) -> tuple[str, bool]:
    match event["result"]:
        case {"artifactUpdate": {"artifact": {"parts": parts}}}:
            return "".join(part.get("text", "") for part in parts), False
        case {"statusUpdate": {"status": {"state": "TASK_STATE_COMPLETED"}}}:
            return "", True
    return "", False


def _mcp_request(text: str) -> Json:
    return _rpc("tools/call", name="trunkline", arguments={"message": text})


def _mcp_read(event: Json) -> tuple[str, bool]:
    if result := event.get("result"):
        return result["content"][0]["text"], not result.get("isError")
    return "", False


def _agui_request(text: str) -> Json:
    messages = [{"id": uuid4().hex, "role": "user", "content": text}]
    return {"threadId": uuid4().hex, "runId": uuid4().hex, "messages": messages}


def _agui_read(event: Json) -> tuple[str, bool]:
    return event["delta"] if event["type"] == "TEXT_MESSAGE_CONTENT" else "", event["type"] == "RUN_FINISHED"


OPENAI = Door("/v1/chat/completions", STREAM, _openai_request, _openai_read)
A2A = Door("/a2a", STREAM | {"A2A-Version": "1.0"}, _a2a_request, _a2a_read)
MCP = Door("/mcp", MCP_HEADERS, _mcp_request, _mcp_read)
AGUI = Door("/agui", STREAM, _agui_request, _agui_read)
