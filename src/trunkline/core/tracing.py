"""Spans that cost next to nothing until a tracer is set."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from opentelemetry.trace import Span, Tracer

_tracer: "Tracer | None" = None
_NO_SPAN = nullcontext(None)


def use_tracer(tracer: "Tracer | None") -> None:
    global _tracer
    _tracer = tracer


def span(
    name: str,
    attributes: Mapping[str, Any] | None = None,
    *,
    kind: Literal["INTERNAL", "CLIENT", "SERVER"] = "INTERNAL",
    headers: Mapping[str, str] | None = None,
) -> AbstractContextManager["Span | None"]:
    """A span under the current one, or under the one that incoming `headers` name."""
    if _tracer is None:
        return _NO_SPAN
    from opentelemetry.trace import SpanKind
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    parent = TraceContextTextMapPropagator().extract(headers) if headers else None
    # An exception's text may quote content, so it is not recorded.
    return _tracer.start_as_current_span(
        name, parent, SpanKind[kind], attributes, record_exception=False, set_status_on_exception=False
    )


def mark_failed(current: "Span | None", kind: str) -> None:
    if current is not None:
        from opentelemetry.trace import StatusCode

        current.set_attribute("error.type", kind)
        current.set_status(StatusCode.ERROR)


def add_trace_headers(headers: dict[str, str]) -> None:
    if _tracer is not None:
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        TraceContextTextMapPropagator().inject(headers)
