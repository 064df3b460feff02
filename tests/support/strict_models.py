"""Model servers that refuse what the real ones refuse, in the real ones' words.

Each rule takes a request's body, and gives a refusal or None.
"""

import json
import re
from contextlib import contextmanager
from itertools import pairwise

from jsonschema import Draft202012Validator, SchemaError
from openai.types.responses import ResponseInputItemParam, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
from pydantic import TypeAdapter

from tests.support.model_server import Raw, error, model_server

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
GEMINI_KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "anyOf", "nullable"}
USE_RESPONSES = (
    "Function tools with reasoning_effort are not supported for gpt-5.6 in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)
_ITEM = TypeAdapter(ResponseInputItemParam)
_EVENT = TypeAdapter(ResponseStreamEvent)


@contextmanager
def strict_server(rules, script=lambda _: "Three.", responses=False):
    """A `model_server` that applies the rules first, and lists what it said in `refusals`."""
    steps = None if callable(script) else iter(script)

    def decide(body):
        if said := next(filter(None, (rule(body) for rule in rules)), None):
            server.refusals.append(said)
            return error(400, said)
        step = script(body) if steps is None else next(steps)
        return responses_stream(step) if "input" in body and not isinstance(step, Raw) else step

    with model_server(decide, responses) as server:
        server.refusals = []
        yield server


def functions(body):
    return [tool.get("function", tool) for tool in body.get("tools", ())]


def subschemas(schema):
    yield schema
    if isinstance(schema, dict):
        nested = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), *schema.get("oneOf", ())]
        for each in nested + ([schema["items"]] if "items" in schema else []):
            yield from subschemas(each)


def openai_tools(body):
    tools = functions(body)
    if len(tools) > 128:
        return (
            "Invalid 'tools': array too long. Expected an array with maximum length 128, "
            f"but got an array with length {len(tools)} instead."
        )
    for at, tool in enumerate(tools):
        if not NAME.fullmatch(tool["name"]):
            return f"Invalid 'tools[{at}].function.name': string does not match pattern."
        invalid = f"Invalid schema for function '{tool['name']}':"
        schema = tool["parameters"]
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as problem:
            return f"{invalid} {problem.message}."
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            return f"{invalid} schema must have type 'object' and not have 'oneOf'/'anyOf' at the top level."
        if "properties" not in schema:
            return f"{invalid} In context=(), object schema missing properties."
        for each in subschemas(schema):
            if isinstance(each, dict) and "array" in str(each.get("type")) and "items" not in each:
                return f"{invalid} array schema missing items."
    return None


def openai_messages(body):
    waiting = []
    for at, message in enumerate(body.get("messages", ())):
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return (
                    "messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
                )
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return "An assistant message with 'tool_calls' must be followed by tool messages."
        for call in message.get("tool_calls", ()):
            if len(call["id"]) > 40:
                return f"Invalid 'messages[{at}].tool_calls[0].id': string too long."
            if not NAME.fullmatch(call["function"]["name"]):
                return f"Invalid 'messages[{at}].tool_calls[0].function.name': string does not match pattern."
            waiting.append(call["id"])
    return None


def openai_responses(body):
    """The fields and items are checked against the official SDK's types."""
    if "input" not in body:
        return None
    if unknown := body.keys() - ResponseCreateParamsStreaming.__annotations__.keys():
        return f"Unknown parameter: '{min(unknown)}'."
    items = body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        _ITEM.validate_python(item)
        if item["type"] == "reasoning" and not item.get("encrypted_content"):
            return f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."
        if item["type"] == "reasoning" and "id" not in following:
            return (
                f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
            )
    if any(tool.get("strict") is not False for tool in body.get("tools", ())):
        return "Invalid schema: 'additionalProperties' is required to be supplied and to be false."
    return None


def reasoning_model(body):
    if "messages" in body and "tools" in body and body.get("reasoning_effort") != "none":
        return USE_RESPONSES
    if "max_tokens" in body:
        return (
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead."
        )
    for name in ("temperature", "top_p"):
        if name in body and body.get("reasoning_effort") != "none":
            return f"Unsupported parameter: '{name}' is not supported with this model."
    return None


