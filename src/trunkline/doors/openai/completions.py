"""A turn as a chat completion."""

import time
from dataclasses import dataclass

from trunkline.core.events import Json, Turn
from trunkline.doors.openai.errors import error_body
from trunkline.doors.openai.replies import Reply
from trunkline.doors.openai.requests import Completion
from trunkline.doors.openai.response_formats import NoJsonReply
from trunkline.net.streaming import frame


@dataclass
class CompletionReply(Reply):
    _asked: Completion

    def __post_init__(self) -> None:
        super().__post_init__()
        self._head = {"id": f"chatcmpl-{self.turn_id}", "created": int(time.time())}
        self._head["model"] = self._asked.model

    def whole(self, turn: Turn) -> Json:
        message = {"role": "assistant", "content": turn.answer, "refusal": None}
        choice = {"index": 0, "message": message, "finish_reason": self._text.finish_reason, "logprobs": None}
        completion = {"object": "chat.completion", "choices": [choice], "usage": _usage(turn)}
        return self._head | completion | self._notices(turn)

    def _first_chunks(self) -> bytes:
        return self._chunk({"role": "assistant", "content": ""})

    def _text_chunk(self, delta: str) -> bytes:
        return self._chunk({"content": delta})

    def _last_chunks(self, turn: Turn) -> bytes:
        chunks = self._chunk({}, self._text.finish_reason, **self._notices(turn))
        if self._asked.stream_options and self._asked.stream_options.include_usage:
            chunks += self._chunk({}, choices=[], usage=_usage(turn))
        return chunks + b"data: [DONE]\n\n"

    def _error_chunk(self, error: NoJsonReply) -> bytes:
        return frame(error_body(error))

    def _chunk(self, delta: Json, finish_reason: str | None = None, **fields: object) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return frame({**self._head, "object": "chat.completion.chunk", "choices": [choice], **fields})


def _usage(turn: Turn) -> Json:
    used = {"prompt_tokens": turn.input_tokens, "completion_tokens": turn.output_tokens}
    return used | {"total_tokens": sum(used.values())}
