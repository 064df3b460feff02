"""The way into local matching. Cheap to import and to construct: the model loads only when asked for."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, Literal
from weakref import WeakValueDictionary

from trunkline.core.translation import _
from trunkline.matching.background import in_background
from trunkline.matching.encoder import Encoder, load
from trunkline.matching.index import Index, T
from trunkline.matching.sharing import Candidate, Layout, Layouts
from trunkline.matching.text import bounded

DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"

_models: dict[str, Future[Encoder]] = {}


class Matcher:
    """A matcher that goes by meaning once its model is loaded, and by words until then.

    `embeddings` is a Hugging Face repository or a folder. With None, matching is always by words.
    """

    def __init__(self, embeddings: str | None = DEFAULT_EMBEDDINGS) -> None:
        self.embeddings = embeddings
        self.patient = False
        """Whether a query waits for a large fleet to be embedded, as it does after `prepare`."""
        self._model: Future[Encoder] | None = None
        self._layouts = Layouts()
        self._indexes: WeakValueDictionary[Layout, Index[Any]] = WeakValueDictionary()

    def start(self) -> None:
        """Begin to fetch and load the model, which the whole process shares."""
        name = self.embeddings
        if self._model or not name:
            return
        known = _models.get(name)
        if known is None or (known.done() and known.exception()):
            _models[name] = in_background(partial(load, name))
        self._model = _models[name]

    async def prepare(self) -> None:
        """Wait until the model is loaded, or until `notice` says why it cannot be."""
        self.start()
        self.patient = True
        if self._model and not self._model.done():
            with suppress(Exception):
                await asyncio.wrap_future(self._model)

    @property
    def encoder(self) -> Encoder | None:
        model = self._model
        return model.result() if model and model.done() and not model.exception() else None

    @property
    def mode(self) -> Literal["semantic", "lexical"]:
        return "semantic" if self.encoder else "lexical"

    @property
    def notice(self) -> str | None:
        """What to tell the user when the model could not be had."""
        error = self._model.exception() if self._model and self._model.done() else None
        if not error:
            return None
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        return _(
            "The embedding model {model} could not be loaded ({cause}), so messages are matched "
            "by their words alone, which is less accurate.",
            model=self.embeddings,
            cause=cause,
        )

    def index(self, candidates: Sequence[T]) -> Index[T]:
        """Index some candidates. This is cheap on every turn, if they are the same or nearly so."""
        layout = self._layouts.of(candidates)
        return self._indexes.setdefault(layout, Index(self, tuple(candidates), layout))

    def share(self, candidates: Sequence[Candidate]) -> None:
        """Name the candidates that many indexes hold, so that their skills are prepared only once.

        Any candidate whose `skills` is the same object as one of theirs counts as that one.
        """
        self._layouts.share(candidates)

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        """Rate how alike the query and each text are, up to 1. This blocks, and is safe on any thread."""
        from trunkline.matching import lexical, semantic

        if encoder := self.encoder:
            return semantic.meanings_of(encoder).similarities(bounded(query), texts)
        return lexical.similarities(bounded(query), texts) if texts else []
