"""One call to a tool, which the server may interrupt with a question.

Since MCP 2026-07-28 a question ends the request, and the call is sent again with the reply. Before that, the
request stays open. The process that made it then holds it, and gets the reply through the database.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import mcp_types as types
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from trunkline.connectors.base import Link
from trunkline.connectors.mcp.questions import OpenQuestion, QuestionStore
from trunkline.connectors.mcp.session import HOLD_SECONDS, Session, as_sent
from trunkline.core.errors import Failed, Unavailable
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.net.transport import failure_behind

POLL_SECONDS = 0.25
TAKE_SECONDS = 5
MAX_ROUNDS = 10
BUSY_RETRIES = 2
LONGEST_PAUSE = 10

Outcome = types.CallToolResult | OpenQuestion


class CallLost(Exception):
    """The call ended before its question was answered. `outcome` is what is known of its end."""

    def __init__(self, outcome: Json) -> None:
        self.outcome = outcome


class Call:
    def __init__(self, session: Session, tool: str, arguments: Json, on_progress: ProgressFnT) -> None:
        self._session = session
        self._tool = tool
        self._arguments = arguments
        self._on_progress = on_progress
        self._elicitations: asyncio.Queue[tuple[Json, asyncio.Future[Json]]] = asyncio.Queue()
        self._reply: asyncio.Future[Json] = asyncio.Future()
        self._heard_at = time.monotonic()

    async def start(self, answered: OpenQuestion | None = None) -> Outcome:
        self._session.elicitations = self._elicitations
        self._sending = asyncio.ensure_future(self._send(answered))
        self._sending.add_done_callback(self._ended)
        return await self._next()

    async def reply(self, response: Json) -> Outcome:
        self._reply.set_result(response)
        return await self._next()

    def hold(self, link: Link, store: QuestionStore, question: OpenQuestion) -> None:
        link.spawn(self._hold(store, question.id))

    def cancel(self) -> None:
        if not self._reply.done():
            self._reply.set_result({"action": "cancel"})
        self._sending.cancel()

    def _ended(self, sending: "asyncio.Future[Outcome]") -> None:
        if self._session.elicitations is self._elicitations:
            self._session.elicitations = None
        if not sending.cancelled():
            sending.exception()  # Nobody may be left to read it.

    async def _next(self) -> Outcome:
        """Wait for the call's end or its next question, for as long as the server shows progress."""
        patience = self._session.server.timeout
        asked = asyncio.ensure_future(self._elicitations.get())
        try:
            while not (asked.done() or self._sending.done()):
                if (left := self._heard_at + patience - time.monotonic()) <= 0:
                    text = lazy("it timed out, having sent nothing for {seconds:g} s", seconds=patience)
                    raise Failed(Failure("timeout", text))
                await asyncio.wait([asked, self._sending], timeout=left, return_when="FIRST_COMPLETED")
        except BaseException:
            self.cancel()
            raise
        finally:
            asked.cancel()
        if self._sending.done():
            return self._sending.result()
        params, self._reply = asked.result()
        return OpenQuestion(self._tool, self._arguments, {"": params}, is_held=True)

    async def _send(self, answered: OpenQuestion | None) -> Outcome:
        state = answered.request_state if answered else None
        responses = answered.responses if answered and not answered.was_error else {}
        for _ in range(MAX_ROUNDS):
            try:
                result = await self._request(responses, state)
            except MCPError as error:
                if error.code != types.URL_ELICITATION_REQUIRED:
                    raise
                pages = types.ElicitationRequiredErrorData.model_validate(error.data).elicitations
                asked = {str(at): as_sent(page) for at, page in enumerate(pages)}
                return replace(self._question(asked, None), was_error=True)
            if isinstance(result, types.CallToolResult):
                return result
            if requests := result.input_requests:
                asked = {
                    key: as_sent(it.params)
                    for key, it in requests.items()
                    if isinstance(it, types.ElicitRequest)
                }
                return self._question(asked if len(asked) == len(requests) else {}, result.request_state)
            state = result.request_state
            responses = {}
            await asyncio.sleep(POLL_SECONDS)
        raise Failed(Failure("protocol", lazy("it put the call off again and again")))

    def _question(self, requests: dict[str, Json], state: str | None) -> OpenQuestion:
        if not requests:
            raise Failed(Failure("protocol", lazy("it asked for something that the hub does not offer")))
        return OpenQuestion(self._tool, self._arguments, requests, state)

    async def _request(
        self, responses: Json, state: str | None, retries: int = BUSY_RETRIES
    ) -> types.CallToolResult | types.InputRequiredResult:
        session = self._session
        if (client := await session.client(check=False)) is None:
            raise Failed(Failure("unreachable", session.problem or lazy("it did not answer in time")))
        replies: types.InputResponses = {key: types.ElicitResult(**each) for key, each in responses.items()}
        session.calls_under_way += 1
        try:
            return await client.session.call_tool(
                self._tool,
                self._arguments,
                progress_callback=self._note_progress,
                input_responses=replies or None,
                request_state=state,
                allow_input_required=True,
            )
        except MCPError as error:
            failure = failure_behind(error)
            if not (failure and failure.resendable and retries) or (failure.retry_after or 0) > LONGEST_PAUSE:
                raise
            await asyncio.sleep(failure.retry_after or POLL_SECONDS)
            return await self._request(responses, state, retries - 1)
        finally:
            session.calls_under_way -= 1

    async def _note_progress(self, progress: float, total: float | None, message: str | None) -> None:
        self._heard_at = time.monotonic()
        await self._on_progress(progress, total, message)

    async def _hold(self, store: QuestionStore, question_id: str) -> None:
        """Pass replies on, and store what follows. The call is canceled once its question is gone."""
        deadline = time.monotonic() + HOLD_SECONDS
        with self._session.in_use():
            try:
                while time.monotonic() < deadline:
                    await asyncio.sleep(POLL_SECONDS)
                    with suppress(Unavailable):
                        question = await store.read()
                        if not question or question.id != question_id or await self._advance(store, question):
                            return
            finally:
                self.cancel()

    async def _advance(self, store: QuestionStore, question: OpenQuestion) -> bool:
        """Take the next step, if there is one. Return whether it was the last."""
        if self._sending.done():
            stage = "ended" if question.stage == "taken" else "lapsed"
            return await store.change(question, stage=stage, outcome=self._outcome())
        if question.stage == "answered" and not self._reply.done():
            if await store.change(question, stage="taken") and not self._reply.done():
                self._reply.set_result(question.responses[""])
        elif question.stage == "taken" and not self._elicitations.empty():
            params, self._reply = self._elicitations.get_nowait()
            await store.change(question, stage="open", requests={"": params}, responses={}, values={})
        return False

    def _outcome(self) -> Json:
        try:
            result = self._sending.result()
        except MCPError as error:
            return (
                {}
                if isinstance(error, ConnectionClosedError)
                else {"error": error.error.model_dump(mode="json")}
            )
        except (Exception, asyncio.CancelledError):
            return {}
        return {"result": result.model_dump(mode="json")} if isinstance(result, types.CallToolResult) else {}


async def resume_held(store: QuestionStore, answered: OpenQuestion) -> Outcome:
    """Leave the reply for the process that holds the call, and wait for what follows. Raises `CallLost`."""
    question = await store.read()
    if question and question.stage == "open":
        await store.change(question, stage="answered", responses=answered.responses)
    deadline = time.monotonic() + TAKE_SECONDS
    while (question := await store.read()) and question.stage in ("answered", "taken"):
        is_late = question.stage == "answered" and time.monotonic() > deadline
        if not (is_late and await store.change(question, stage="lapsed")):
            await asyncio.sleep(POLL_SECONDS / 2)
    if question and question.stage == "open":
        return question
    if question is None or question.stage == "lapsed":
        raise CallLost(question.outcome if question else {})
    return result_of(question.outcome)


def result_of(outcome: Json) -> types.CallToolResult:
    if "result" in outcome:
        return types.CallToolResult.model_validate(outcome["result"])
    if "error" in outcome:
        raise MCPError.from_error_data(types.ErrorData(**outcome["error"]))
    raise Failed(Failure("disconnected", lazy("the connection broke")))