def gemini_tools(body):
    for at, tool in enumerate(functions(body)):
        where = f"GenerateContentRequest.tools[0].function_declarations[{at}].parameters"
        for each in subschemas(tool["parameters"]):
            if unknown := each.keys() - GEMINI_KEYWORDS:
                return f"Invalid JSON payload received. Unknown name \"{min(unknown)}\" at '{where}'."
            if "anyOf" not in each and not isinstance(each.get("type"), str):
                return f"{where}: schema didn't specify the schema type field."
            if "enum" in each and not all(isinstance(value, str) and value for value in each["enum"]):
                return f"{where}.enum: only allowed for STRING type"
            if set(each.get("required", ())) - each.get("properties", {}).keys():
                return f"{where}.required[0]: property is not defined"
    return None


def llamacpp_tools(body):
    for each in (each for tool in functions(body) for each in subschemas(tool["parameters"])):
        if not isinstance(each, dict):
            return f"JSON schema conversion failed:\nUnrecognized schema: {json.dumps(each)}"
        if not re.fullmatch(r"\^.*\$", each.get("pattern", "^$")):
            return "JSON schema conversion failed:\nPattern must start with '^' and end with '$'"
        if each.get("maxLength", 0) >= 2000:
            return "Failed to initialize samplers: failed to parse grammar"
    return None


def kimi_messages(body):
    for at, message in enumerate(body["messages"]):
        if message.get("tool_calls") and not message.get("reasoning_content"):
            return f"thinking is enabled but reasoning_content is missing in assistant tool call message at index {at}"  # noqa: E501
        if message["role"] != "system" and not (message["content"] or message.get("tool_calls")):
            return f"the message at position {at} with role '{message['role']}' must not be empty"
    return None


def deepseek_messages(body):
    if any(each["role"] == "assistant" and "reasoning_content" not in each for each in body["messages"]):
        return "The `reasoning_content` in the thinking mode must be passed back to the API."
    return None


def mistral_messages(body):
    roles = [message["role"] for message in body["messages"]]
    for call in (call for message in body["messages"] for call in message.get("tool_calls", ())):
        if not re.fullmatch(r"[a-zA-Z0-9]{9}", call["id"]):
            return f"Tool call id was {call['id']} but must be a-z, A-Z, 0-9, with a length of 9."
    if ("tool", "user") in pairwise(roles):
        return "Unexpected role 'user' after role 'tool'"
    return None


def responses_stream(step, status="completed"):
    """A step of a script as the Responses API streams it. Every event is valid by the official SDK."""
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"}
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step, "annotations": []}]
        message = {"type": "message", "id": "msg_1", "role": "assistant", "status": status}
        output = [thought, message | {"content": content, "phase": "final_answer"}]
    else:
        output = [thought]
        for at, (name, arguments) in enumerate(step):
            ids = {"id": f"fc_{at}", "call_id": f"call_{at}"}
            output.append({"type": "function_call", **ids, "name": name, "arguments": json.dumps(arguments)})
    events = []
    for at, item in enumerate(output):
        place = {"output_index": at, "item_id": item["id"]}
        begun = {name: type(item[name])() for name in ("content", "arguments") if name in item}
        events.append({"type": "response.output_item.added", "output_index": at, "item": item | begun})
        if item["type"] == "function_call":
            events.append(
                {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **place}
            )
        for word in re.findall(r"\s*\S+", step) if item["type"] == "message" else ():
            more = {"delta": word, "content_index": 0, "logprobs": []}
            events.append({"type": "response.output_text.delta", **more, **place})
        events.append({"type": "response.output_item.done", "output_index": at, "item": item})
    usage = {
        "input_tokens": 1100,
        "input_tokens_details": {"cached_tokens": 1024, "cache_write_tokens": 0},
        "output_tokens": 70,
        "output_tokens_details": {"reasoning_tokens": 64},
        "total_tokens": 1170,
    }
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": status}
    response |= {
        "output": output,
        "usage": usage,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    events.append({"type": f"response.{status}", "response": response})
    for number, event in enumerate(events):
        _EVENT.validate_python(event | {"sequence_number": number})
    return Raw("".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode())
