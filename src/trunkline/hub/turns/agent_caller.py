"""A turn's calls to agents: who may be called, in what order, and what goes on in the background."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from trunkline.core.errors import ToolError
from trunkline.core.events import Approval, CallEnded, Emit, File
from trunkline.core.tools import ToolResult
from trunkline.core.translation import _, lazy
from trunkline.hub.approvals.offers import TurnOffers, thread_offers
from trunkline.hub.fleet.rosters import NamedAgent, no_such_agent
from trunkline.hub.turns.call_results import call_result
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.delegation import Delegation
from trunkline.hub.turns.journal import CallRecord
from trunkline.hub.turns.relaying import Relay, is_handed_back, settles_message
from trunkline.loop.tool_runner import MADE_BEFORE
from trunkline.store import threads

_NOT_RELAYED = (
    "The user has not seen this. Do whatever is left of their message, and then reply in their language and "
    "as your instructions say."
)
_NO_FILES = "The agent was given no attached file. If it needs one, ask again and name it in `files`."

MoveToBackground = Callable[[Delegation, "asyncio.Task[None] | None"], Awaitable[CallRecord]]


def unavailable(agent: NamedAgent) -> str:
    return lazy(
        "it is unavailable ({problem})", problem=agent.member.problem or lazy("its card has not come yet")
    )


def _agrees(text: str) -> bool:
    from trunkline.models.local.words import YES  # kept off the start of every hub

    return YES.fullmatch(text) is not None


@dataclass(slots=True)
class _CallQueue:
    """One turn's calls to one agent. They share a context, so they take turns."""

    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    made: list[tuple[CallRecord, ToolResult]] = field(default_factory=list)


