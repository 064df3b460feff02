"""One model at one server, which is sent each request in the form that it is known to accept."""

import logging
from collections.abc import Mapping
from dataclasses import replace

from trunkline.core.errors import Failed
from trunkline.core.text import well_formed
from trunkline.models import failures
from trunkline.models.base import Model, ModelReply, ModelRequest, OnText
from trunkline.models.cache_marks import mark_field
from trunkline.models.client import ApiClient, ApiRequest
from trunkline.models.conversation import prepare_messages
from trunkline.models.failures import Refusal
from trunkline.models.fields import LENGTH_FIELDS, request_fields
from trunkline.models.fitting import fitted
from trunkline.models.providers import Endpoint
from trunkline.models.quirks import CHAT_ONLY_FIELDS, Quirks, known_quirks, may_start_in_thought
from trunkline.models.reading import ReplyReader
from trunkline.models.remedies import ModelAttempt, remedy_for, with_what_helped
from trunkline.models.tokens import prompt_tokens
from trunkline.models.toolset import Toolset
from trunkline.models.windows import Window
from trunkline.net.http import Http

log = logging.getLogger(__name__)

ANSWER_TOKENS = 512  # kept free in a model's window
_MAX_ATTEMPTS = 20
_ESTIMATE_MARGIN = 1.2
_REPLIES_TO_HOLD = 3


