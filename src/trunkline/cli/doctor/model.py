"""Checking a model with one request that it can answer only by calling a tool."""

from trunkline.cli.doctor.findings import Finding, sentence
from trunkline.core.errors import ConfigError, Failed
from trunkline.core.requests import Request
from trunkline.core.tools import Context
from trunkline.models.base import Message, ModelReply, ModelRequest
from trunkline.models.failures import NO_TOOLS
from trunkline.models.settings import ModelSettings, build_model
from trunkline.net.http import Http
from trunkline.tools.functions import as_tool

_INSTRUCTIONS = "You answer questions about orders. You know nothing of an order until you look it up."
_QUESTION = "Use the look_up_order tool to find the status of order A-1042."
_NEEDS_TOOLS = (
    "Choose a model that calls tools, and switch them on at its server: "
    "--jinja for llama.cpp, or --enable-auto-tool-choice and --tool-call-parser for vLLM."
)
_FIXES = {
    "denied": "Check its `api_key`, or the provider's environment variable, and the account's credit.",
    "unreachable": "Start its server, or correct its `base_url`.",
    "timeout": "Check that its server is not overloaded, or raise its `idle_timeout`.",
    "busy": "Try again, and check the account's rate limits.",
    "context_full": "Give the model a larger context window at its server.",
}


def look_up_order(order_id: str) -> str:
    """Get the status of an order."""
    return order_id  # The model is only shown this tool. Its call is never run.


async def check_model(settings: ModelSettings, http: Http) -> Finding:
    """Check this model alone, since a fallback or a retry would hide its fault."""
    name = settings.name or settings.provider or ""
    context = Context(Request(_QUESTION), lambda _: None)
    request = ModelRequest(_INSTRUCTIONS, [Message("user", _QUESTION)], [as_tool(look_up_order)], context)
    try:
        model = build_model(settings.model_copy(update={"fallbacks": [], "retries": 0}), http)
        reply = await model.reply(request, lambda _: None)
    except ConfigError as error:
        return Finding("model", name, "problem", str(error))
    except Failed as error:
        failure = error.failure
        text = sentence(failure.text)
        fix = _FIXES.get(failure.kind, "Check its `name`, `base_url` and `body`, and its server's log.")
        fix = _NEEDS_TOOLS if NO_TOOLS.search(failure.detail) else fix
        # A server that denies access may quote a part of the key, which no redaction finds.
        if failure.detail and failure.kind in ("rejected", "failed", "busy"):
            text += f" Its server said: {failure.detail[:300]}"
        return Finding("model", name, "problem", text, fix)
    return _judge(name, reply)


def _judge(name: str, reply: ModelReply) -> Finding:
    calls = reply.message.calls
    if any(call.name == look_up_order.__name__ and call.arguments.get("order_id") for call in calls):
        return Finding("model", name, "ok", "It answered a test request with a tool call.")
    if reply.cut_off:
        text = "Its reply was cut off before it had called the tool."
        return Finding("model", name, "problem", text, "Raise the limit on output tokens in its `body`.")
    fault = "wrote a tool call that does not fit the tool" if calls else "did not call the tool"
    return Finding("model", name, "problem", f"It {fault}, so it could not ask an agent.", _NEEDS_TOOLS)
