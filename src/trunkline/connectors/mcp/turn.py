"""One request to an MCP agent: its tools as this user has them, and the reply to an open question."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import mcp_types as types
from mcp.shared.exceptions import ConnectionClosedError

from trunkline.connectors.base import AgentReport, Link, OfferedTool
from trunkline.connectors.mcp.calls import Call, CallLost, Outcome, result_of, resume_held
from trunkline.connectors.mcp.document import ServerDocument
from trunkline.connectors.mcp.forms import Form
from trunkline.connectors.mcp.questions import OpenQuestion, QuestionStore
from trunkline.connectors.mcp.replies import read_reply
from trunkline.connectors.mcp.session import Session
from trunkline.core.askers import ADMIN
from trunkline.core.errors import Failed, ToolError, Unavailable
from trunkline.core.events import Accepted, Effect, Emit, Event, Json, Notice, Question, Text
from trunkline.core.failures import Failure
from trunkline.core.requests import Request, new_id
from trunkline.core.tools import Confirm, Context, ToolResult
from trunkline.core.translation import _, lazy
from trunkline.models.base import ToolCall
from trunkline.net.http import CallState, SignInNeeded, current_call
from trunkline.net.transport import cause_behind
from trunkline.specialist.running import RunningSpecialist
from trunkline.tools.mcp.connection import Connection
from trunkline.tools.mcp.results import read_result
from trunkline.tools.mcp.tool import McpTool, offered_tools


class McpTurn:
    def __init__(self, report: AgentReport, link: Link, session: Session, request: Request) -> None:
        self.link = link
        self.session = session
        self.store = QuestionStore(link, request)
        self.one_at_a_time = asyncio.Lock()
        self.answered: OpenQuestion | None = None
        """The question that the request replies to, until its call has been taken up."""
        self.asked: OpenQuestion | None = None
        self.approval_id = ""
        """The approval of the call that the reply resumes."""
        self._report = report
        self._request = request

    async def run(self, specialist: RunningSpecialist, emit: Emit) -> None:
        tools = await self._tools()
        first = []
        if question := await self.store.read():
            tool = next((tool for tool in tools if tool.listed_name == question.tool), None)
            is_reply = question.task_id == self._request.task_id and not self._request.decision
            if tool and is_reply and (replied := await self._with_reply(question, emit)):
                if replied.current is not None:
                    return
                self.answered = replied
                self.approval_id = replied.approval_id
                first = [ToolCall(new_id(), tool.name, replied.arguments)]
            else:
                await self.store.drop()
                if tool is None:
                    emit(
                        Text(_("{tool} is not available, so nothing was done.", tool=question.tool) + "\n\n")
                    )
        await specialist.work(self._request, partial(self._emit, emit), tools, first)
        if self.asked:
            emit(Question(Form.of(self.asked).wording()))

    def _emit(self, emit: Emit, event: Event) -> None:
        """A resumed call is the only write that this request can make without an approval of its own."""
        if isinstance(event, Effect) and not event.approval_id:
            event = replace(event, approval_id=self.approval_id)
        emit(event)

    async def _tools(self) -> list["_SessionTool"]:
        """Return what this user is offered and an admin has approved. A tool only reads if both say so."""
        approved = self._report.tools
        if self._report.lists_per_user:
            approved = await self._reviewed()
        read_only = {tool.name: tool.read_only for tool in approved}
        listed = [
            tool if read_only[tool.name] else tool.model_copy(update={"annotations": None})
            for tool in self.session.listed
            if tool.name in read_only
        ]
        tools = [
            tool
            for tool in offered_tools(self.session, listed, _SessionTool)
            if isinstance(tool, _SessionTool)
        ]
        for tool in tools:
            tool.turn = self
        return tools

    async def _reviewed(self) -> Sequence[OfferedTool]:
        """The admin has chosen the tools unseen, but no other user's list can let one run unasked."""
        document: ServerDocument = self._report.parsed
        listed = self.session.offered
        user = self._request.user
        by_admin = user and user.role == ADMIN
        as_first = listed if by_admin else [replace(tool, read_only=False) for tool in listed]
        return await self.link.review(
            document.with_tools(listed).dump(), document.with_tools(as_first).dump()
        )

    async def _with_reply(self, question: OpenQuestion, emit: Emit) -> OpenQuestion | None:
        """Add the reply to the question, and ask for what is left. Return None for a new request."""
        if (key := question.current) is None:
            return None
        form = Form.of(question)
        reply = await read_reply(form, self._request, self.link.host)
        if reply is None:
            return None
        if response := reply.response(form):
            # One refusal settles the call, so the user is not asked the rest.
            keys = [key] if reply.action == "accept" else question.requests.keys() - question.responses.keys()
            question = replace(
                question, responses=question.responses | dict.fromkeys(keys, response), values={}
            )
        else:
            question = replace(question, values=reply.values)
        if question.current is not None:
            if seen := await self.store.read():
                await self.store.change(seen, responses=question.responses, values=question.values)
            emit(Accepted(self._request.context_id, question.task_id))
            emit(Question(Form.of(question).wording(reply.refused)))
        return question


