"""Getting a reply when the first try gives none: retries, then other models."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.errors import Failed
from trunkline.core.events import Failure
from trunkline.models.base import Model, ModelReply, ModelRequest, OnText
from trunkline.models.usage import count_lost_attempt

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 20


class _TextWatcher:
    """A callback that notes whether any text has gone out, after which a retry would say it twice."""

    def __init__(self, on_text: OnText) -> None:
        self._on_text = on_text
        self.began = False

    def __call__(self, text: str) -> None:
        self.began = True
        self._on_text(text)


class Resilient(Model):
    def __init__(self, choices: Sequence[tuple[Model, int]]) -> None:
        """`choices` holds the models in order, each with its number of retries."""
        self._choices = choices
        first = choices[0][0]
        self.name = first.name
        self.provider = first.provider
        self.window = first.window

    async def prepare(self) -> None:
        first = self._choices[0][0]
        await first.prepare()
        self.window = first.window

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        watcher = _TextWatcher(on_text)
        failures: list[Failure] = []
        for model, retries in self._choices:
            has_fallback = model is not self._choices[-1][0]
            try:
                return await _retrying(model, retries, request, watcher, has_fallback)
            except Failed as error:
                if watcher.began or len(self._choices) == 1:
                    raise
                failures.append(error.failure)
                log.warning("No reply from %r: %s. %r", model.name, error, error.failure.detail)
        text = f"{failures[0].text}, and no fallback model answered"
        raise Failed(replace(failures[0], text=text, retryable=any(each.retryable for each in failures)))


async def _retrying(
    model: Model, retries: int, request: ModelRequest, watcher: _TextWatcher, has_fallback: bool
) -> ModelReply:
    tries = 0
    while True:
        started = time.time()
        try:
            return await model.reply(request, watcher)
        except Failed as error:
            failure = error.failure
            if watcher.began:
                raise
            backoff = min(FIRST_PAUSE_SECONDS * 2**tries * random.uniform(0.5, 1), LONGEST_PAUSE_SECONDS)
            pause = backoff if failure.retry_after is None else failure.retry_after
            gives_up = not failure.retryable or tries == retries or pause > LONGEST_PAUSE_SECONDS
            if has_fallback or not gives_up:
                count_lost_attempt(model, request, failure, started)
            if gives_up:
                raise
        tries += 1
        await asyncio.sleep(pause)
