"""OpenTelemetry, set up by the standard `OTEL_*` variables. The SDK is imported only when it is on."""

import os
import sys
from typing import TYPE_CHECKING

from opentelemetry import context
from opentelemetry.trace import get_tracer_provider
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.core.errors import ConfigError
from trunkline.core.tracing import PROPAGATOR, use_tracer

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SpanExporter

CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

_provider: "TracerProvider | None" = None


def start_tracing(service: str) -> bool:
    """Record spans with the program's own provider, or as the variables say. Return whether it is on."""
    global _provider
    if _setting("OTEL_SDK_DISABLED") == "true":
        return False
    _provider = _provider or _programs_own() or _from_environment(service)
    if _provider:
        with_content = _setting(CONTENT_VARIABLE) in ("true", "span_only", "span_and_event")
        use_tracer(_provider.get_tracer("trunkline"), with_content)
    return _provider is not None


def flush_traces() -> None:
    """Send the waiting spans, for a process that ends without running its exit hooks."""
    if _provider:
        _provider.force_flush()


class ContinueTraces:
    """ASGI middleware: whatever a request starts belongs to the trace that its `traceparent` names."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(raw=scope.get("headers", []))
        token = context.attach(PROPAGATOR.extract(dict(headers.items())))
        try:
            await self._app(scope, receive, send)
        finally:
            context.detach(token)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _programs_own() -> "TracerProvider | None":
    if "opentelemetry.sdk.trace" not in sys.modules:
        return None
    from opentelemetry.sdk.trace import TracerProvider

    provider = get_tracer_provider()
    return provider if isinstance(provider, TracerProvider) else None


def _from_environment(service: str) -> "TracerProvider | None":
    has_endpoint = _setting("OTEL_EXPORTER_OTLP_ENDPOINT") or _setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    wanted = _setting("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    if wanted == "none":
        return None
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    named = "service.name" in OTELResourceDetector().detect().attributes
    # It is not made the global one, or other libraries would record spans too, with content in them.
    provider = TracerProvider(resource=Resource.create({} if named else {"service.name": service}))
    for name in wanted.split(","):
        provider.add_span_processor(BatchSpanProcessor(_exporter(name.strip())))
    return provider


def _exporter(name: str) -> "SpanExporter":
    if name == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter()
    if name != "otlp":
        raise ConfigError(f"OTEL_TRACES_EXPORTER: {name!r} is not supported. Use otlp, console or none.")
    protocol = _setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or _setting("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise ConfigError(
            f"OTEL_EXPORTER_OTLP_PROTOCOL: {protocol!r} is not supported. "
            "Use http/protobuf, whose port is usually 4318."
        )
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    return OTLPSpanExporter()
