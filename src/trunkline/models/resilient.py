"""Getting a reply when the first try gives none: retries, then other models."""

import asyncio
import logging
import random
import time
from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.models.base import Model, ModelReply, ModelRequest, OnText
from trunkline.models.usage import count_lost_attempt

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 20


class Resilient(Model):
    def __init__(self, choices: Sequence[tuple[Model, int]]) -> None:
        """`choices` holds the models in order, each with its number of retries."""
        self._choices = choices
        first = choices[0][0]
        self.name = first.name
        self.provider = first.provider
        self.window = first.window
        self.takes_images = any(model.takes_images for model, _ in choices)

    async def prepare(self) -> None:
        first = self._choices[0][0]
        await first.prepare()
        self.window = first.window

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        has_begun = False  # Once text has gone out, another try would say it twice.

        def pass_on(text: str) -> None:
            nonlocal has_begun
            has_begun = True
            on_text(text)

        failures: list[Failure] = []
        for model, retries in self._choices:
            for tries in range(retries + 1):
                started = time.time()
                try:
                    return await model.reply(request, pass_on)
                except Failed as error:
                    failure = error.failure
                    pause = _pause_after(failure, tries)
                    gives_up = not failure.retryable or tries == retries or pause > LONGEST_PAUSE_SECONDS
                    if has_begun or (gives_up and len(self._choices) == 1):
                        raise
                if not gives_up or model is not self._choices[-1][0]:
                    count_lost_attempt(model, request, failure, started)
                if gives_up:
                    break
                await asyncio.sleep(pause)
            failures.append(failure)
            log.warning("No reply from %r: %s. %r", model.name, failure.text, failure.detail)
        text = lazy("{cause}, and no fallback model answered", cause=failures[0].text)
        raise Failed(replace(failures[0], text=text, retryable=any(each.retryable for each in failures)))


def _pause_after(failure: Failure, tries: int) -> float:
    backoff: float = min(FIRST_PAUSE_SECONDS * 2**tries * random.uniform(0.5, 1), LONGEST_PAUSE_SECONDS)
    return backoff if failure.retry_after is None else failure.retry_after
