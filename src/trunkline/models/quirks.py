"""What one model's server needs beyond its protocol, as far as that is known beforehand."""

import re
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from trunkline.models.providers import CHAT_PATH, Endpoint

Api = Literal["chat", "responses", "anthropic", "bedrock"]

ANY_CALL_ID = re.compile(r".+")
PLAIN_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
SHORT_CALL_ID = re.compile(r"[A-Za-z0-9]{9}")
_OPENS_THOUGHT = re.compile(r"deepseek-r1|qwq|qwen3\.\d|qwen3.*thinking|minimax-m2", re.I)
CHAT_ONLY_FIELDS = frozenset(
    ("frequency_penalty", "logit_bias", "logprobs", "n", "prediction", "presence_penalty", "seed", "stop")
)


@dataclass(frozen=True)
class Quirks:
    api: Api = "chat"
    responses_api: Literal["untried", "works", "failed", "absent"] = "untried"
    window: int | None = None
    """The window that the server named in a refusal."""
    refused_fields: frozenset[str] = frozenset()
    reasoning_off: bool = False
    """The model takes tools only with `reasoning_effort: none`."""
    vision: bool | None = None
    """Whether the model takes images, once that is known."""

    max_tools: int = 128
    max_description: int | None = None
    simple_schemas: bool = False
    plain_property_names: bool = False
    schemaless_tools: frozenset[str] = frozenset()
    """Tools whose schema the server refuses even when simplified. They take their arguments as JSON text."""

    call_id: re.Pattern[str] = ANY_CALL_ID
    alternating_roles: bool = False
    one_call_per_message: bool = False
    no_system_role: bool = False
    no_null_content: bool = False
    reasoning_content: Literal["optional", "required", "refused"] = "optional"
    signed_calls: bool = False
    cache_mark: str | None = None
    """The field that marks the end of a part to cache, in either of OpenAI's APIs."""


_BY_VENDOR = {
    "deepseek": Quirks(reasoning_content="required"),
    "moonshot_ai": Quirks(reasoning_content="required"),
    "mistral_ai": Quirks(call_id=SHORT_CALL_ID, alternating_roles=True, refused_fields=frozenset({"user"})),
}
_BY_PROVIDER = {
    "openai-responses": Quirks("responses", responses_api="works", call_id=PLAIN_CALL_ID),
    "anthropic": Quirks("anthropic", call_id=PLAIN_CALL_ID, plain_property_names=True),
    "bedrock": Quirks("bedrock", call_id=PLAIN_CALL_ID, plain_property_names=True),
    "gemini": Quirks(simple_schemas=True, signed_calls=True),
    "llamacpp": Quirks(simple_schemas=True),
    # Ollama ignores tool_choice and much of a schema, without saying so.
    "ollama": Quirks(simple_schemas=True, refused_fields=frozenset({"tool_choice"})),
}


def known_quirks(endpoint: Endpoint) -> Quirks:
    if endpoint.provider in ("openai", "azure"):
        asks_for_chat = urlsplit(endpoint.url).path.rstrip("/").endswith(CHAT_PATH)
        needs_chat = any(endpoint.body.get(name) is not None for name in CHAT_ONLY_FIELDS)
        return Quirks("chat" if asks_for_chat or needs_chat else "responses", call_id=PLAIN_CALL_ID)
    return _BY_PROVIDER.get(endpoint.provider) or _BY_VENDOR.get(endpoint.vendor, Quirks())


def may_start_in_thought(endpoint: Endpoint) -> bool:
    """Tell whether the model's template is known to open a `<think>` tag that its server may not parse."""
    return endpoint.provider in ("", "llamacpp", "vllm") and bool(_OPENS_THOUGHT.search(endpoint.name))
