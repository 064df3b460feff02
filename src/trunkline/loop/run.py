"""One turn of the tool loop: the model picks tools, they run at once, and it answers from their results."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field

from trunkline.config.settings import Settings
from trunkline.core.errors import Failed, ToolError, Unavailable
from trunkline.core.events import (
    Approval,
    CallEnded,
    CallStarted,
    Effect,
    Emit,
    Failure,
    Json,
    Notice,
    Outcome,
    Question,
    Replace,
)
from trunkline.core.masking import has_secrets
from trunkline.core.requests import Decision, Request, new_id
from trunkline.core.text import clipped
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.core.tracing import mark_failed, span
from trunkline.loop.approvals import Approvals, NoLongerPending
from trunkline.loop.history import trimmed
from trunkline.loop.reply import ReplyWriter
from trunkline.loop.secrets import CallSecrets
from trunkline.models.adaptive import ANSWER_TOKENS
from trunkline.models.base import Message, Model, ModelReply, ModelRequest, ToolCall
from trunkline.models.conversation import without_signed_reasoning
from trunkline.models.tokens import estimate_request, shortened_to_tokens
from trunkline.models.toolset import tools_tokens
from trunkline.models.usage import counted_reply
from trunkline.store.actions import Action

log = logging.getLogger(__name__)

_CHANGED = "It has changed since it was shown, so nothing was done. Ask again if you want this:"
INTERRUPTED = "In an earlier turn this call was interrupted. Its outcome is unknown."
MAX_REASON = 500


class TurnLimits(Settings):
    model_calls: int = Field(8, ge=1)
    """Model calls in one turn. The last one may only answer."""
    tool_calls: int = Field(32, ge=1)
    """Calls to agents and tools in one turn."""
    tokens: int = Field(200_000, ge=1)
    """Tokens in and out, over all of a turn's model calls."""
    seconds: float = Field(1800, gt=0)
    """Time for the whole turn."""
    history_tokens: int = Field(4000, ge=0)
    """How much of the earlier conversation the model sees."""
    result_tokens: int = Field(8000, ge=100)
    """How much of one answer or result the model sees."""


class ToolJournal:
    """Hears of each call to a tool before it can act, and after. This one keeps nothing."""

    async def began(self, key: str, tool: Tool) -> None:
        pass

    async def ended(self, key: str, result: ToolResult) -> None:
        pass


