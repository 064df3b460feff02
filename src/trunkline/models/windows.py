"""Asking a server how many tokens its model can take."""

import asyncio
import logging
import math
import re
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import orjson

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.models.providers import PROVIDERS, Endpoint
from trunkline.net.http import Http

log = logging.getLogger(__name__)

OLLAMA_WINDOW = 4096
_TELLING_PROVIDERS = ("llamacpp", "ollama", "vllm")
_REFRESH_SECONDS = 300
_TIMEOUT_SECONDS = 2
_MAX_BYTES = 2**20


class Window:
    """The configured window, or else the one that the server reports. A server may restart with another."""

    def __init__(self, endpoint: Endpoint, http: Http) -> None:
        self._endpoint = endpoint
        self._http = http
        self._root = endpoint.url_of("").partition("?")[0].removesuffix("/v1")
        self._lock = asyncio.Lock()
        self._is_ollama = endpoint.provider == "ollama"
        self._known = endpoint.window
        self._may_know_more = False
        is_unknown = endpoint.provider in ("", "openai") and endpoint.url != PROVIDERS["openai"].url
        may_tell = is_unknown or endpoint.provider in _TELLING_PROVIDERS
        self._due = 0.0 if may_tell and not endpoint.window else math.inf

    @property
    def tokens(self) -> int | None:
        return self._known or (OLLAMA_WINDOW if self._is_ollama else None)

    @property
    def is_binding(self) -> bool:
        """Whether a longer prompt must not be sent. Other servers refuse one themselves, and count better."""
        return bool(self._endpoint.window or (self._is_ollama and self._known))

    async def refresh(self) -> None:
        if time.monotonic() < self._due:
            return
        async with self._lock:
            if time.monotonic() >= self._due:
                self._may_know_more = await self._ask()
                self._due = time.monotonic() + _REFRESH_SECONDS

    def note_reply(self) -> None:
        """The server is up and has loaded the model, so it may know what it did not when it was asked."""
        if self._may_know_more:
            self._due = 0.0

    async def _ask(self) -> bool:
        """Ask, and return whether the server may soon know more: it is starting, or is loading the model."""
        found = None
        try:
            # Whatever answers may be another kind of server, with replies of another shape.
            with suppress(TimeoutError, ValueError, TypeError, AttributeError, LookupError):
                async with asyncio.timeout(_TIMEOUT_SECONDS):
                    found = await (self._from_ollama() if self._is_ollama else self._from_model_list())
        except Failed as error:
            return error.failure.retryable
        if type(found) is int and found > 0 and found != self._known:
            log.info("The model %r has a window of %d tokens.", self._endpoint.label, found)
            self._known = found
            # Ollama reloads a model that another client loaded with another window, and may cap `num_ctx`.
            return self._is_ollama
        return found is None and (self._is_ollama or self._endpoint.provider in _TELLING_PROVIDERS)

    async def _from_model_list(self) -> Any:
        name = self._endpoint.name
        listed = (await self._get(self._endpoint.url_of("/models"))).get("data") or []
        models = [each for each in listed if each.get("id") == name] or listed
        model = models[0] if len(models) == 1 else {}
        if any(each.get("owned_by") == "library" for each in listed):
            self._is_ollama = True
            return await self._from_ollama()
        if found := model.get("max_model_len") or (model.get("meta") or {}).get("n_ctx"):
            return found
        if self._endpoint.provider == "llamacpp" or model.get("owned_by") == "llamacpp":
            properties = await self._get(f"{self._root}/props" + (f"?model={quote(name)}" if name else ""))
            return properties["default_generation_settings"]["n_ctx"]
        return None

    async def _from_ollama(self) -> Any:
        """The length that a model was trained for says nothing: Ollama loads it with what memory allows."""
        name = self._endpoint.name
        for model in (await self._get(f"{self._root}/api/ps")).get("models") or ():
            loaded = (model.get("name") or model["model"]).lower()
            if loaded in (name.lower(), f"{name.lower()}:latest") and model.get("context_length"):
                return model["context_length"]
        shown = await self._get(f"{self._root}/api/show", {"model": name})
        if setting := re.search(r"^num_ctx\s+(\S+)", shown.get("parameters") or "", re.M):
            return int(float(setting[1]))  # A million is written as 1e+06.
        if shown.get("remote_host") or name.endswith((":cloud", "-cloud")):
            lengths = (value for key, value in shown["model_info"].items() if key.endswith(".context_length"))
            return next(lengths, None)
        return None

    async def _get(self, url: str, query: Json | None = None) -> Any:
        async with self._http.request(
            "POST" if query else "GET",
            url,
            self._endpoint.access,
            body=orjson.dumps(query) if query else None,
            private_headers=self._endpoint.request_headers,
        ) as response:
            return orjson.loads(await response.read(_MAX_BYTES)) if response.status == 200 else {}
