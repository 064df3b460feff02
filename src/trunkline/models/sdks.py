"""Each provider's own SDK, set up to send what our settings say and nothing more."""

import os
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from trunkline.core.events import Json
from trunkline.models.providers import Endpoint
from trunkline.net.http import Http
from trunkline.net.transport import GuardedTransport

_MAX_STREAM_BYTES = 64 * 2**20
_INFERENCE_FIELDS = ("max_tokens", "temperature", "top_p")
_PROTOCOL_HEADERS = ("accept", "anthropic-beta", "anthropic-version")


def connect(endpoint: Endpoint, http: Http) -> Model:
    return _bedrock(endpoint) if endpoint.provider == "bedrock" else _anthropic(endpoint, http)


def request_settings(endpoint: Endpoint, fields: Json) -> ModelSettings:
    settings: dict[str, Any]
    if endpoint.provider == "bedrock":
        settings = {name: fields[name] for name in _INFERENCE_FIELDS if name in fields}
        others = {name: value for name, value in fields.items() if name not in _INFERENCE_FIELDS}
        settings["bedrock_additional_model_requests_fields"] = others
        settings["bedrock_cache_instructions"] = True
        settings["extra_headers"] = {k: v for k, v in endpoint.request_headers.items() if k != "content-type"}
    else:
        settings = {"anthropic_cache_instructions": True, "extra_body": fields}
    return cast(ModelSettings, settings)


def _anthropic(endpoint: Endpoint, http: Http) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    async def set_headers(request: httpx2.Request) -> None:
        """The SDK adds keys and headers from the environment, whatever the address. Those are dropped."""
        kept = {name: value for name in _PROTOCOL_HEADERS if (value := request.headers.get(name))}
        request.headers = httpx2.Headers(kept | endpoint.request_headers)

    http_client = httpx2.AsyncClient(
        transport=GuardedTransport(http, endpoint.access, _MAX_STREAM_BYTES),
        event_hooks={"request": [set_headers]},
        trust_env=False,
    )
    client = AsyncAnthropic(base_url=endpoint.url, api_key="replaced", max_retries=0, http_client=http_client)
    return AnthropicModel(endpoint.name, provider=AnthropicProvider(anthropic_client=client))


def _bedrock(endpoint: Endpoint) -> Model:
    import boto3  # type: ignore[import-untyped]
    from botocore import UNSIGNED  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    signed = endpoint.key is None
    session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
    client = session.client(
        "bedrock-runtime",
        endpoint_url=endpoint.url or None,
        config=Config(
            connect_timeout=endpoint.connect_timeout,
            read_timeout=endpoint.idle_timeout,
            retries={"total_max_attempts": 1},
            max_pool_connections=100,
            signature_version=None if signed else UNSIGNED,
        ),
    )
    return BedrockConverseModel(endpoint.name, provider=BedrockProvider(bedrock_client=client))