class ToolLoop:
    """Emits the reply's text and the tools' events, and a `Failure` if the turn cannot be finished."""

    def __init__(
        self,
        *,
        model: Model,
        instructions: str,
        tools: Sequence[Tool],
        request: Request,
        emit: Emit,
        limits: TurnLimits,
        approvals: Approvals,
        state: Any = None,
        find_tool: Callable[[str], Tool | None] = lambda _: None,
        journal: ToolJournal | None = None,
        response_format: Json | None = None,
    ) -> None:
        """`find_tool` resolves a name that was not offered, such as one from an earlier turn."""
        self._model = model
        self._instructions = instructions
        self._limits = limits
        self._tools = [tool for tool in tools if tool.allows(request.asker)]
        self._request = request
        self._approvals = approvals
        self._find_tool = find_tool
        self._state = state
        self._response_format = response_format
        self._journal = journal or ToolJournal()
        self._secrets = CallSecrets()
        self._in_doubt: set[str] = set()  # the tools that may have acted, although they failed
        self._messages = [Message("user", request.text)]
        self._results: dict[int, ToolResult] = {}  # by the id() of their call; models repeat call ids
        self._calls = 0
        self._model_calls = 0
        self._tokens = 0
        self.reply = ReplyWriter(emit)
        self.failure: Failure | None = None

    async def run(self, history: Sequence[Message], first: Sequence[ToolCall] = ()) -> None:
        """Answer the request. `first` holds calls to make without asking the model."""
        try:
            async with asyncio.timeout(self._limits.seconds):
                ended = False
                if self._request.decision and not first:
                    ended = await self._decide(self._request.decision)
                elif first:
                    ended = await self._call_all(Message("assistant", calls=first))
                while not ended:
                    ended = await self._step(history)
        except TimeoutError:
            self._fail(Failure("timeout", f"the turn timed out after {self._limits.seconds:g} s"))
        except Failed as error:
            self._fail(error.failure)

    @property
    def notices(self) -> list[Notice]:
        """What the user must be told of the calls, beside the answer."""
        return [notice for result in self._results.values() for notice in result.notices]

    def transcript(self) -> list[Message]:
        """This turn as later turns should see it: every call answered, and no failure shown as current."""
        lasting: list[Message] = []
        for message in self._messages:
            if message.role == "tool":
                continue
            lasting.append(without_signed_reasoning(message))
            for call in message.calls:
                result = self._results.get(id(call), ToolResult(INTERRUPTED, failed=True))
                lasting.append(self._as_message(call, result, result.later or result.text))
        return self._secrets.removed_from(lasting)

    async def _step(self, history: Sequence[Message]) -> bool:
        """One model call and the tools that it picks. Returns whether the turn is over."""
        limits = self._limits
        if self._tokens >= limits.tokens:
            raise Failed(Failure("limit", f"the turn reached its limit of {limits.tokens:,} tokens"))
        may_call = self._model_calls < max(1, limits.model_calls - 1) and self._calls < limits.tool_calls
        if self._model_calls >= limits.model_calls:
            raise Failed(Failure("limit", f"the turn reached its limit of {limits.model_calls} model calls"))
        await self._model.prepare()
        messages = trimmed(history, self._history_tokens()) + self._messages
        reply = await self._ask_model(
            ModelRequest(
                self._instructions, messages, self._tools, self._context(), may_call, self._response_format
            )
        )
        if reply.message.calls:
            if not may_call:
                raise Failed(Failure("limit", "the turn reached its limit on model calls or tool calls"))
            return await self._call_all(reply.message)
        if reply.message.text:
            self._messages.append(reply.message)
        if reply.cut_off:
            raise Failed(Failure("limit", "the model's answer was cut off before its end"))
        if reply.asks:
            self.reply.emit(Question(reply.message.text))
        elif not reply.message.text.strip():
            if not self.notices:
                raise Failed(Failure("failed", "the model gave an empty answer", retryable=True))
            self._show_results()
        return True

    def _history_tokens(self) -> int:
        window = self._model.window
        if window is None:
            return self._limits.history_tokens
        fixed = estimate_request(ModelRequest(self._instructions, self._messages, (), self._context()))
        return min(
            self._limits.history_tokens, window - fixed - tools_tokens(self._tools, window) - ANSWER_TOKENS
        )

    def _as_message(self, call: ToolCall, result: ToolResult, text: str) -> Message:
        tokens = min(self._limits.result_tokens, (self._model.window or 10**9) // 4)
        text = shortened_to_tokens(text, tokens)
        extra = {"asks": True} if result.asks else None
        message = Message(
            "tool", text, call_id=call.id, value=result.value, failed=result.failed, extra=extra
        )
        message.has_notices = bool(result.notices)
        return message

    async def _ask_model(self, request: ModelRequest) -> ModelReply:
        name = self._model.name
        self._model_calls += 1
        self.reply.new_paragraph()
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": name}
        attributes["gen_ai.provider.name"] = self._model.provider
        with span(f"chat {name}", attributes, kind="CLIENT") as current:
            try:
                reply = await counted_reply(self._model, request, self.reply.write)
            except Failed as error:
                mark_failed(current, error.failure.kind)
                raise
            self._tokens += reply.input_tokens + reply.output_tokens
            if reply.replaces_text:
                self.reply.emit(Replace(reply.message.text))
            if current:
                current.set_attribute("gen_ai.provider.name", reply.provider or self._model.provider)
                current.set_attribute("gen_ai.usage.cache_read.input_tokens", reply.cached_tokens)
                current.set_attribute("gen_ai.response.model", reply.model or name)
                current.set_attribute("gen_ai.usage.input_tokens", reply.input_tokens)
                current.set_attribute("gen_ai.usage.output_tokens", reply.output_tokens)
        return reply

    async def _call_all(self, message: Message) -> bool:
        calls = message.calls
        sole = len(calls) == 1 and not self._calls
        self._messages.append(message)
        for call in calls:
            if tool := self._tool(call.name):
                self._secrets.note_call(call, tool)
        self.reply.new_paragraph()
        if len(calls) == 1:
            await self._call(calls[0], sole)
        else:
            try:
                async with asyncio.TaskGroup() as group:
                    for call in calls:
                        group.create_task(self._call(call, sole))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None
        return self._record(calls)

    def _record(self, calls: Sequence[ToolCall]) -> bool:
        """Add the calls' results to the conversation. Returns whether they end the turn."""
        results = [self._results[id(call)] for call in calls]
        for call, result in zip(calls, results, strict=True):
            self._messages.append(self._as_message(call, result, result.text))
        return all(result.final for result in results)

    async def _call(self, call: ToolCall, sole: bool) -> None:
        self._calls += 1
        tool = self._tool(call.name)
        if tool is None:
            names = [tool.name for tool in self._tools]
            result = _refusal(
                f"There is no tool named {call.name!r}. Available: {', '.join(names) or 'none'}."
            )
        elif call.problem:
            result = _refusal(f"The call was not made: {call.problem}. Call it again with valid JSON.")
        elif self._calls > self._limits.tool_calls:
            result = _refusal(f"The call was not made: a turn may make {self._limits.tool_calls} calls.")
        elif tool.name in self._in_doubt:
            result = _refusal(
                f"The call was not made: {tool.name} may have acted already. Leave it to the user."
            )
        elif tool.delegates:
            result = await _guarded(tool, tool.run(call.arguments, self._context(new_id(), sole)))
        else:
            result = await self._reported(tool, self._run_or_hold(tool, call, self._context(new_id(), sole)))
        self._results[id(call)] = result

    async def _run_or_hold(self, tool: Tool, call: ToolCall, context: Context) -> ToolResult:
        arguments = await tool.prepare(call.arguments, context)
        self._secrets.note_prepared(call, tool, arguments)
        if needed := await tool.confirm(arguments, context):
            return self._held(await self._approvals.hold(self._request, tool, arguments, needed[0].summary))
        await self._journal.began(context.idempotency_key, tool)
        result = await self._run(tool, arguments, context)
        await self._journal.ended(context.idempotency_key, result)
        return result

    def _held(self, approval: Approval) -> ToolResult:
        self.reply.emit(approval)
        text = (
            f"Not done yet: {approval.role or 'the user'} is being asked to approve it. Do not call it again."
        )
        # Nothing tells this conversation of a withdrawal or an expiry, and a repeated call is merged.
        later = "It was held for approval, which may have lapsed since. If the user asks anew, call it again."
        return ToolResult(text, final=True, later=later)

    async def _run(self, tool: Tool, arguments: Json, context: Context) -> ToolResult:
        """Run the tool. For a write, the caller is told what came of it, whatever the model makes of that."""
        result = ToolResult("It was interrupted.", failed=True, may_have_acted=True)
        try:
            result = await _guarded(tool, tool.run(arguments, context))
            return result
        finally:
            if tool.writes and result.may_have_acted:
                self._in_doubt.add(tool.name)
            if tool.writes or context.approved:
                self.reply.emit(_effect(result, context.idempotency_key if context.approved else ""))

    async def _decide(self, decision: Decision) -> bool:
        """Act on a person's decision. The model has no say in what runs."""
        try:
            action, tool = await self._settle(decision)
        except ToolError as error:
            refusal = replace(_refusal(str(error)), may_have_acted=isinstance(error, NoLongerPending))
            self.reply.emit(_effect(refusal, decision.approval_id))
            await self._journal.ended(decision.approval_id, refusal)
            raise Failed(Failure("rejected", str(error))) from None
        approval = action.approval
        if tool is None:
            self._messages.append(Message("assistant", f"Declined, so nothing was done: {approval.summary}"))
            self.reply.write(self._messages[-1].text)
            return True
        call = ToolCall(approval.id, approval.tool, dict(approval.arguments))
        self._calls += 1
        self._messages.append(Message("assistant", calls=[call]))
        self._results[id(call)] = result = await self._reported(tool, self._run_approved(tool, action, call))
        await self._journal.ended(approval.id, result)
        return self._record([call])

    async def _settle(self, decision: Decision) -> tuple[Action, Tool | None]:
        """Store the decision. Returns the action and, if it was approved, its tool."""
        action = await self._approvals.find(self._request, decision)
        approval = action.approval
        tool = None
        if decision.approve:
            if (tool := self._tool(approval.tool)) is None:
                self.reply.emit(approval)  # it still waits, and the tool's server may come back
                raise ToolError(f"{approval.tool} is not available, so nothing was done.")
            await self._journal.began(approval.id, tool)
        await self._approvals.settle(approval, decision)
        return action, tool

    async def _run_approved(self, tool: Tool, action: Action, call: ToolCall) -> ToolResult:
        context = self._context(action.approval.id)

        async def check_again() -> ToolResult:
            arguments = self._approvals.arguments(action, tool)
            # The model sees the call as it was made: converted values, if copied, would convert twice.
            call.arguments.update(
                {
                    name: given
                    for name, given in arguments.items()
                    if not has_secrets(call.arguments.get(name))
                }
            )
            needed = await tool.confirm(arguments, context)
            if needed and needed[0].summary != action.approval.summary:
                raise ToolError(f"{_CHANGED} {needed[0].summary}")
            if needed and needed[0].role not in (None, action.approval.role):
                return self._held(await self._approvals.pass_on(self._request, action, needed[0]))
            return ToolResult("It may run.")

        checked = await _guarded(tool, check_again())
        if checked.failed:
            checked.may_have_acted = False
            self.reply.emit(_effect(checked, action.approval.id))
        if checked.failed or checked.final:
            return checked
        # A copy of its own, since the approval function may have changed or used up the first.
        return await self._run(tool, self._approvals.arguments(action, tool), context)

    async def _reported(self, tool: Tool, work: Awaitable[ToolResult]) -> ToolResult:
        call_id = new_id()
        started = time.monotonic()
        self.reply.emit(CallStarted(call_id, tool.name))
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
        attributes["gen_ai.tool.call.id"] = call_id
        with span(f"execute_tool {tool.name}", attributes) as current:
            result = await _guarded(tool, work)
            if result.failed:
                mark_failed(current, "tool_error")
        outcome: Outcome = "failed" if result.failed else "approval_required" if result.final else "completed"
        self.reply.emit(CallEnded(call_id, tool.name, outcome, time.monotonic() - started))
        return result

    def _tool(self, name: str) -> Tool | None:
        return next((tool for tool in self._tools if tool.name == name), None) or self._find_tool(name)

    def _context(self, key: str = "", sole: bool = False) -> Context:
        return Context(self._request, self.reply.emit, key, sole, self._state)

    def _show_results(self) -> None:
        """What agents answered, even in part, is not lost with the model that was to word it."""
        for result in self._results.values():
            if isinstance(result.value, str) and (result.notices or not result.failed):
                self.reply.add_paragraph(result.value)

    def _fail(self, failure: Failure) -> None:
        log.warning("The turn failed (%s): %r", failure.kind, f"{failure.text} {failure.detail}".strip())
        if not self.reply.text or self._messages[-1].role == "tool":
            self._show_results()
        self.failure = failure
        self.reply.emit(failure)


def _refusal(text: str) -> ToolResult:
    return ToolResult(text, value=text, failed=True, later=f"Earlier, this was not done: {text}")


def _effect(result: ToolResult, approval_id: str) -> Effect:
    if not result.failed:
        return Effect("done", approval_id)
    reason = clipped(result.for_user, MAX_REASON)
    return Effect("unknown" if result.may_have_acted else "refused", approval_id, reason)


async def _guarded(tool: Tool, work: Awaitable[ToolResult]) -> ToolResult:
    try:
        return await work
    except ToolError as error:
        return _refusal(str(error))
    except Unavailable:
        raise
    except Exception:
        log.exception("The tool %r raised an exception", tool.name)
        text = f"{tool.name} failed with an internal error."
        return replace(_refusal(text), value="", notices=[Notice("tool_error", text)], may_have_acted=True)
