"""The way into local matching. Cheap to import and to construct: the model loads only when asked for."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from typing import Literal

from trunkline.matching.background import in_background
from trunkline.matching.encoder import Encoder, load
from trunkline.matching.index import Choice, Index, Match, Overlap, T
from trunkline.matching.text import bounded, words

__all__ = ["DEFAULT_EMBEDDINGS", "Choice", "Index", "Match", "Matcher", "Overlap"]

DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"


@cache
def _loading(name: str) -> Future[Encoder]:
    return in_background(lambda: load(name))


class Matcher:
    def __init__(self, embeddings: str | None = DEFAULT_EMBEDDINGS) -> None:
        self.embeddings = embeddings
        self._model: Future[Encoder] | None = None

    def start(self) -> None:
        if self.embeddings:
            self._model = _loading(self.embeddings)

    async def prepare(self) -> None:
        self.start()
        if self._model:
            await asyncio.gather(asyncio.wrap_future(self._model), return_exceptions=True)

    @property
    def _encoder(self) -> Encoder | None:
        model = self._model
        return model.result() if model and model.done() and not model.exception() else None

    @property
    def mode(self) -> Literal["semantic", "lexical"]:
        return "semantic" if self._encoder else "lexical"

    @property
    def notice(self) -> str | None:
        if self._model and self._model.done() and self._model.exception():
            return f"The embedding model {self.embeddings} could not be loaded, so matching is by words."
        return None

    def index(self, candidates: Sequence[T]) -> Index[T]:
        return Index(tuple(candidates), self.similarities)

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        if encoder := self._encoder:
            vector = encoder.encode(bounded(query))
            return [float(encoder.remembered(bounded(text)) @ vector) for text in texts]
        asked = set(words(query))
        return [len(asked & set(words(text))) / (len(asked) or 1) for text in texts]
