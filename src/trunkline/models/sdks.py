"""Each provider's own SDK, set up to send what our settings say and nothing more."""

import os
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from trunkline.models.providers import Endpoint
from trunkline.net.http import Http
from trunkline.net.transport import GuardedTransport

_MAX_STREAM_BYTES = 64 * 2**20
_INFERENCE_FIELDS = ("max_tokens", "temperature", "top_p")
_PROTOCOL_HEADERS = ("accept", "anthropic-beta", "anthropic-version")


def connect(endpoint: Endpoint, http: Http) -> tuple[Model, ModelSettings]:
    model: Model
    settings: dict[str, Any]
    if endpoint.provider == "bedrock":
        model, settings = _bedrock(endpoint)
        return model, cast(ModelSettings, settings)

    async def set_headers(request: httpx2.Request) -> None:
        """The SDKs add keys and headers from the environment, whatever the address. Those are dropped."""
        kept = {name: value for name in _PROTOCOL_HEADERS if (value := request.headers.get(name))}
        request.headers = httpx2.Headers(kept | endpoint.request_headers)

    options: dict[str, Any] = {
        "base_url": endpoint.url,
        "api_key": "replaced",
        "max_retries": 0,
        "http_client": httpx2.AsyncClient(
            transport=GuardedTransport(http, endpoint.access, _MAX_STREAM_BYTES),
            event_hooks={"request": [set_headers]},
            trust_env=False,
        ),
    }
    if endpoint.provider == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(anthropic_client=AsyncAnthropic(**options))
        model, settings = (
            AnthropicModel(endpoint.name, provider=anthropic),
            {"anthropic_cache_instructions": True},
        )
    else:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        openai = OpenAIProvider(openai_client=AsyncOpenAI(**options))
        # This API keeps conversations unless it is told not to.
        model, settings = OpenAIResponsesModel(endpoint.name, provider=openai), {"openai_store": False}
    return model, cast(ModelSettings, settings | {"extra_body": endpoint.body})


def _bedrock(endpoint: Endpoint) -> tuple[Model, dict[str, Any]]:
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
    fields = dict(endpoint.body)
    settings: dict[str, Any] = {name: fields.pop(name) for name in _INFERENCE_FIELDS if name in fields}
    settings["extra_headers"] = {k: v for k, v in endpoint.request_headers.items() if k != "content-type"}
    settings["bedrock_additional_model_requests_fields"] = fields
    return BedrockConverseModel(endpoint.name, provider=BedrockProvider(bedrock_client=client)), settings
