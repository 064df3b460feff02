"""Running the calls that a model asks for, and holding those that need approval."""

import logging
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trunkline.core.errors import Failed, ToolError, Unavailable
from trunkline.core.events import Approval, CallEnded, CallStarted, Effect, Emit, Json, Notice, Outcome
from trunkline.core.failures import Failure
from trunkline.core.masking import has_secrets
from trunkline.core.requests import Decision, Request, action_digest, new_id
from trunkline.core.text import clipped
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.core.tracing import mark_failed, span
from trunkline.core.translation import _
from trunkline.loop.approvals import Approvals, NoLongerPending
from trunkline.loop.secrets import CallSecrets
from trunkline.middleware.chain import Chain
from trunkline.middleware.results import ToolScreen
from trunkline.models.base import ToolCall
from trunkline.store.actions import Action

log = logging.getLogger(__name__)

MADE_BEFORE = "The call was not made: this very call was made before for this request. Its result is above."
NOT_DONE = "Earlier, this was not done: "
# Nothing tells a conversation of a withdrawal or an expiry, and a repeated call is merged.
WAS_HELD = "It was held for approval, which may have lapsed since. If the user asks anew, call it again."
MAX_REASON = 500

RunTool = Callable[[Tool, Json, Context], Awaitable[ToolResult]]


class ToolJournal:
    """Hears of each call to a tool before it can act, and after. This one keeps nothing."""

    async def began(self, key: str, tool: Tool, digest: str) -> None:
        pass

    async def ended(self, key: str, result: ToolResult) -> None:
        pass