class AdaptiveModel(Model):
    """A model that answers a refusal with the remedy that its reason suggests, and remembers what worked."""

    def __init__(self, endpoint: Endpoint, http: Http, clients: Mapping[str, ApiClient]) -> None:
        self.name = endpoint.label
        self.provider = endpoint.vendor
        self._endpoint = endpoint
        self._clients = clients
        self.takes_images = endpoint.vision is not False
        self._quirks = replace(
            known_quirks(endpoint), cache_mark=mark_field(endpoint), vision=endpoint.vision
        )
        self._window = Window(endpoint, http)
        self._warned_of_cuts = False
        # Where a template opens the <think> tag itself, a reply is held until the closing one.
        self._replies_to_hold = _REPLIES_TO_HOLD if may_start_in_thought(endpoint) else 0
        limits = [endpoint.body.get(name) for name in LENGTH_FIELDS]
        self._answer_tokens = max([ANSWER_TOKENS, *(limit for limit in limits if isinstance(limit, int))])
        self.window = self._window.tokens

    async def prepare(self) -> None:
        before = self._window.tokens
        await self._window.refresh()
        if self._window.tokens != before:
            self._quirks = replace(self._quirks, window=None)
            self.window = self._window.tokens

    async def reply(self, request: ModelRequest, on_text: OnText) -> ModelReply:
        await self.prepare()
        attempt = ModelAttempt(request, self._quirks)
        if self._quirks.vision is False:
            attempt = attempt.without_images()
        tried: list[ModelAttempt] = []
        refusals: list[Refusal] = []
        while True:
            attempt, toolset = self._fitted(attempt)
            prompt = self._prompt(attempt, toolset)
            reader = ReplyReader(request, toolset, on_text, self._replies_to_hold > 0)
            try:
                reply = await self._clients[attempt.quirks.api].send(prompt, reader.feed)
                break
            except Refusal as refusal:
                tried.append(attempt)
                refusals.append(refusal)
                may_retry = not reader.has_shown_text and len(refusals) < _MAX_ATTEMPTS
                changed = remedy_for(tried, prompt, refusal) if may_retry else None
                if changed is None:
                    raise _with_every_reason(refusals) from None
                attempt = changed
        reply.cached_tokens = min(reply.cached_tokens, reply.input_tokens)
        self._warn_of_a_cut_prompt(reply.input_tokens, attempt.request)
        reader.finish(reply)
        self._window.note_reply()
        if refusals:
            self._learn([*tried, attempt], refusals)
        if attempt.quirks.api == "responses" and self._quirks.responses_api != "works":
            self._quirks = replace(self._quirks, responses_api="works")
        if attempt.has_images:
            self._quirks = replace(self._quirks, vision=True)
        reply.missed_images = attempt.lacks_images
        if reader.thoughts.found_unopened:
            self._replies_to_hold = _REPLIES_TO_HOLD
        elif self._replies_to_hold and not reply.message.calls:
            self._replies_to_hold -= 1
        reply.model = self.name
        reply.provider = self.provider
        return reply

    def _window_under(self, quirks: Quirks) -> int | None:
        return min(filter(None, (self._window.tokens, quirks.window)), default=None)

    def _fitted(self, attempt: ModelAttempt) -> tuple[ModelAttempt, Toolset]:
        """Some servers cut a long prompt in silence, so it is fitted to the window here."""
        window = self._window_under(attempt.quirks)
        toolset = Toolset(attempt.request, attempt.quirks, window)
        if window is None:
            return attempt, toolset
        room = window - toolset.tokens - min(self._answer_tokens, window // 4)
        request = fitted(attempt.request, room)
        size = prompt_tokens(request) + toolset.tokens
        if self._window.is_binding and size > window * _ESTIMATE_MARGIN:
            raise failures.too_small(f"The request has about {size:,} tokens, and the window {window:,}.")
        return replace(attempt, request=request), toolset

    def _prompt(self, attempt: ModelAttempt, toolset: Toolset) -> ApiRequest:
        request = attempt.request
        quirks = attempt.quirks
        # Without tool_choice, the only way to get an answer is to withhold the tools.
        offers_tools = request.may_call or "tool_choice" not in quirks.refused_fields
        tools = toolset.declarations if offers_tools else []
        # Many servers enforce a format on the whole reply, which would rule out calls.
        sends_format = not request.tools and "response_format" not in attempt.omitted_fields
        sent = request_fields(self._endpoint, quirks, request.response_format if sends_format else None)
        for name in attempt.omitted_fields - {"response_format"}:
            sent.pop(name, None)
        if not tools:
            sent.pop("parallel_tool_calls", None)
        messages = prepare_messages(request.messages, toolset, quirks)
        instructions = well_formed(request.instructions)
        shared = request.shared_instructions if instructions.startswith(request.shared_instructions) else ""
        return ApiRequest(instructions, len(shared), messages, tools, request.may_call, sent, quirks)

    def _learn(self, attempts: list[ModelAttempt], refusals: list[Refusal]) -> None:
        known = self._quirks
        self._quirks = with_what_helped(known, attempts, refusals)
        changes = [name for name, old in vars(known).items() if getattr(self._quirks, name) != old]
        worked = attempts[-1].quirks
        self.window = self._window_under(self._quirks)
        unused = worked.refused_fields | (CHAT_ONLY_FIELDS if worked.api == "responses" else frozenset())
        log.warning(
            "The model %r answered a changed request, after refusing: %r. "
            "Remembered: %s. Left out of its body setting: %s.",
            self.name,
            _with_every_reason(refusals).failure.detail,
            ", ".join(changes) or "nothing",
            ", ".join(sorted(unused & self._endpoint.body.keys())) or "nothing",
        )

    def _warn_of_a_cut_prompt(self, read: int, request: ModelRequest) -> None:
        characters = len(request.instructions) + sum(len(message.text) for message in request.messages)
        # No tokenizer packs more than about eight characters of ordinary text into a token.
        if characters > 8192 and 0 < read < characters / 8 and not self._warned_of_cuts:
            self._warned_of_cuts = True
            log.warning(
                "The model %r read %d tokens of about %d, so its server may be cutting prompts. Raise its "
                "context length (for Ollama, OLLAMA_CONTEXT_LENGTH), or set the model's window to match.",
                *(self.name, read, prompt_tokens(request)),
            )


def _with_every_reason(refusals: list[Refusal]) -> Failed:
    """Add the earlier reasons to the last refusal: the first may be the one that the operator can fix."""
    reasons = dict.fromkeys(filter(None, (each.failure.detail for each in reversed(refusals))))
    return Failed(replace(refusals[-1].failure, detail="\nBefore that: ".join(reasons)[:3000]))
