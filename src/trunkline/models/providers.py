"""The providers that have a short name, and where each one's server and key are found."""

import os
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from trunkline.core.errors import ConfigError
from trunkline.core.events import Json
from trunkline.net.http import Access, origin_of

OLLAMA_PORT = 11434
CHAT_PATH = "/chat/completions"
RESPONSES_PATH = "/responses"
_KEY_HEADERS = {"azure": "api-key", "anthropic": "x-api-key"}
# The values of gen_ai.provider.name in OpenTelemetry's conventions, by short name and by domain.
_VENDORS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "openai-responses": "openai",
}
_VENDOR_DOMAINS = {
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "anthropic.com": "anthropic",
    "cohere.ai": "cohere",
    "cohere.com": "cohere",
    "deepseek.com": "deepseek",
    "groq.com": "groq",
    "kimi.com": "moonshot_ai",
    "mistral.ai": "mistral_ai",
    "moonshot.ai": "moonshot_ai",
    "moonshot.cn": "moonshot_ai",
    "openai.azure.com": "azure.ai.openai",
    "perplexity.ai": "perplexity",
    "services.ai.azure.com": "azure.ai.inference",
    "x.ai": "x_ai",
}


@dataclass(frozen=True, slots=True)
class Preset:
    """The address and key that a provider's short name stands for."""

    url: str = ""
    url_variable: str = ""
    key_variables: tuple[str, ...] = ()
    needs_key: bool = False
    needs_name: bool = True


_OPENAI = Preset("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), needs_key=True)
_GEMINI_URL = "https://generativelanguage.googleapis.com/v1beta/openai"

PROVIDERS = {
    "openai": _OPENAI,
    "azure": Preset("", "AZURE_OPENAI_ENDPOINT", ("AZURE_OPENAI_API_KEY",), needs_key=True),
    "ollama": Preset(f"http://localhost:{OLLAMA_PORT}/v1", "OLLAMA_HOST"),
    "vllm": Preset("http://localhost:8000/v1", "", ("VLLM_API_KEY",), needs_name=False),
    "llamacpp": Preset("http://localhost:8080/v1", "", ("LLAMA_API_KEY",), needs_name=False),
    "gemini": Preset(_GEMINI_URL, "", ("GEMINI_API_KEY", "GOOGLE_API_KEY"), needs_key=True),
    "openai-responses": _OPENAI,
    "anthropic": Preset(
        "https://api.anthropic.com", "ANTHROPIC_BASE_URL", ("ANTHROPIC_API_KEY",), needs_key=True
    ),
    "bedrock": Preset(key_variables=("AWS_BEARER_TOKEN_BEDROCK",)),
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One model, with everything that the environment adds to its settings."""

    provider: str
    name: str
    url: str
    key: str | None = field(repr=False)
    """The key is empty when the user asked for none, and None when there just is none."""
    headers: dict[str, str] = field(repr=False)
    body: Json
    window: int | None
    connect_timeout: float
    idle_timeout: float
    vision: bool | None = None

    @property
    def label(self) -> str:
        return self.name or self.provider

    @property
    def vendor(self) -> str:
        """Who serves the model. An unknown server goes by the API that it speaks."""
        if self.provider not in ("", "openai"):
            return _VENDORS.get(self.provider, self.provider)
        host = "." + (urlsplit(self.url).hostname or "").replace("-aiplatform.", ".aiplatform.")
        return next((name for end, name in _VENDOR_DOMAINS.items() if host.endswith(f".{end}")), "openai")

    @property
    def signature(self) -> str:
        """The mark on the opaque fields that this model sent, which no other model may be given."""
        return f"{self.provider}:{self.name}"

    @property
    def access(self) -> Access:
        """The operator named this server, so the address policy does not apply to it."""
        return Access(origin_of(self.url), True, None, self.connect_timeout, self.idle_timeout)

    @property
    def request_headers(self) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        if self.key and self.provider in _KEY_HEADERS:
            headers[_KEY_HEADERS[self.provider]] = self.key
        elif self.key:
            headers["authorization"] = f"Bearer {self.key}"
        return headers | {name.lower(): value for name, value in self.headers.items()}

    def url_of(self, path: str) -> str:
        """Join a path to the base URL, which people also write with one API's path at its end."""
        parts = urlsplit(self.url)
        base = parts.path.rstrip("/").removesuffix(CHAT_PATH).removesuffix(RESPONSES_PATH)
        return parts._replace(path=base + path).geturl()

    def own(self, extra: Json | None) -> Json:
        """Return the opaque fields that this model sent."""
        return extra.get(self.signature, {}) if extra else {}

    def redact(self, text: str) -> str:
        for value in filter(str.strip, (self.key or "", *self.headers.values())):
            text = text.replace(value.split()[-1], "***")
        return text


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http or https URL, such as https://example.com/path")
    if parts.username or parts.password:
        raise ValueError("must not hold a user or a password")
    return url


def recognise(url: str) -> str:
    """Name the provider behind a bare `base_url`, if it has quirks. This never selects a key."""
    parts = urlsplit(url)
    if parts.port == OLLAMA_PORT:
        return "ollama"
    return "gemini" if parts.hostname == urlsplit(_GEMINI_URL).hostname else ""


def find_url(name: str, given: str | None) -> str:
    provider = PROVIDERS[name]
    url = given or os.environ.get(provider.url_variable, "").strip() or provider.url
    if name == "bedrock":
        return url  # boto3 derives it from the region
    if not url:
        raise ConfigError(f"The {name} model needs an address: set {provider.url_variable}, or its base_url.")
    try:
        if name == "ollama" and "://" not in url:
            url = f"http://{url}" if urlsplit(f"//{url}").port else f"http://{url}:{OLLAMA_PORT}"
        parts = urlsplit(checked_url(url))
    except ValueError as error:
        raise ConfigError(f"{provider.url_variable} is not usable: {error}.") from None
    if name in ("azure", "ollama", "vllm", "llamacpp") and not parts.path.strip("/"):
        return parts._replace(path="/openai/v1" if name == "azure" else "/v1").geturl()
    return url


def find_key(name: str, base_url: str | None) -> str | None:
    provider = PROVIDERS[name]
    # "openai" with another base_url often means only "speaks like OpenAI", so its key stays at home.
    hosted = provider.needs_key and provider.url
    if hosted and base_url and origin_of(base_url) != origin_of(find_url(name, None)):
        raise ConfigError(
            f"The {name} model has its own base_url, so {provider.key_variables[0]} is not sent there. "
            "Set its api_key, to none if it needs no key."
        )
    key = next(filter(None, (os.environ.get(each, "").strip() for each in provider.key_variables)), None)
    if provider.needs_key and not key:
        raise ConfigError(f"The {name} model needs a key: set {provider.key_variables[0]}, or its api_key.")
    return key