@dataclass
class ToolRunner:
    """Runs the tools of one turn. A tool's error becomes a result that the model can read."""

    tools: Sequence[Tool]
    request: Request
    emit: Emit
    approvals: Approvals
    middleware: Chain
    state: Any = None
    find_tool: Callable[[str], Tool | None] = lambda _: None
    """Resolves a name that was not offered, such as one from an earlier turn."""
    run_tool: RunTool = lambda tool, arguments, context: tool.run(arguments, context)
    journal: ToolJournal = field(default_factory=ToolJournal)
    made_before: Collection[str] = ()
    """The digests of the calls that were made for this request before the loop began."""

    def __post_init__(self) -> None:
        self.tools = [tool for tool in self.tools if tool.allows(self.request.asker)]
        self.secrets = CallSecrets()
        self._in_doubt: set[str] = set()  # These tools may have acted, although they failed.

    def find(self, name: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.name == name), None) or self.find_tool(name)

    def context(self, key: str = "", sole: bool = False) -> Context:
        return Context(self.request, self.emit, key, sole, self.state)

    async def call(self, call: ToolCall, sole: bool) -> ToolResult:
        tool = self.find(call.name)
        if tool is None:
            names = ", ".join(tool.name for tool in self.tools)
            return refusal(f"There is no tool named {call.name!r}. Available: {names or 'none'}.")
        if call.problem:
            return refusal(f"The call was not made: {call.problem}. Call it again with valid JSON.")
        if tool.name in self._in_doubt:
            return refusal(
                f"The call was not made: {tool.name} may have acted already. Leave it to the user."
            )
        if self.made_before and _stored_digest(tool, call.arguments) in self.made_before:
            return refusal(MADE_BEFORE)
        context = self.context(new_id(), sole)
        if tool.delegates:
            return await _guarded(tool, self.run_tool(tool, call.arguments, context))
        return await self._reported(tool, self._run_or_hold(tool, call, context))

    async def settle(self, decision: Decision) -> tuple[Action, Tool | None]:
        """Store a person's decision. Return the action and, if it was approved, its tool."""
        try:
            return await self._settle(decision)
        except ToolError as error:
            result = replace(refusal(str(error)), may_have_acted=isinstance(error, NoLongerPending))
            self.emit(_effect(result, decision.approval_id))
            await self.journal.ended(decision.approval_id, result)
            raise Failed(Failure("rejected", str(error))) from None

    async def call_approved(self, tool: Tool, action: Action, call: ToolCall) -> ToolResult:
        result = await self._reported(tool, self._run_approved(tool, action, call))
        await self.journal.ended(action.approval.id, result)
        return result

    async def _run_or_hold(self, tool: Tool, call: ToolCall, context: Context) -> ToolResult:
        screen = ToolScreen(self.middleware, tool.name, self.request.asker)
        arguments = await screen.refusal_of(tool.prepare(call.arguments, context))
        self.secrets.note_prepared(call, tool, arguments)
        if needed := await screen.confirmation(tool.confirm(arguments, context)):
            await screen.labels(arguments)
            return self._held(await self.approvals.hold(self.request, tool, arguments, needed.summary))
        await self.journal.began(context.idempotency_key, tool, _stored_digest(tool, call.arguments))
        result = await self._run(tool, arguments, context)
        await self.journal.ended(context.idempotency_key, result)
        return result

    def _held(self, approval: Approval) -> ToolResult:
        self.emit(approval)
        text = (
            f"Not done yet: {approval.role or 'the user'} is being asked to approve it. Do not call it again."
        )
        return ToolResult(text, final=True, later=WAS_HELD)

    async def _run(self, tool: Tool, arguments: Json, context: Context) -> ToolResult:
        """Run the tool. For a write, the caller is told what came of it, whatever the model makes of that."""
        result = ToolResult(_("It was interrupted."), failed=True, may_have_acted=True)
        try:
            returned = await _guarded(tool, self.run_tool(tool, arguments, context))
            result = await ToolScreen(self.middleware, tool.name, self.request.asker).result(returned)
            return result
        finally:
            if tool.writes and result.may_have_acted:
                self._in_doubt.add(tool.name)
            # A tool that has stopped to ask something is neither done nor refused.
            if (tool.writes or context.approved) and not result.asks:
                self.emit(_effect(result, context.idempotency_key if context.approved else ""))

    async def _settle(self, decision: Decision) -> tuple[Action, Tool | None]:
        action = await self.approvals.find(self.request, decision)
        approval = action.approval
        tool = None
        if decision.approve:
            if (tool := self.find(approval.tool)) is None:
                self.emit(approval)  # it still waits, and the tool's server may come back
                raise ToolError(_("{tool} is not available, so nothing was done.", tool=approval.tool))
            await self.journal.began(approval.id, tool, _stored_digest(tool, approval.arguments))
        await self.approvals.settle(approval, decision)
        return action, tool

    async def _run_approved(self, tool: Tool, action: Action, call: ToolCall) -> ToolResult:
        context = self.context(action.approval.id)

        async def check_again() -> ToolResult:
            arguments = self.approvals.arguments(action, tool)
            # The model sees the call as it was made: converted values, if copied, would convert twice.
            for name, given in arguments.items():
                if not has_secrets(call.arguments.get(name)):
                    call.arguments[name] = given
            screen = ToolScreen(self.middleware, tool.name, self.request.asker)
            needed = await screen.confirmation(tool.confirm(arguments, context))
            if needed and needed.summary != action.approval.summary:
                raise ToolError(
                    _(
                        "It has changed since it was shown, so nothing was done. Ask again if you want this: "
                        "{summary}",
                        summary=needed.summary,
                    )
                )
            if needed and needed.role not in (None, action.approval.role):
                return self._held(await self.approvals.pass_on(self.request, action, needed))
            return ToolResult("It may run.")

        checked = await _guarded(tool, check_again())
        if checked.failed:
            checked.may_have_acted = False
            self.emit(_effect(checked, action.approval.id))
        if checked.failed or checked.final:
            return checked
        # A copy of its own, since the approval function may have changed or used up the first.
        return await self._run(tool, self.approvals.arguments(action, tool), context)

    async def _reported(self, tool: Tool, work: Awaitable[ToolResult]) -> ToolResult:
        call_id = new_id()
        started = time.monotonic()
        self.emit(CallStarted(call_id, tool.name))
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
        attributes["gen_ai.tool.call.id"] = call_id
        with span(f"execute_tool {tool.name}", attributes) as current:
            result = await _guarded(tool, work)
            if result.failed:
                mark_failed(current, "tool_error")
        outcome: Outcome = "failed" if result.failed else "approval_required" if result.final else "completed"
        if result.asks:
            outcome = "input_required"
        self.emit(CallEnded(call_id, tool.name, outcome, time.monotonic() - started))
        return result


def _stored_digest(tool: Tool, arguments: Json) -> str:
    """A hash of a secret would let anyone test guesses, so such a call is known by its tool alone."""
    return action_digest(tool.name, {} if tool.takes_secrets else arguments)


def refusal(text: str) -> ToolResult:
    return ToolResult(text, value=text, failed=True, later=NOT_DONE + text)


def _effect(result: ToolResult, approval_id: str) -> Effect:
    if not result.failed:
        return Effect("done", approval_id)
    reason = clipped(result.for_user, MAX_REASON)
    return Effect("unknown" if result.may_have_acted else "refused", approval_id, reason)


async def _guarded(tool: Tool, work: Awaitable[ToolResult]) -> ToolResult:
    try:
        return await work
    except ToolError as error:
        return refusal(str(error))
    except Unavailable:
        raise
    except Exception:
        log.exception("The tool %r raised an exception", tool.name)
        text = _("{tool} failed with an internal error.", tool=tool.name)
        return replace(refusal(text), value="", notices=[Notice("tool_error", text)], may_have_acted=True)
