"""A turn's calls to agents: who may be called, in what order, and what goes on in the background."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from trunkline.core.errors import ToolError
from trunkline.core.events import CallEnded, Emit, File
from trunkline.core.tools import ToolResult
from trunkline.core.translation import _, lazy
from trunkline.hub.fleet.rosters import NamedAgent, no_such_agent
from trunkline.hub.turns.call_results import call_result
from trunkline.hub.turns.context import TurnContext
from trunkline.hub.turns.delegation import Delegation
from trunkline.hub.turns.journal import CallRecord
from trunkline.store import threads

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
    _queues: dict[str, _CallQueue] = field(default_factory=lambda: defaultdict(_CallQueue))

    def may_ask(self, agent: NamedAgent) -> bool:
        return agent.member.entry.auto_route or agent in self.invited

    def find(self, name: str) -> NamedAgent:
        agent = self.turn.roster.find(name)
        if agent is None or not self.may_ask(agent):
            raise ToolError(no_such_agent(name, self.turn.roster.automatic))
        return agent

    async def ask(
        self, agent: NamedAgent, text: str, file_names: Sequence[str], relay: Emit | None
    ) -> ToolResult:
        if agent.card is None:
            raise ToolError(_("{agent} was not asked: {cause}.", agent=agent.name, cause=unavailable(agent)))
        files = [await self._file(name) for name in file_names]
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
            delegation = Delegation(self.turn, agent.member, record, relay)
            result = await self._delegate(delegation, files, may_resume)
            for earlier, its_result in queue.made:
                if earlier.answer.question and earlier.task_id == record.task_id:
                    earlier.answer.question = None
                    its_result.notices = ()
            queue.made.append((record, result))
        return result

    async def _delegate(self, delegation: Delegation, files: Sequence[File], may_resume: bool) -> ToolResult:
        turn = self.turn
        record = delegation.record
        is_relayed = delegation.sender.relay is not None
        sending = delegation.send(files, turn.request.decision if self.direct else None, may_resume)
        if not delegation.sender.member.entry.slow:
            await sending
        elif left_running := await self._wait_briefly(delegation, asyncio.ensure_future(sending)):
            record = await self.move_to_background(delegation, left_running)
            turn.live.emit(CallEnded(record.id, record.agent, "background"))
        if record.outcome == "auth_required" and record.task_id:
            record = await self.move_to_background(delegation, None)

        result = call_result(record)
        said_nothing = record.outcome == "empty" or (result.failed and not record.answer.text)
        result.final = self.direct or (is_relayed and not said_nothing)
        return result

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

    async def _file(self, name: str) -> File:
        returned = [file for record in self.turn.journal.calls for file in record.answer.files]
        namesakes = {file.agent: file for file in returned if file.name == name}
        if len(namesakes) > 1:
            ids = ", ".join(f"{file.id} from {agent}" for agent, file in namesakes.items())
            raise ToolError(f"Not sent: several files have that name. Give the id of one instead: {ids}.")
        # A model may quote the link that the user is shown.
        if found := await self.find_file(name.removeprefix("/api/files/").replace("\0", "")):
            return found
        raise ToolError(f"This conversation has no file named {name[:100]!r}.")
