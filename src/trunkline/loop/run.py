"""One turn of the tool loop: the model picks tools, they run at once, and it answers from their results."""

import asyncio
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from trunkline.config.settings import Settings
from trunkline.core.errors import Failed, MiddlewareError
from trunkline.core.events import Json, Notice, Question, Replace
from trunkline.core.failures import Failure
from trunkline.core.requests import Decision, action_digest
from trunkline.core.tools import Tool, ToolResult
from trunkline.core.tracing import mark_failed, span
from trunkline.core.translation import _, lazy
from trunkline.files.showing import TurnFiles
from trunkline.loop.history import latest_turns
from trunkline.loop.narration import going_on, request_behind, with_notes_for_calls
from trunkline.loop.recall import recall_tool
from trunkline.loop.reply import ReplyWriter
from trunkline.loop.retelling import RetellingFilter
from trunkline.loop.tool_runner import ToolRunner, refusal
from trunkline.matching.parts import parts_of
from trunkline.middleware.chain import Chain
from trunkline.models.adaptive import ANSWER_TOKENS
from trunkline.models.base import Message, Model, ModelReply, ModelRequest, ToolCall
from trunkline.models.conversation import without_signed_reasoning
from trunkline.models.history import READ_TOOL, fitted_history
from trunkline.models.tokens import estimate_messages, estimate_request, shortened_to_tokens
from trunkline.models.toolset import tools_tokens

log = logging.getLogger(__name__)

INTERRUPTED = "In an earlier turn this call was interrupted. Its outcome is unknown."
MATCHING_HISTORY_TOKENS = 4000
_REPEAT = "You have just made this very call, so it was not made again. Do not repeat it. Its result was:"


class TurnLimits(Settings):
    model_calls: int = Field(8, ge=1)
    """Model calls in one turn. The last one may only answer."""
    tool_calls: int = Field(32, ge=1)
    """Calls to agents and tools in one turn."""
    tokens: int = Field(200_000, ge=1)
    """Tokens in and out, over all of a turn's model calls. The earlier conversation counts once."""
    seconds: float = Field(1800, gt=0)
    """Time for the whole turn."""
    history_tokens: int = Field(50_000, ge=0)
    """The most of the earlier conversation that the model sees. A small window leaves less."""
    recent_tokens: int = Field(4000, ge=0)
    """The most of earlier answers that the model sees whole, besides the last turn's.
    Older ones are cut short, and it can read them again."""
    result_tokens: int = Field(8000, ge=100)
    """How much of one answer or result the model sees."""
    file_tokens: int = Field(20_000, ge=0)
    """How much of the attached files the model sees, in all. With 0, no file reaches a model."""


