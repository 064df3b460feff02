"""A request's fields besides messages and tools: ours and the `body` setting's, in the API's terms."""

from functools import lru_cache
from urllib.parse import urlsplit

from trunkline.core.events import Json
from trunkline.models.providers import Endpoint
from trunkline.models.quirks import CHAT_ONLY_FIELDS, Quirks
from trunkline.models.usage import model_user

LENGTH_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_SHORTEST_RESPONSE_TOKENS = 16


def request_fields(endpoint: Endpoint, quirks: Quirks, response_format: Json | None) -> Json:
    if quirks.api in ("chat", "responses"):
        fields: Json = {"model": endpoint.name or None, "stream": True}
        fields |= _user_fields(endpoint) | endpoint.body
        if response_format:
            fields["response_format"] = response_format
        if "stream" in quirks.refused_fields:
            fields["stream"] = False
        fields = _for_chat(fields, quirks) if quirks.api == "chat" else _for_responses(fields)
    elif quirks.api == "anthropic" and (user := model_user.get()):
        fields = {"metadata": {"user_id": user}} | endpoint.body
    else:
        fields = endpoint.body
    return {name: it for name, it in fields.items() if it is not None and name not in quirks.refused_fields}


def _user_fields(endpoint: Endpoint) -> Json:
    # OpenAI itself divides its prompt cache by `user`, so users would not share the instructions.
    name = "safety_identifier" if _is_openai(endpoint.url) and "user" not in endpoint.body else "user"
    return {name: model_user.get()}


@lru_cache(64)
def _is_openai(url: str) -> bool:
    return (urlsplit(url).hostname or "").endswith("api.openai.com")


def _for_chat(fields: Json, quirks: Quirks) -> Json:
    if fields["stream"]:
        fields.setdefault("stream_options", {"include_usage": True})
    if quirks.reasoning_off:
        fields["reasoning_effort"] = "none"
    for refused, other in (LENGTH_FIELDS[:2], LENGTH_FIELDS[1::-1]):
        if refused in quirks.refused_fields and refused in fields:
            fields.setdefault(other, fields[refused])
    return fields


def _for_responses(fields: Json) -> Json:
    # This API keeps conversations unless it is told not to, and then reasoning has to travel encrypted.
    fields = {"store": False, "include": ["reasoning.encrypted_content"]} | fields
    for name in (*CHAT_ONLY_FIELDS, "stream_options"):
        fields.pop(name, None)
    for name in LENGTH_FIELDS[:2]:
        if isinstance(limit := fields.pop(name, None), int):
            fields.setdefault("max_output_tokens", max(limit, _SHORTEST_RESPONSE_TOKENS))
    if effort := fields.pop("reasoning_effort", None):
        _nest(fields, "reasoning", "effort", effort)
    if verbosity := fields.pop("verbosity", None):
        _nest(fields, "text", "verbosity", verbosity)
    if isinstance(wanted := fields.pop("response_format", None), dict):
        schema = wanted.get("json_schema")
        details = schema if type(schema) is dict else {}
        _nest(fields, "text", "format", {"type": wanted.get("type")} | details)
    return fields


def _nest(fields: Json, outer: str, inner: str, value: object) -> None:
    given = fields.get(outer)
    fields[outer] = {inner: value} | (given if isinstance(given, dict) else {})
