"""Getting a reply when the first try gives none: retries, a shorter history, then other models."""

import asyncio
import logging
import random
from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.errors import Failed
from trunkline.core.events import Failure
from trunkline.models.base import CHARACTERS_PER_TOKEN, Model, ModelReply, ModelRequest, OnText

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 20


class _Relay:
    """Notes whether any text has gone out, after which a second try would say it twice."""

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
        self.name, self.provider, self.window = first.name, first.provider, first.window

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        relay = _Relay(on_text)
        failures: list[Failure] = []
        for model, retries in self._choices:
            try:
                return await _persist(model, retries, _fitted(request, model) if failures else request, relay)
            except Failed as error:
                if relay.began or len(self._choices) == 1:
                    raise
                failures.append(error.failure)
                log.warning("No reply from %r: %s. %r", model.name, error, error.failure.detail)
        text = f"{failures[0].text}, and no fallback model answered"
        raise Failed(replace(failures[0], text=text, retryable=any(each.retryable for each in failures)))


async def _persist(model: Model, retries: int, request: ModelRequest, relay: _Relay) -> ModelReply:
    tries = 0
    while True:
        try:
            return await model.reply(request, relay)
        except Failed as error:
            failure = error.failure
            if relay.began:
                raise
            if failure.kind == "context_full" and (shorter := _without_older_turns(request)):
                request = shorter
                continue
            backoff = min(FIRST_PAUSE_SECONDS * 2**tries * random.uniform(0.5, 1), LONGEST_PAUSE_SECONDS)
            pause = backoff if failure.retry_after is None else failure.retry_after
            if not failure.retryable or tries == retries or pause > LONGEST_PAUSE_SECONDS:
                raise
        tries += 1
        await asyncio.sleep(pause)


def _without_older_turns(request: ModelRequest) -> ModelRequest | None:
    """The request less the older half of its earlier turns, or None if it has none."""
    starts = [at for at, message in enumerate(request.messages) if message.role == "user"]
    if len(starts) < 2:
        return None
    return replace(request, messages=request.messages[starts[len(starts) // 2] :])


def _fitted(request: ModelRequest, fallback: Model) -> ModelRequest:
    """The history was trimmed for the first model. A fallback may have less room, and cut in silence."""
    while fallback.window and estimated_tokens(request) > fallback.window * 0.85:
        if not (shorter := _without_older_turns(request)):
            break
        request = shorter
    return request


def estimated_tokens(request: ModelRequest) -> int:
    said = sum(len(message.text) + len(str(message.calls)) for message in request.messages)
    offered = sum(len(tool.description) + len(str(tool.parameters)) for tool in request.tools)
    return (len(request.instructions) + said + offered) // CHARACTERS_PER_TOKEN