@dataclass(kw_only=True)
class ToolLoop:
    """Emits the reply's text and the tools' events, and a `Failure` if the turn cannot be finished."""

    model: Model
    middleware: Chain
    instructions: str
    runner: ToolRunner
    reply: ReplyWriter
    limits: TurnLimits
    files: TurnFiles
    response_format: Json | None = None
    shared_instructions: str = ""
    """The start of `instructions`, which is the same for every user."""
    background: Sequence[Message] = ()
    """Notes that go between the history and the request."""
    always_offers_recall: bool = False
    """Offer `read_message` before anything is cut too, so that the tools never change."""
    goes_on_after_decline: bool = True

    def __post_init__(self) -> None:
        self._messages = [Message("user", self.runner.request.text, attachments=self.files.attachments)]
        self._results: dict[int, ToolResult] = {}  # by the id() of their call; models repeat call ids
        self._latest: dict[str, ToolResult] = {}  # the results of the last round of calls, by their digests
        self._current: dict[str, ToolResult] = {}  # those of them that no other call has outdated
        self._shown = self.reply.text
        self._was_empty = False
        self._calls = 0
        self._model_calls = 0
        self._tokens = 0
        self._recall: Tool | None = None
        self._fittings: dict[tuple[int, float], list[Message]] = {}

    def add_result(self, call: ToolCall, result: ToolResult) -> None:
        """Take over a call that was made before the loop began."""
        self._messages.append(Message("assistant", calls=[call]))
        self._results[id(call)] = result
        self._record([call])

    async def run(self, history: Sequence[Message], first: Sequence[ToolCall] = ()) -> None:
        """Answer the request. `first` holds calls to make without asking the model."""
        try:
            async with asyncio.timeout(self.limits.seconds):
                ended = False
                if first:
                    ended = await self._call_all(Message("assistant", calls=first))
                elif decision := self.runner.request.decision:
                    ended = await self._decide(decision, history)
                while not ended:
                    ended = await self._step(history)
        except TimeoutError:
            self._fail(
                Failure(
                    "timeout", lazy("the turn timed out after {seconds:g} s", seconds=self.limits.seconds)
                )
            )
        except Failed as error:
            self._fail(error.failure)
        except MiddlewareError as error:
            self.reply.emit(Failure("failed", str(error)))

    @property
    def notices(self) -> list[Notice]:
        """What the user must be told of the calls, beside the answer."""
        return [notice for result in self._results.values() for notice in result.notices]

    def transcript(self) -> list[Message]:
        """Return this turn as later turns see it: every call answered, and no failure shown as current."""
        lasting: list[Message] = []
        for message in self._messages:
            if message.role == "tool":
                continue
            lasting.append(without_signed_reasoning(message))
            for call in message.calls:
                result = self._results.get(id(call), ToolResult(INTERRUPTED, failed=True))
                lasting.append(self._as_message(call, result, result.later or result.text))
        return self.runner.secrets.removed_from(lasting)

    async def _step(self, history: Sequence[Message]) -> bool:
        """Call the model once, and run the tools that it picks. Return whether the turn is over."""
        limits = self.limits
        if self._tokens >= limits.tokens:
            raise Failed(
                Failure(
                    "limit", lazy("the turn reached its limit of {tokens:,} tokens", tokens=limits.tokens)
                )
            )
        may_call = self._model_calls < max(1, limits.model_calls - 1) and self._calls < limits.tool_calls
        if self._model_calls >= limits.model_calls:
            raise Failed(
                Failure(
                    "limit",
                    lazy(
                        "the turn reached its limit of {model_calls} model calls",
                        model_calls=limits.model_calls,
                    ),
                )
            )
        await self.model.prepare()
        await self.files.prepare(history, self.instructions, self.runner.tools)
        earlier = self._fitted(history)
        messages = [*earlier, *self.background, *self._messages]
        if self.model.is_language_model:
            messages = with_notes_for_calls(messages)
        tools = self.runner.tools
        context = self.runner.context()
        request = ModelRequest(self.instructions, messages, tools, context, may_call, self.response_format)
        request.shared_instructions = self.shared_instructions
        reply = await self.files.call_model(request, self._ask_model)
        if self._model_calls > 1:
            self._tokens -= min(estimate_messages(earlier), reply.input_tokens)
        if reply.message.calls:
            if not may_call:
                raise Failed(
                    Failure("limit", lazy("the turn reached its limit on model calls or tool calls"))
                )
            return await self._call_all(reply.message)
        if reply.message.text.strip():
            self._messages.append(reply.message)
        if reply.cut_off:
            raise Failed(Failure("limit", lazy("the model's answer was cut off before its end")))
        if reply.asks:
            self.reply.emit(Question(reply.message.text))
        elif not reply.message.text.strip():
            return self._ends_without_words()
        return True

    def _ends_without_words(self) -> bool:
        """Act on an empty reply. Returns False to have the model try once more."""
        is_told = bool(self.notices or self._shown)
        has_answers = any(result.value and _is_for_reply(result) for result in self._results.values())
        may_retry = self.model.is_language_model and self._model_calls < self.limits.model_calls
        # Beside a failure, silence is a model's way of not telling it twice.
        is_needed = not is_told or (has_answers and not self._failures())
        if may_retry and is_needed and not self._was_empty:
            self._was_empty = True
            return False
        if not is_told:
            raise Failed(Failure("failed", lazy("the model gave an empty answer"), retryable=True))
        self._show_results()
        return True

    def _fitted(self, history: Sequence[Message]) -> list[Message]:
        """Return the history as the model sees it, and offer the tool that reads what is cut from it."""
        if not self.model.is_language_model:
            return latest_turns(history, min(self.limits.history_tokens, MATCHING_HISTORY_TOKENS))
        if not self.limits.history_tokens:
            return []
        tools = self.runner.tools
        # A model that is offered no tools may be unable to call any.
        if not tools or any(tool.name == READ_TOOL and tool is not self._recall for tool in tools):
            return self._fit(history, math.inf)
        self._recall = self._recall or recall_tool(history)
        earlier = self._fit(history, self.limits.recent_tokens)
        if self._recall not in tools and (self.always_offers_recall or earlier != history):
            self.runner.tools = [*tools, self._recall]
        return earlier

    def _fit(self, history: Sequence[Message], recent: float) -> list[Message]:
        """Each step of a turn has the same history, and most have the same room."""
        limits = self._history_room(), recent
        if limits not in self._fittings:
            self._fittings[limits] = fitted_history(history, *limits)
        return self._fittings[limits]

    def _history_room(self) -> int:
        window = self.model.window
        if window is None:
            return self.limits.history_tokens
        current = [*self.background, *self._messages]
        fixed = estimate_request(ModelRequest(self.instructions, current, (), self.runner.context()))
        room = window - fixed - tools_tokens(self.runner.tools, window) - ANSWER_TOKENS
        return min(self.limits.history_tokens, room - self.files.size)

    def _as_message(self, call: ToolCall, result: ToolResult, text: str) -> Message:
        tokens = min(self.limits.result_tokens, (self.model.window or 10**9) // 4)
        text = shortened_to_tokens(text, tokens)
        message = Message("tool", text, call_id=call.id, value=result.value, failed=result.failed)
        message.extra = {"asks": True} if result.asks else None
        message.has_notices = bool(result.notices)
        return message

    async def _ask_model(self, request: ModelRequest) -> ModelReply:
        name = self.model.name
        self._model_calls += 1
        self.reply.new_paragraph()
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": name}
        attributes["gen_ai.provider.name"] = self.model.provider
        with span(f"chat {name}", attributes, kind="CLIENT") as current:
            try:
                reply = await self._call_model(request)
            except Failed as error:
                mark_failed(current, error.failure.kind)
                raise
            self._tokens += reply.input_tokens + reply.output_tokens
            if reply.replaces_text:
                self.reply.emit(Replace(reply.message.text))
            if current:
                current.set_attribute("gen_ai.provider.name", reply.provider or self.model.provider)
                current.set_attribute("gen_ai.usage.cache_read.input_tokens", reply.cached_tokens)
                current.set_attribute("gen_ai.response.model", reply.model or name)
                current.set_attribute("gen_ai.usage.input_tokens", reply.input_tokens)
                current.set_attribute("gen_ai.usage.output_tokens", reply.output_tokens)
        return reply

    async def _call_model(self, request: ModelRequest) -> ModelReply:
        failures = self._failures()
        if self.response_format or not (self.model.is_language_model and (failures or self._shown)):
            return await self.middleware.call_model(self.model, request, self.reply.write)
        news = RetellingFilter(self.reply.write, self._shown, failures)
        try:
            return await self.middleware.call_model(self.model, request, news.write)
        finally:
            news.flush()

    def _failures(self) -> list[Notice]:
        return [notice for notice in self.notices if notice.kind in ("failure", "tool_error")]

    async def _call_all(self, message: Message) -> bool:
        calls = message.calls
        self._messages.append(message)
        for call in calls:
            if tool := self.runner.find(call.name):
                self.runner.secrets.note_call(call, tool)
        self.reply.new_paragraph()
        digests = list(map(self._digest, calls))
        known = self._latest if self._latest.keys() <= set(digests) else self._current
        fresh: dict[str, ToolCall] = {}
        for digest, call in zip(digests, calls, strict=True):
            if digest not in known:
                fresh.setdefault(digest, call)
        await self._call_at_once(list(fresh.values()))
        results = known | {digest: self._results[id(call)] for digest, call in fresh.items()}
        self._latest = {digest: results[digest] for digest in digests}
        if fresh:  # A call may give another result after any other, or beside one that writes.
            writes = [digest for digest, call in fresh.items() if self._writes(call)]
            self._current = {digest: results[digest] for digest in writes or fresh}
        for digest, call in zip(digests, calls, strict=True):
            if fresh.get(digest) is not call:
                self._results[id(call)] = _repeated(self._latest[digest])
        return self._record(calls)

    async def _call_at_once(self, calls: Sequence[ToolCall]) -> None:
        if len(calls) == 1:
            await self._call(calls[0], sole=not any(map(_is_for_reply, self._results.values())))
            return
        try:
            async with asyncio.TaskGroup() as group:
                for call in calls:
                    group.create_task(self._call(call, sole=False))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _writes(self, call: ToolCall) -> bool:
        tool = self.runner.find(call.name)
        return tool is not None and tool.writes

    def _digest(self, call: ToolCall) -> str:
        """Local matching repeats a call only where the user did."""
        if not self.model.is_language_model:
            return call.id
        tool = self.runner.find(call.name)
        arguments = call.arguments | {"final": None} if tool and tool.delegates else call.arguments
        return action_digest(f"{call.name} {call.problem}", arguments)

    def _record(self, calls: Sequence[ToolCall]) -> bool:
        """Add the calls' results to the conversation. Returns whether they end the turn."""
        results = [self._results[id(call)] for call in calls]
        for call, result in zip(calls, results, strict=True):
            self._messages.append(self._as_message(call, result, result.text))
        return all(result.final for result in results)

    async def _call(self, call: ToolCall, sole: bool) -> None:
        self._calls += 1
        if self._calls > self.limits.tool_calls:
            result = refusal(f"The call was not made: a turn may make {self.limits.tool_calls} calls.")
        else:
            result = await self.runner.call(call, sole)
        self._results[id(call)] = result

    async def _decide(self, decision: Decision, history: Sequence[Message]) -> bool:
        """Act on a person's decision. The model has no say in what runs, but then finishes the request."""
        action, tool = await self.runner.settle(decision)
        approval = action.approval
        asked = request_behind(history, approval.tool) if self.model.is_language_model else ""
        if tool is None:
            told = _("Declined, so nothing was done: {summary}", summary=approval.summary)
            return self._decline(told, asked)
        if asked:
            self._messages[0].text = going_on(self._messages[0].text, asked)
        call = ToolCall(approval.id, approval.tool, dict(approval.arguments))
        self._calls += 1
        self._messages.append(Message("assistant", calls=[call]))
        self._results[id(call)] = await self.runner.call_approved(tool, action, call)
        self._latest = {self._digest(call): self._results[id(call)]}
        return self._record([call])

    def _decline(self, told: str, asked: str) -> bool:
        """Only a request of several parts is worth a call to the model. Returns whether the turn is over."""
        self.reply.write(told)
        if len(parts_of(asked)) < 2 or not self.goes_on_after_decline:
            self._messages.append(Message("assistant", told))
            return True
        self._shown = told
        event = f"(The user has been told this, so reply with nothing unless there is more: {told})"
        self._messages[0].text = going_on(event, asked)
        return False

    def _show_results(self) -> None:
        """What agents answered, even in part, is not lost with the model that was to word it."""
        for result in self._results.values():
            if isinstance(result.value, str) and (result.notices or not result.failed):
                self.reply.add_paragraph(result.value)

    def _fail(self, failure: Failure) -> None:
        log.warning("The turn failed (%s): %r", failure.kind, f"{failure.text} {failure.detail}".strip())
        if not self.reply.text or self._messages[-1].role == "tool":
            self._show_results()
        self.reply.emit(failure)


def _is_for_reply(result: ToolResult) -> bool:
    """A refused call has nothing for the reply. One that failed with a notice may have begun to answer."""
    return not result.interim and (not result.failed or bool(result.notices and result.value))


def _repeated(result: ToolResult) -> ToolResult:
    later = "It repeated the call before it, and was not made again."
    return replace(result, text=f"{_REPEAT}\n{result.text}", notices=(), later=later, interim=True)
