"""A client of OpenAI's Responses API, the only one in which its reasoning models take tools."""

from collections.abc import Iterator

import orjson

from trunkline.core.events import Json
from trunkline.core.requests import new_id
from trunkline.models.arguments import read_call
from trunkline.models.base import Message, ModelReply, ToolCall
from trunkline.models.cache_marks import marked, marked_messages
from trunkline.models.client import ApiRequest, data_url
from trunkline.models.failures import ended_early, unreadable
from trunkline.models.providers import RESPONSES_PATH, Endpoint
from trunkline.models.streaming import OpenAIClient, ReplyBuilder, token_count

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class Responses(OpenAIClient):
    path = RESPONSES_PATH

    def body(self, prompt: ApiRequest) -> Json:
        groups = [list(self._items(message)) for message in prompt.messages]
        body = dict(prompt.fields)
        if mark := prompt.quirks.cache_mark:
            for at in marked_messages(prompt.messages):
                item = groups[at][-1]
                key = "output" if "output" in item else "content"
                item[key] = marked(item[key], mark, "input_text")
        if prompt.instructions and mark:  # The `instructions` field cannot hold a mark.
            content = prompt.marked_instructions(mark, "input_text")
            groups.insert(0, [{"type": "message", "role": "developer", "content": content}])
        elif prompt.instructions:
            body["instructions"] = prompt.instructions
        body["input"] = [item for group in groups for item in group]
        return body | prompt.tool_fields([tool.for_responses for tool in prompt.tools])

    def _builder(self) -> ReplyBuilder:
        return _ResponseBuilder(self._endpoint)

    def _items(self, message: Message) -> Iterator[Json]:
        if message.role == "tool":
            yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
            return
        own = self._endpoint.own(message.extra)
        calls = map(_call_item, message.calls)
        if output := own.get("output"):
            # Reasoning must go back in its place, with the very items that followed it.
            yield from (item | next(calls) if item["type"] == "function_call" else item for item in output)
            return
        if message.images:
            images = [
                {"type": "input_image", "image_url": data_url(it), "detail": "auto"} for it in message.images
            ]
            content = [{"type": "input_text", "text": message.text}, *images]
            yield {"type": "message", "role": message.role, "content": content}
        elif message.text:
            phase = {"phase": own["phase"]} if "phase" in own else {}
            yield {"type": "message", "role": message.role, "content": message.text, **phase}
        yield from calls


def _call_item(call: ToolCall) -> Json:
    arguments = orjson.dumps(call.arguments).decode()
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


class _ResponseBuilder(ReplyBuilder):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._items: dict[object, Json] = {}
        self._arguments: dict[object, list[str]] = {}
        self._text_index: object = None

    def reply(self) -> ModelReply:
        if not self.finish_reason:
            raise ended_early()
        cut_off = self.finish_reason == "incomplete"
        calls = []
        for index, item in self._items.items():
            if item["type"] == "function_call":
                text = str(item.get("arguments") or "".join(self._arguments.get(index, ())))
                id = str(item.get("call_id") or new_id())
                was_cut = cut_off and item.get("status") != "completed"
                calls.append(read_call(id, str(item.get("name") or "unnamed"), text, cut_off=was_cut))
        output = list(self._items.values())
        phases = [item["phase"] for item in output if item.get("phase")]
        own: Json = {"phase": phases[-1]} if phases else {}
        thoughts = [item for item in output if item["type"] == "reasoning"]
        # Nothing is stored at the server, so reasoning that came without its content cannot go back.
        if calls and thoughts and all(it.get("encrypted_content") or it.get("content") for it in thoughts):
            own["output"] = output
        extra = {self._endpoint.signature: own} if own else None
        return ModelReply(
            Message("assistant", "".join(self._taken), calls, extra=extra),
            input_tokens=token_count(self._usage, "input_tokens"),
            output_tokens=token_count(self._usage, "output_tokens"),
            cached_tokens=token_count(self._usage, "input_tokens_details.cached_tokens"),
            cut_off=cut_off,
        )

    def _add(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "response.output_text.delta" or kind == "response.refusal.delta":
            self._add_text(_output_index(event), event["delta"])
        elif kind == "response.function_call_arguments.delta":
            self._arguments.setdefault(_output_index(event), []).append(_text(event["delta"]))
            self._size += len(event["delta"])
        elif kind == "response.output_item.added" or kind == "response.output_item.done":
            self._add_item(_output_index(event), event["item"])
        elif kind in _ENDINGS:
            self._end(event["response"], kind.removeprefix("response."))
        elif kind == "error" or event.get("error"):
            raise self._refusal(event.get("error") or event)
        elif kind is None and "output" in event:
            self._end(event, event.get("status") or "completed")
        elif "choices" in event:
            raise unreadable("The reply is in the format of Chat Completions.")

    def _add_text(self, index: object, text: str) -> None:
        if self._text_index not in (None, index):
            self._waiting.append("\n\n")
        self._text_index = index
        self._waiting.append(_text(text))
        self._size += len(text)

    def _add_item(self, index: object, item: Json) -> None:
        if index not in self._items:
            self._call_count += item["type"] == "function_call"
        self._items[index] = item | {"type": item["type"]}
        self._size += 100 + len(item.get("arguments") or "")

    def _end(self, response: Json, status: str) -> None:
        if status not in ("completed", "incomplete"):
            raise self._refusal(response.get("error") or status)
        if output := response.get("output"):
            self._items.clear()
            self._call_count = 0
            for at, item in enumerate(output):
                self._add_item(at, item)
        if self._text_index is None:
            for index, item in self._items.items():
                for part in item["content"] if item["type"] == "message" else ():
                    self._add_text(index, part.get("text") or part.get("refusal") or "")
        self._usage = response.get("usage")
        self.finish_reason = status
        self.is_done = True


def _output_index(event: Json) -> object:
    """Tell which item of the output an event is about. llama.cpp gives no index."""
    item = event.get("item") or {}
    return event.get("output_index", event.get("item_id") or item.get("id") or item.get("call_id") or 0)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value