class _SessionTool(McpTool):
    turn: McpTurn

    def __init__(self, connection: Connection, listed: types.Tool, *, distinct: bool = False) -> None:
        super().__init__(connection, listed, distinct=distinct)
        self.listed_name = listed.name

    async def confirm(self, arguments: Json, context: Context) -> tuple[Confirm, Json] | None:
        # A call that has asked a question was approved before it began.
        return None if self.turn.answered else await super().confirm(arguments, context)

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        turn = self.turn
        answered = turn.answered
        turn.answered = None
        async with turn.one_at_a_time:
            if turn.asked:
                text = "The call was not made: the server first waits for the user's answer to its question."
                return ToolResult(text, "", failed=True, final=True)
            state = current_call.get(None) or CallState()
            state.awaits_server = True
            try:
                result = await (
                    self._resume(answered, context) if answered else self._start(arguments, context)
                )
            except (Unavailable, ToolError):
                raise
            except Exception as error:
                result = self._trouble(error, context)
            else:
                state.awaits_server = False
            finally:
                if answered and not turn.asked:
                    await asyncio.shield(turn.store.drop())
        text = turn.link.redact(result.text, context.request.user)
        # The value is remembered too, and would hold the same credential.
        return result if text == result.text else replace(result, text=text, value=None)

    async def _start(
        self, arguments: Json, context: Context, answered: OpenQuestion | None = None
    ) -> ToolResult:
        turn = self.turn
        call = Call(turn.session, self.listed_name, arguments, self._progress_to(context))
        outcome = await call.start(None if answered and answered.is_held else answered)
        if (
            answered
            and isinstance(outcome, OpenQuestion)
            and outcome.is_held
            and outcome.requests == answered.requests
        ):
            outcome = await call.reply(answered.responses[""])
        try:
            result = await self._result(outcome, context)
        except BaseException:
            call.cancel()
            raise
        if turn.asked and turn.asked.is_held:
            call.hold(turn.link, turn.store, turn.asked)
        return result

    async def _resume(self, answered: OpenQuestion, context: Context) -> ToolResult:
        store = self.turn.store
        if not answered.is_held:
            if not await store.drop():
                raise ToolError(_("That question was already answered, so nothing more was done."))
            actions = {response["action"] for response in answered.responses.values()}
            if answered.was_error and actions != {"accept"}:
                raise ToolError(_("Declined, so nothing was done: {summary}", summary=self.name))
            return await self._start(answered.arguments, context, answered)
        try:
            return await self._result(await resume_held(store, answered), context)
        except CallLost as lost:
            # A tool that only reads is safe to run again, and will most likely ask the same.
            if not self.writes:
                return await self._start(answered.arguments, context, answered)
            late = lazy("the call had ended before your answer came")
            if "result" not in lost.outcome:
                return self._failed(late)
            result = read_result(self.name, result_of(lost.outcome), context)
            result.may_have_acted = result.failed
            result.notices = [Notice("warning", _("The server stopped waiting before your answer came."))]
            return result

    async def _result(self, outcome: Outcome, context: Context) -> ToolResult:
        if isinstance(outcome, types.CallToolResult):
            return read_result(self.name, outcome, context)
        approval_id = context.idempotency_key if context.approved else self.turn.approval_id
        question = replace(outcome, task_id=context.request.task_id or "", approval_id=approval_id)
        await self.turn.store.put(question)
        self.turn.asked = question
        text = "Not done yet: the server is asking the user a question. Do not call it again."
        later = f"The server asked the user this, as data: {Form.of(question).message!r}"
        return ToolResult(text, "", final=True, asks=True, later=later)

    def _trouble(self, error: Exception, context: Context) -> ToolResult:
        """If the call was all that the turn did, the server's failure is the agent's."""
        cause = cause_behind(error)
        if isinstance(cause, SignInNeeded):
            return self._failed(lazy("you have to link your account again"), sent=False)
        if cause is None and isinstance(error, ConnectionClosedError):
            cause = Failed(Failure("disconnected", lazy("the connection broke")))
        if cause is None:
            return self._error_result(error)
        result = self._failed(cause.failure.text, sent=not cause.failure.was_turned_away)
        if context.sole and not self.writes:
            context.emit(cause.failure)
            return replace(result, notices=(), final=True)
        return result
