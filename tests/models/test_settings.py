import os
import subprocess
import sys

import pytest
from pydantic import ValidationError

from tests.models.asking import ask
from tests.support.model_server import model_server
from trunkline.config.settings import explain
from trunkline.core.errors import ConfigError
from trunkline.models.providers import PROVIDERS
from trunkline.models.settings import ModelSettings, build_model
from trunkline.net.http import Http


@pytest.fixture(autouse=True)
def no_provider_variables(monkeypatch):
    for provider in PROVIDERS.values():
        for name in (provider.url_variable, *provider.key_variables):
            monkeypatch.delenv(name, raising=False)


@pytest.fixture
def server():
    with model_server(lambda _: "Three.") as running:
        yield running


def build(given):
    return build_model(ModelSettings.model_validate(given), Http())


@pytest.mark.parametrize(
    ("given", "name", "window"),
    [
        ("ollama:llama3.2:1b", "llama3.2:1b", 4096),
        ({"base_url": "http://localhost:11434/v1", "name": "qwen3", "api_key": "none"}, "qwen3", 4096),
        ("vllm:", "vllm", None),
        ("llamacpp", "llamacpp", None),
        ("bedrock:us.amazon.nova-pro-v1:0", "us.amazon.nova-pro-v1:0", None),
    ],
)
def test_short_names_are_understood(given, name, window):
    assert (build(given).name, build(given).window) == (name, window)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("gpt-5", "PROVIDER:NAME"),
        ("http://localhost:8000/v1", "base_url"),
        ("olama:x", "Did you mean 'ollama'?"),
        ("openai:", "needs the model's name"),
        ({"name": "x"}, "needs a provider or a base_url"),
        ({"base_url": "localhost:8000"}, "http or https"),
        ({"base_url": "http://me:secret@host/v1"}, "must not hold a user"),
        ({"provider": "vllm", "apikey": "secret"}, "Did you mean 'api_key'?"),
        ({"provider": "vllm", "body": {"messages": []}}, "cannot set messages"),
    ],
)
def test_a_mistake_names_its_fix(given, words):
    with pytest.raises(ValidationError) as raised:
        ModelSettings.model_validate(given)

    assert words in explain(raised.value) and "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("openai:x", "OPENAI_API_KEY"),
        ("openai-responses:x", "OPENAI_API_KEY"),
        ("anthropic:x", "ANTHROPIC_API_KEY"),
        ("gemini:x", "GEMINI_API_KEY"),
        ("azure:x", "AZURE_OPENAI_ENDPOINT"),
        ({"provider": "vllm", "fallbacks": ["openai:x"]}, "OPENAI_API_KEY"),
        ({"provider": "vllm", "api_key": "a\nb"}, "api_key"),
    ],
)
def test_what_is_missing_is_named_in_one_line(given, words):
    with pytest.raises(ConfigError, match=words) as raised:
        build(given)

    assert "\n" not in str(raised.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)

    with pytest.raises(ConfigError, match=r"providers extra\. Run: .*pip install .*'pydantic-ai-slim"):
        build("anthropic:x")


async def test_a_providers_key_never_goes_to_another_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")

    await ask({"base_url": server.url, "name": "x"})
    await ask(server.settings | {"provider": "openai"})
    with pytest.raises(ConfigError, match="OPENAI_API_KEY is not sent there"):
        build({"provider": "openai", "name": "x", "base_url": server.url})

    assert len(server.headers) == 2 and "authorization" not in server.headers[0] | server.headers[1]


async def test_the_providers_own_variables_give_the_address_and_the_key(server, monkeypatch):
    variables = {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "sk-1\r\n",
        "AZURE_OPENAI_ENDPOINT": f"{server.origin}/",
        "AZURE_OPENAI_API_KEY": "az-1",
        "OLLAMA_HOST": server.origin.removeprefix("http://"),
    }
    monkeypatch.setattr(os, "environ", os.environ | variables)

    for short in ("openai:a", "azure:b", "ollama:c"):
        await ask(short)

    assert server.paths == ["/v1/chat/completions", "/openai/v1/chat/completions", "/v1/chat/completions"]
    keys = [(headers.get("authorization"), headers.get("api-key")) for headers in server.headers]
    assert keys == [("Bearer sk-1", None), (None, "az-1"), (None, None)]
    assert [request["model"] for request in server.requests] == ["a", "b", "c"]


async def test_a_gateway_gets_its_own_query_headers_and_fields(server):
    await ask(
        {
            "base_url": f"{server.origin}/llm/chat/completions?api-version=1",
            "api_key": "unused",
            "headers": {"Authorization": "Token t", "X-Team": 7},
            "body": {"temperature": 0, "stream_options": None},
        }
    )

    assert server.paths == ["/llm/chat/completions?api-version=1"]
    assert (server.headers[0]["authorization"], server.headers[0]["x-team"]) == ("Token t", "7")
    assert server.requests[0]["temperature"] == 0 and "stream_options" not in server.requests[0]


def test_no_heavy_library_is_loaded_until_it_is_needed():
    code = "import sys, trunkline.models.settings, trunkline.tools.mcp.servers; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not {"mcp", "httpx2", "pydantic_ai", "openai"} & set(loaded.split())


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"provider": "azure", "base_url": "https://models.example"}, "azure.ai.openai"),
        ({"provider": "gemini"}, "gcp.gemini"),
        ({"provider": "bedrock"}, "aws.bedrock"),
        ({"provider": "openai-responses"}, "openai"),
        ({"base_url": "https://api.mistral.ai/v1"}, "mistral_ai"),
        ({"base_url": "https://europe-west4-aiplatform.googleapis.com/v1"}, "gcp.vertex_ai"),
        ({"base_url": "https://matrix.ai/v1"}, "openai"),
    ],
)
def test_the_provider_is_named_as_the_conventions_for_traces_name_it(given, name):
    assert build(given | {"name": "x", "api_key": "none"}).provider == name
