"""The `model` section of a config file, and the model that it describes."""

import re
from importlib.util import find_spec
from typing import Any, Self

from pydantic import Field, JsonValue, SecretStr, field_validator, model_validator

from trunkline.config.extras import missing_extra
from trunkline.config.settings import Settings, suggestion
from trunkline.core.errors import ConfigError
from trunkline.models.adaptive import AdaptiveModel
from trunkline.models.base import Model
from trunkline.models.chat import ChatCompletions
from trunkline.models.providers import PROVIDERS, Endpoint, checked_url, find_key, find_url, recognise
from trunkline.models.resilient import Resilient
from trunkline.models.responses import Responses
from trunkline.net.http import Http

_ADAPTER_PACKAGES = {"anthropic": "anthropic", "bedrock": "boto3"}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


class ModelSettings(Settings):
    """A language model. `PROVIDER:NAME`, such as `ollama:llama3.2`, is short for those two keys."""

    provider: str | None = None
    """One of openai, azure, ollama, vllm, llamacpp, gemini, openai-responses, anthropic and bedrock.
    Leave it out for any other OpenAI-compatible server."""
    name: str = ""
    """The model's name at its server; for Azure, the deployment's."""
    base_url: str | None = None
    """The server's address, such as `http://localhost:11434/v1`; by default, the provider's."""
    api_key: SecretStr | None = None
    """The key, or `none` to send no key. By default, the provider's usual environment variable."""
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    """Headers to add to every request, as a gateway may need."""
    body: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields to add to every request, such as `temperature`."""
    window: int | None = Field(None, ge=1024)
    """Tokens that one request may hold. History and results are cut to fit.
    By default, what the server reports."""
    vision: bool | None = None
    """Whether it takes images. By default, that is found out with the first one."""
    connect_timeout: float = Field(10, gt=0)
    """Seconds to wait for a connection."""
    idle_timeout: float = Field(120, gt=0)
    """Seconds for which the model may send nothing."""
    retries: int = Field(2, ge=0, le=10)
    """How many more times a busy model is tried."""
    fallbacks: list["ModelSettings"] = Field(default_factory=list)
    """Models to try, in order, when this one gives no reply."""

    @model_validator(mode="before")
    @classmethod
    def _short_form(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        provider, colon, name = given.strip().partition(":")
        if name.startswith("//") or not (colon or provider in PROVIDERS):
            forms = "PROVIDER:NAME, such as ollama:llama3.2, or as {base_url: URL, name: NAME}"
            raise ValueError(f"write it as {forms}")
        return {"provider": provider, "name": name.strip()}

    @field_validator("provider")
    @classmethod
    def _known_provider(cls, given: str) -> str:
        if (provider := given.lower()) not in PROVIDERS:
            raise ValueError(f"unknown provider. {suggestion(provider, PROVIDERS)}")
        return provider

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        return checked_url(url.strip())

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.provider and not self.base_url:
            raise ValueError("needs a provider or a base_url")
        if not self.name and self.provider and PROVIDERS[self.provider].needs_name:
            raise ValueError(f"needs the model's name, as in {self.provider}:NAME")
        if taken := {"input", "messages", "tools", "tool_choice"} & self.body.keys():
            raise ValueError(f"body cannot set {min(taken)}, which differs with each request")
        return self


def build_model(settings: ModelSettings, http: Http) -> Model:
    """Build the model with its retries and fallbacks. This makes no request."""
    return Resilient([(_build_one(each, http), each.retries) for each in with_fallbacks(settings)])


def with_fallbacks(settings: ModelSettings) -> list[ModelSettings]:
    return [settings, *(each for fallback in settings.fallbacks for each in with_fallbacks(fallback))]


def _build_one(settings: ModelSettings, http: Http) -> Model:
    api = settings.provider or ""
    if api not in _ADAPTER_PACKAGES:
        endpoint = _endpoint(settings)
        chat = ChatCompletions(endpoint, http)
        return AdaptiveModel(endpoint, http, {"chat": chat, "responses": Responses(endpoint, http)})
    if not (find_spec("pydantic_ai") and find_spec(_ADAPTER_PACKAGES[api])):
        raise missing_extra("providers", f"The {settings.provider} model")
    from trunkline.models.adapter import Adapter

    endpoint = _endpoint(settings)
    return AdaptiveModel(endpoint, http, {api: Adapter(endpoint, http)})


def _endpoint(settings: ModelSettings) -> Endpoint:
    named = settings.provider
    url = find_url(named, settings.base_url) if named else settings.base_url or ""
    provider = named or recognise(url)
    if settings.api_key is None:
        key = find_key(named, settings.base_url) if named else None
    else:
        key = settings.api_key.get_secret_value().strip()
        if not key and named and PROVIDERS[named].needs_key:
            raise ConfigError(f"The {named} model's api_key is empty. Set it, to none if it needs no key.")
    headers = {name: value.get_secret_value().strip() for name, value in settings.headers.items()}
    for name, value in {"api_key": key or "", **headers}.items():
        if not (_HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise ConfigError(f"The model's {name!r} holds a character that an HTTP header cannot.")
    return Endpoint(
        provider,
        settings.name,
        url,
        "" if key and key.lower() == "none" else key,
        headers,
        settings.body,
        settings.window,
        settings.connect_timeout,
        settings.idle_timeout,
        settings.vision,
    )
