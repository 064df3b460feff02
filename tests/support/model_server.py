"""An OpenAI-compatible model server on loopback. It has its own threads, so sync tests can use it too."""

import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


@dataclass
class Raw:
    """A reply exactly as given."""

    body: bytes
    status: int = 200
    content_type: str = "text/event-stream"
    headers: dict = field(default_factory=dict)


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def stream(*chunks, done=True):
    data = [*map(json.dumps, chunks), *(["[DONE]"] if done else [])]
    return Raw("".join(f"data: {item}\n\n" for item in data).encode())


def whole(body, status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Raw(json.dumps(body).encode(), status, "application/json", named)


def error(status, message="It went wrong.", **headers):
    return whole({"error": {"message": message}}, status, **headers)


class ModelServer(ThreadingHTTPServer):
    def __init__(self, script, responses=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.has_responses = responses
        self.pages = {}
        """JSON by path, for what a server tells of itself. Such requests are listed only in `other_paths`."""
        self.other_paths = []
        steps = None if callable(script) else iter(script)
        self.decide = script if steps is None else lambda _: next(steps)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/v1"
        self.settings = {"base_url": self.url, "name": "test-model", "api_key": "none"}
        self.requests, self.headers, self.paths = [], [], []
        self._ids = count(1)

    def reply_to(self, body):
        step = self.decide(body)
        if isinstance(step, Raw):
            return step
        if isinstance(step, str):
            chunks = [*(delta(content=word) for word in re.findall(r"\s*\S+|\s+", step)), delta("stop")]
        else:
            chunks = [*(self._call(index, *call) for index, call in enumerate(step)), delta("tool_calls")]
        return stream(*chunks, {"choices": [], "usage": {"prompt_tokens": 1100, "completion_tokens": 7}})

    def _call(self, index, name, arguments):
        function = {"name": name, "arguments": json.dumps(arguments)}
        return delta(tool_calls=[{"index": index, "id": f"call_{next(self._ids)}", "function": function}])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.other_paths.append(self.path)
        page = self.server.pages.get(self.path.partition("?")[0])
        self._send(error(404, "Not Found") if page is None else whole(page))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/api/") or ("/responses" in self.path and not self.server.has_responses):
            return self.do_GET()
        self.server.requests.append(body)
        self.server.headers.append({name.lower(): value for name, value in self.headers.items()})
        self.server.paths.append(self.path)
        return self._send(self.server.reply_to(body))

    def _send(self, reply):
        self.send_response(reply.status)
        usual = {"Content-Type": reply.content_type, "Content-Length": len(reply.body), "Connection": "close"}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_):
        pass


@contextmanager
def model_server(script, responses=False):
    """`script` is a function from a request's body to a step, or a list of steps.

    A step is text, a list of `(tool name, arguments)` calls, or a `Raw` reply.
    Unless `responses` is set, the server lacks the Responses API.
    """
    with ModelServer(script, responses) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
