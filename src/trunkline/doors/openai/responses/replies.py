"""A turn as a response, whole or as events."""

from dataclasses import dataclass

from trunkline.core.errors import TrunklineError
from trunkline.core.events import Json, Turn
from trunkline.doors.openai.errors import error_body
from trunkline.doors.openai.replies import Reply
from trunkline.doors.openai.response_formats import NoJsonReply
from trunkline.doors.openai.responses.requests import ResponseRequest
from trunkline.net.streaming import frame

RESPONSE_PREFIX = "resp_"
MESSAGE_PREFIX = "msg_"

_STATUSES = {"completed": "completed", "failed": "failed", "stopped": "cancelled"}


@dataclass
class ResponseReply(Reply):
    """Its output is one message of one text. The ids of both are made from the turn's."""

    _asked: ResponseRequest
    _created: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._sequence_number = -1
        self._place = {"item_id": MESSAGE_PREFIX + self.turn_id, "output_index": 0, "content_index": 0}

    def in_progress(self) -> Json:
        asked = self._asked
        return {
            "id": RESPONSE_PREFIX + self.turn_id,
            "object": "response",
            "created_at": self._created,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            "model": asked.model,
            "instructions": asked.instructions,
            "previous_response_id": asked.previous_response_id,
            "max_output_tokens": asked.max_output_tokens,
            "metadata": asked.metadata or {},
            "text": {"format": (asked.text and asked.text.format) or {"type": "text"}},
            "store": asked.store is not False and bool(self.thread_id),
            "background": bool(asked.background),
            "tools": [],
            "tool_choice": "auto",
            "parallel_tool_calls": True,
        }

    def whole(self, turn: Turn) -> Json:
        response = self.in_progress() | {"status": _STATUSES[turn.outcome], "usage": _usage(turn)}
        if turn.outcome != "completed":
            causes = [notice.text for notice in turn.notices if notice.kind == "failure"]
            response["error"] = _error("\n\n".join(causes) or self._text.sent)
        elif self._text.finish_reason == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        status = "completed" if response["status"] == "completed" else "incomplete"
        response["output"] = [self._message(status, [_output_text(self._text.sent)])]
        return response | self._notices(turn)

    def failed(self, error: TrunklineError) -> Json:
        return self.in_progress() | {"status": "failed", "error": _error(str(error))}

    def whole_error(self, error: TrunklineError) -> Json:
        """The id lets a client go on, as when the error is an agent's question."""
        return {"error": error_body(error)["error"] | {"response_id": RESPONSE_PREFIX + self.turn_id}}

    def _first_chunks(self) -> bytes:
        response = self.in_progress()
        return (
            self._event("created", response=response)
            + self._event("in_progress", response=response)
            + self._event("output_item.added", output_index=0, item=self._message("in_progress", []))
            + self._event("content_part.added", **self._place, part=_output_text(""))
        )

    def _text_chunk(self, delta: str) -> bytes:
        return self._event("output_text.delta", **self._place, delta=delta, logprobs=[]) if delta else b""

    def _last_chunks(self, turn: Turn) -> bytes:
        response = self.whole(turn)
        (message,) = response["output"]
        (part,) = message["content"]
        return (
            self._event("output_text.done", **self._place, text=part["text"], logprobs=[])
            + self._event("content_part.done", **self._place, part=part)
            + self._event("output_item.done", output_index=0, item=message)
            + self._event("failed" if response["error"] else response["status"], response=response)
        )

    def _error_chunk(self, error: NoJsonReply) -> bytes:
        return self._event("failed", response=self.failed(error))

    def _event(self, name: str, **fields: object) -> bytes:
        self._sequence_number += 1
        kind = f"response.{name}"
        return frame({"type": kind, "sequence_number": self._sequence_number, **fields}, kind)

    def _message(self, status: str, content: list[Json]) -> Json:
        head = {"id": self._place["item_id"], "type": "message", "role": "assistant"}
        return head | {"status": status, "content": content}


def _output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _error(message: str) -> Json:
    return {"code": "server_error", "message": message}


def _usage(turn: Turn) -> Json:
    return {
        "input_tokens": turn.input_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": turn.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": turn.input_tokens + turn.output_tokens,
    }