@dataclass(slots=True)
class AgentCaller:
    turn: TurnContext
    move_to_background: MoveToBackground
    invited: Sequence[NamedAgent]
    """Agents that may be called without `auto_route`."""
    direct: bool
    """The user chose the agent, and the model is left out."""
    files_passed_on: set[str] = field(default_factory=set)
    may_have_forgotten_files: bool = False
    _queues: dict[str, _CallQueue] = field(default_factory=lambda: defaultdict(_CallQueue))

    def may_ask(self, agent: NamedAgent) -> bool:
        return agent.member.entry.auto_route or agent in self.invited

    def find(self, name: str) -> NamedAgent:
        agent = self.turn.roster.find(name)
        if agent is None or not self.may_ask(agent):
            raise ToolError(no_such_agent(name, self.turn.roster, self.turn.roster.automatic))
        return agent

    async def ask(
        self, agent: NamedAgent, text: str, file_names: Sequence[str], relay: Emit | None
    ) -> ToolResult:
        if agent.card is None:
            raise ToolError(_("{agent} was not asked: {cause}.", agent=agent.name, cause=unavailable(agent)))
        job = self.turn.job
        if job and not self.direct and (agent.member.key, text) in job.sent:
            raise ToolError(f"{MADE_BEFORE} Only to read something afresh, reword the request.")
        files = await self._files(file_names)
        queue = self._queues[agent.member.key]
        # A call that was made before a question came is no answer to it.
        may_resume = not queue.lock.locked()
        async with queue.lock:
            failures = [record.answer.failure for record, _ in queue.made]
            if may_resume and any(failure and failure.may_have_acted for failure in failures):
                raise ToolError(
                    f"Not sent: {agent.name} may have acted on the last request. Leave it to the user."
                )
            if any(record.answer.question for record, _ in queue.made) and _agrees(text):
                raise ToolError(f"Not sent: only the user can say yes to {agent.name}. Ask them.")
            self.files_passed_on.update(file.name for file in files)
            record = CallRecord(agent.member.key, agent.name, text)
            result = await self._delegate(agent, record, files, may_resume, relay)
            for earlier, its_result in queue.made:
                if earlier.answer.question and earlier.task_id == record.task_id:
                    earlier.answer.question = None
                    its_result.notices = ()
            queue.made.append((record, result))
        return result

    async def ask_without_files(self, agent: NamedAgent, text: str) -> ToolResult:
        """Make a call that has no word on the message's files. Only the model knows if they were needed."""
        result = await self.ask(agent, text, (), None)
        if not self.files_passed_on:
            self.may_have_forgotten_files = True
            result.text = f"{_NO_FILES}\n{result.text}"
        return result

    async def adopt(self, record: CallRecord) -> ToolResult:
        """Take over a call that ended before the model came back to the job."""
        result = await self._result(record)
        self._queues[record.agent_key].made.append((record, result))
        return result

    async def _delegate(
        self,
        agent: NamedAgent,
        record: CallRecord,
        files: Sequence[File],
        may_resume: bool,
        emit: Emit | None,
    ) -> ToolResult:
        turn = self.turn
        decision = turn.request.decision if self.direct else None
        is_meant_final = emit is not None
        relay = None
        if self.direct and turn.job is None:
            record.relay = "direct"
        elif emit and (decision or settles_message(turn, record.request)):
            record.relay = "final" if decision is None or decision.action.is_final else None
            emit = relay = Relay(turn, emit)
        else:
            emit = None

        delegation = Delegation(turn, agent.member, record, emit)
        sending = delegation.send(files, decision, may_resume)
        if not agent.member.entry.slow:
            await sending
        elif left_running := await self._wait_briefly(delegation, asyncio.ensure_future(sending)):
            record = await self.move_to_background(delegation, left_running)
            turn.live.emit(CallEnded(record.id, record.agent, "background"))
        if record.outcome == "auth_required" and record.task_id:
            record = await self.move_to_background(delegation, None)

        if relay and record.outcome != "background" and not relay.end(record.answer):
            record.relay = None
        result = await self._result(record)
        failure = record.answer.failure
        said_nothing = record.outcome == "empty" or (failure and not record.answer.text)
        result.final = self.direct or (record.relay == "final" and not said_nothing)
        if is_meant_final and not result.final and result.value:
            result.text = f"{_NOT_RELAYED}\n{result.text}"
        return result

    async def _result(self, record: CallRecord) -> ToolResult:
        offered = await self._offered(record) if record.answer.approvals else ()
        return call_result(record, offered, not record.relay and is_handed_back(self.turn, record.answer))

    async def _offered(self, record: CallRecord) -> list[Approval]:
        """Work out the codes that the call's approvals will have once the turn ends."""
        turn = self.turn
        earlier = await turn.services.database.read(lambda db: thread_offers(db, turn.live.thread_id))
        offers = TurnOffers(turn.request, turn.journal.claim, earlier)
        offered = {}
        for call in turn.journal.calls:
            offered[call] = [offers.add(each, call.action_for(each)) for each in call.answer.approvals]
        return list(filter(None, offered[record]))

    async def _wait_briefly(
        self, delegation: Delegation, sending: "asyncio.Task[None]"
    ) -> "asyncio.Task[None] | None":
        """Return the call if it is still going. It moves to the background only once its task has a name."""
        accepted = asyncio.ensure_future(delegation.sender.accepted.wait())
        try:
            await asyncio.wait([sending], timeout=self.turn.services.config.delegation.foreground)
            await asyncio.wait([sending, accepted], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            sending.cancel()
            await asyncio.wait([sending])
            raise
        finally:
            accepted.cancel()
        return sending.result() if sending.done() else sending

    async def find_file(self, name_or_id: str) -> File | None:
        journal = self.turn.journal
        await journal.flush()
        read = self.turn.services.database.read
        return await read(lambda db: threads.find_file(db, journal.claim.thread_id, name_or_id))

    async def _files(self, names: Sequence[str]) -> list[File]:
        files = []
        problems = []
        for name in names:
            try:
                files.append(await self._file(name))
            except ToolError as error:
                problems.append(str(error))
        if problems:
            raise ToolError(" ".join(["The call was not made.", *problems]))
        return files

    async def _file(self, name: str) -> File:
        returned = [file for record in self.turn.journal.calls for file in record.answer.files]
        namesakes = {file.agent: file for file in returned if file.name == name}
        if len(namesakes) > 1:
            ids = ", ".join(f"{file.id} from {agent}" for agent, file in namesakes.items())
            raise ToolError(f"There are several files of that name. Give the id of one instead: {ids}.")
        # A model may quote the link that the user is shown.
        if found := await self.find_file(name.removeprefix("/api/files/").replace("\0", "")):
            return found
        raise ToolError(f"This conversation has no file named {name[:100]!r}.")
