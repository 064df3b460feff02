"""A client of OpenAI's Chat Completions, which most model servers speak."""

from dataclasses import replace

import orjson

from trunkline.core.events import Json
from trunkline.models.base import Message
from trunkline.models.cache_marks import marked, marked_messages
from trunkline.models.chunks import ChatReplyBuilder
from trunkline.models.client import ApiRequest, data_url
from trunkline.models.providers import CHAT_PATH
from trunkline.models.quirks import Quirks
from trunkline.models.streaming import OpenAIClient

# Gemini refuses a call without a signature. This is its documented stand-in for calls that it did not make.
_UNSIGNED = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details")
_NO_REASONING = "(none)"  # Kimi takes an empty string for a missing one.


class ChatCompletions(OpenAIClient):
    path = CHAT_PATH

    def body(self, prompt: ApiRequest) -> Json:
        messages = [self._message(message, prompt.quirks) for message in prompt.messages]
        instructions = prompt.instructions
        if instructions and prompt.quirks.no_system_role:
            first = replace(prompt.messages[0], text=f"{instructions}\n\n{prompt.messages[0].text}")
            messages[0] = self._message(first, prompt.quirks)
            instructions = ""
        if mark := prompt.quirks.cache_mark:
            for at in marked_messages(prompt.messages):
                messages[at]["content"] = marked(messages[at]["content"], mark, "text")
        if instructions:
            content = prompt.marked_instructions(mark, "text") if mark else instructions
            messages.insert(0, {"role": "system", "content": content})
        body = {"messages": messages, **prompt.tool_fields([tool.for_chat for tool in prompt.tools])}
        return prompt.fields | body

    def _builder(self) -> ChatReplyBuilder:
        return ChatReplyBuilder(self._endpoint)

    def _message(self, message: Message, quirks: Quirks) -> Json:
        if message.role == "tool":
            return {"role": "tool", "tool_call_id": message.call_id, "content": message.text}
        sent: Json = {"role": message.role, "content": message.text}
        if message.images:
            images = [{"type": "image_url", "image_url": {"url": data_url(each)}} for each in message.images]
            sent["content"] = [{"type": "text", "text": message.text}, *images]
        if own := self._endpoint.own(message.extra):
            names = () if quirks.reasoning_content == "refused" else _REASONING_FIELDS
            sent |= {name: own[name] for name in (*names, "extra_content") if name in own}
        if quirks.reasoning_content == "required" and message.role == "assistant":
            sent.setdefault("reasoning_content", _NO_REASONING)
        if message.calls:
            if not message.text and not quirks.no_null_content:
                sent["content"] = None
            calls = [
                {
                    **self._endpoint.own(call.extra),
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": orjson.dumps(call.arguments).decode()},
                }
                for call in message.calls
            ]
            if quirks.signed_calls:
                calls[0] = _UNSIGNED | calls[0]
            sent["tool_calls"] = calls
        return sent
