"""Spans that cost next to nothing until a tracer is set."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, Literal

import orjson
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, get_current_span
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

PROPAGATOR = TraceContextTextMapPropagator()

current_turn: ContextVar[str] = ContextVar("current_turn", default="")
"""The id of the running turn, which log records carry."""

_tracer: Tracer | None = None
_with_content = False
_NO_SPAN = nullcontext(None)


def use_tracer(tracer: Tracer | None, with_content: bool = False) -> None:
    global _tracer, _with_content
    _tracer = tracer
    _with_content = with_content


def span(
    name: str,
    attributes: Mapping[str, Any] | None = None,
    *,
    kind: Literal["INTERNAL", "CLIENT", "SERVER"] = "INTERNAL",
    headers: Mapping[str, str] | None = None,
) -> AbstractContextManager[Span | None]:
    """Start a span under the current one, or under the one that incoming `headers` name."""
    if _tracer is None:
        return _NO_SPAN
    parent = PROPAGATOR.extract(headers) if headers else None
    # An exception's text may quote content, so it is not recorded.
    return _tracer.start_as_current_span(
        name, parent, SpanKind[kind], attributes, record_exception=False, set_status_on_exception=False
    )


def mark_failed(current: Span | None, kind: str) -> None:
    if current is not None:
        current.set_attribute("error.type", kind)
        current.set_status(StatusCode.ERROR)


def note_exchange(current: Span | None, message: str, reply: str) -> None:
    """Record what was said, in the GenAI conventions' shape, if the operator has opted in to content."""
    if current is not None and _with_content:
        asked = {"role": "user", "parts": [{"type": "text", "content": message}]}
        said = {"role": "assistant", "parts": [{"type": "text", "content": reply}], "finish_reason": "stop"}
        current.set_attribute("gen_ai.input.messages", orjson.dumps([asked]).decode())
        current.set_attribute("gen_ai.output.messages", orjson.dumps([said]).decode())


def current_ids() -> dict[str, str]:
    """Return the ids that tie a log record to its turn and its trace."""
    ids = {"turn_id": current_turn.get()} if current_turn.get() else {}
    context = get_current_span().get_span_context()
    if _tracer is not None and context.is_valid:
        ids |= {"trace_id": f"{context.trace_id:032x}", "span_id": f"{context.span_id:016x}"}
    return ids


def add_trace_headers(headers: dict[str, str]) -> None:
    if _tracer is not None:
        PROPAGATOR.inject(headers)
