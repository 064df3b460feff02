"""How each call is written on the wire. Replies are read alike in every dialect: see `replies`."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote

import orjson

from trunkline.a2a.client.interrupts import DataPart
from trunkline.core.events import File, Json
from trunkline.core.extensions import SIGNALS, decision_data
from trunkline.core.requests import Request

ProtocolBinding = Literal["JSONRPC", "HTTP+JSON", "plain"]
TaskVerb = Literal["get", "subscribe", "cancel"]

_METHODS = {
    "send": {"1.0": "SendMessage", "0.3": "message/send"},
    "stream": {"1.0": "SendStreamingMessage", "0.3": "message/stream"},
    "get": {"1.0": "GetTask", "0.3": "tasks/get"},
    "subscribe": {"1.0": "SubscribeToTask", "0.3": "tasks/resubscribe"},
    "cancel": {"1.0": "CancelTask", "0.3": "tasks/cancel"},
}


@dataclass(slots=True)
class OutboundCall:
    url: str
    body: bytes | None
    """A GET has no body."""
    streams: bool = False


@dataclass(frozen=True)
class Dialect:
    endpoint: str
    binding: ProtocolBinding
    version: str
    """The plain dialect has an empty version."""
    tenant: str | None = None
    guessed: bool = False
    """The card names neither a version nor a binding, so it may speak A2A or the plain dialect."""

    @property
    def name(self) -> str:
        return f"{self.version} {self.binding}".strip()

    def headers(self, call: OutboundCall, extensions: str) -> dict[str, str]:
        headers = {"Accept": "text/event-stream" if call.streams else "application/json"}
        if call.body is not None:
            headers["Content-Type"] = "application/json"
        if self.version:
            headers["A2A-Version"] = self.version
            if extensions:
                headers["A2A-Extensions" if self.version == "1.0" else "X-A2A-Extensions"] = extensions
        return headers

    def send(
        self, request: Request, *, stream: bool, wait: bool, signals: bool, reply: Sequence[DataPart] = ()
    ) -> OutboundCall:
        """`wait` asks for a reply only when the task has settled. `signals`: the agent reads `SIGNALS`.

        A `reply` to the task's interrupts goes in place of the request's words.
        """
        if self.binding == "plain":
            history = [{"role": earlier.role, "content": earlier.text} for earlier in request.history]
            body = orjson.dumps({"message": request.text, "history": history})
            return OutboundCall(self._url("/message:send"), body)
        params: Json = {"message": self._message(request, signals, reply)}
        if not stream:
            # Servers of 0.2 refuse a configuration that lacks the output modes.
            older = {"blocking": wait, "acceptedOutputModes": []}
            params["configuration"] = {"returnImmediately": not wait} if self.version == "1.0" else older
        verb = "stream" if stream else "send"
        if self.binding == "JSONRPC":
            return self._rpc(verb, params, request.message_id)
        return OutboundCall(self._url(f"/message:{verb}"), orjson.dumps(params), stream)

    def about_task(self, verb: TaskVerb, task_id: str) -> OutboundCall:
        if self.binding == "JSONRPC":
            return self._rpc(verb, {"id": task_id}, verb)
        path = f"/tasks/{quote(task_id, safe='')}" + ("" if verb == "get" else f":{verb}")
        return OutboundCall(self._url(path), b"{}" if verb == "cancel" else None, verb == "subscribe")

    def _rpc(self, verb: str, params: Json, call_id: str) -> OutboundCall:
        if self.tenant and self.version == "1.0":
            params["tenant"] = self.tenant
        body = {"jsonrpc": "2.0", "id": call_id, "method": _METHODS[verb][self.version], "params": params}
        return OutboundCall(self.endpoint, orjson.dumps(body), verb in ("stream", "subscribe"))

    def _url(self, path: str) -> str:
        base, mark, query = self.endpoint.partition("?")
        base = base.rstrip("/").removesuffix("/message:send")
        if self.version == "0.3":
            base += "/v1"
        elif self.tenant:
            base += f"/{quote(self.tenant, safe='')}"
        return f"{base}{path}{mark}{query}"

    @cached_property
    def _shape(self) -> Literal["1.0", "0.3", "0.3 REST"]:
        return "1.0" if self.version == "1.0" else "0.3" if self.binding == "JSONRPC" else "0.3 REST"

    def _message(self, request: Request, signals: bool, reply: Sequence[DataPart]) -> Json:
        signal_data: Json = {"route": list(request.route)} if request.route else {}
        if signals:
            place = {"timezone": request.asker.timezone, "locale": request.asker.locale}
            signal_data |= {name: value for name, value in place.items() if value}
        parts = [self._part("text", request.text)] if request.text or not request.files else []
        if request.history and signals:
            signal_data["history"] = [
                {"role": earlier.role, "text": earlier.text} for earlier in request.history
            ]
        elif request.history:
            lines = "\n".join(f"{earlier.role}: {earlier.text}" for earlier in request.history)
            parts.insert(0, self._part("text", f"The conversation so far:\n{lines}\n\nThe request:\n"))
        if reply:
            parts = list(map(self._data, reply))
        parts += map(self._file, request.files)
        if request.decision and not reply:
            parts.append(self._data(DataPart(decision_data(request.decision))))
        message: Json = {"messageId": request.message_id, "role": "ROLE_USER"}
        message["content" if self._shape == "0.3 REST" else "parts"] = parts
        if self._shape == "0.3":
            message |= {"kind": "message", "role": "user"}
        if request.context_id:
            message["contextId"] = request.context_id
        if request.task_id:
            message["taskId"] = request.task_id
        if signal_data:
            message["metadata"] = {SIGNALS: signal_data}
        return message

    def _part(self, kind: str, content: Any) -> Json:
        return {"kind": kind, kind: content} if self._shape == "0.3" else {kind: content}

    def _data(self, given: DataPart) -> Json:
        part = self._part("data", {"data": given.data} if self._shape == "0.3 REST" else given.data)
        return part | {"metadata": given.metadata} if given.metadata else part

    def _file(self, file: File) -> Json:
        content = b64encode(file.content).decode()
        if self._shape == "1.0":
            return {"raw": content, "filename": file.name, "mediaType": file.media_type}
        key = "bytes" if self._shape == "0.3" else "fileWithBytes"
        return self._part("file", {key: content, "name": file.name, "mimeType": file.media_type})
