"""Recognising an OpenAI-compatible server, and choosing its model."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import orjson
from yarl import URL

from trunkline.a2a.client.failures import failure_of_status
from trunkline.a2a.client.fetch import Fetched
from trunkline.a2a.client.values import as_dict, line
from trunkline.connectors.base import AgentReport, Link, UrlConnector, unusable
from trunkline.connectors.openai.agent import OpenAIAgent
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.agents import Agent
from trunkline.core.cards import Card
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.models.providers import CHAT_PATH, RESPONSES_PATH
from trunkline.net.http import Access, Http
from trunkline.net.schemes import Scheme

FETCH_SECONDS = 10
MAX_LIST_BYTES = 8 * 2**20
MAX_MODELS = 1000
MODELS_NAMED = 10

_DESCRIPTION = "A chat assistant for general questions."
_API_PATH = re.compile(f"({CHAT_PATH}|{RESPONSES_PATH}|/models)?/*$")
_NOT_FOR_CHAT = re.compile(r"embed|rerank|whisper|\btts\b|dall-e|moderation", re.IGNORECASE)


class OpenAIConnector(UrlConnector):
    kind = "openai"
    label = "an OpenAI-compatible endpoint"
    keys = ("model",)
    is_stateless = True
    takes_any_question = True
    schemes = (Scheme("bearer"),)

    async def fetch(
        self, settings: ConnectorSettings, http: Http, access: Access, etag: str | None
    ) -> Fetched:
        try:
            async with asyncio.timeout(FETCH_SECONDS):
                base, models = await _search(settings, http, access)
        except TimeoutError:
            text = f"listing its models timed out after {FETCH_SECONDS} s"
            raise Failed(Failure("timeout", text, retryable=True)) from None
        if any(model.get("owned_by") == "trunkline" for model in models):
            text = "it is another Trunkline, which is added only as an A2A agent, by its URL without /v1"
            raise Failed(Failure("rejected", text))
        # The rest of a list changes with every request, and would be stored anew each time.
        names = dict.fromkeys(line(model["id"], 500) for model in models[:MAX_MODELS])
        return Fetched(orjson.dumps(list(names)), str(base))

    def read(self, raw: bytes, source: str, settings: ConnectorSettings) -> AgentReport:
        listed = orjson.loads(raw)
        models = [name for name in listed if not _NOT_FOR_CHAT.search(name)] or listed
        model = settings.model or (models[0] if len(models) == 1 else "")
        # A local server may name its model by the path of a file.
        name = re.split(r"[/\\]", model)[-1].removesuffix(".gguf")[:100] or "chat"
        uses_responses = URL(settings.url).path.rstrip("/").endswith(RESPONSES_PATH)
        endpoint = _under(URL(source), RESPONSES_PATH if uses_responses else CHAT_PATH)
        dialect = "Responses" if uses_responses else "Chat Completions"
        report = AgentReport(Card(name, _DESCRIPTION), str(endpoint), dialect, models=models, parsed=model)
        named = ", ".join(models[:MODELS_NAMED]) + (", …" if len(models) > MODELS_NAMED else "")
        if models and not model:
            report.lacks = f"it has {len(models):,} models. Set `model` to the one to ask: {named}"
        elif not listed:
            report.warnings.append("The server lists no models, so only a test shows that it answers.")
        elif model not in listed:
            report.warnings.append(f"The server does not list the model {model!r}. It lists: {named}.")
        return report

    def connect(self, report: AgentReport, link: Link) -> Agent:
        return OpenAIAgent(report.card, report.endpoint, report.parsed, link)


def _under(base: URL, path: str) -> URL:
    return base.with_path(base.raw_path.rstrip("/") + path, encoded=True, keep_query=True)


def _bases(url: URL) -> list[URL]:
    """People paste a server's root, its `/v1`, or the URL of one of its APIs."""
    path = _API_PATH.sub("", url.raw_path, count=1)
    base = url.with_path(path, encoded=True, keep_query=True)
    if path.endswith("/v1") or path != url.raw_path.rstrip("/"):
        return [base]
    return [base, _under(base, "/v1")] if path else [_under(base, "/v1"), base]


async def _search(settings: ConnectorSettings, http: Http, access: Access) -> tuple[URL, list[Any]]:
    """Return the base URL of the API and the models that it lists, by GET requests alone."""
    url = URL(settings.url)
    bases = _bases(url)
    is_declared = (
        settings.kind or settings.model or url.path.rstrip("/").endswith((CHAT_PATH, RESPONSES_PATH))
    )
    refusal = None
    for base in bases:
        status, models = await _list_models(base, http, access)
        if any(model.get("object") == "model" or "owned_by" in model for model in models):
            return base, models
        # A key may be allowed to chat and not to list, and a user's own key is not at hand here.
        is_excused = is_declared and (status == 403 or (status == 401 and settings.signs_in_each_user))
        is_failing = status >= 502 or (status == 500 and not settings.model)
        if is_failing or (status in (401, 403, 429) and not is_excused):
            refusal = refusal or failure_of_status(status)
        elif (status != 405 and await _takes_only_posts(base, http, access)) or (models and is_declared):
            return base, models
    if refusal:
        raise Failed(refusal)
    if is_declared:
        return bases[0], []
    tried = " or ".join(_under(base, "/models").raw_path for base in bases)
    raise unusable(f"no list of models was found at {tried}")


async def _list_models(base: URL, http: Http, access: Access) -> tuple[int, list[Any]]:
    listed: Any = None
    async with http.request("GET", str(_under(base, "/models")), access) as response:
        if response.status == 200 and not response.is_event_stream:
            with suppress(ValueError):
                listed = orjson.loads(await response.read(MAX_LIST_BYTES, "its list of models"))
    listed = as_dict(listed).get("data", listed)
    models = listed if isinstance(listed, list) else []
    return response.status, [model for model in models if isinstance(as_dict(model).get("id"), str)]


async def _takes_only_posts(base: URL, http: Http, access: Access) -> bool:
    """Many bots list no models, but show that they have one of the APIs by refusing a GET for it."""
    # Any API, such as one for surveys, may have /responses.
    for path in (CHAT_PATH, RESPONSES_PATH) if base.path.endswith("/v1") else (CHAT_PATH,):
        async with http.request("GET", str(_under(base, path)), access) as response:
            if response.status == 405:
                return True
    return False
