"""The gauntlet's scenarios. Each docstring is the rule; each verdict rests on what is visible from outside.

The scripted model repeats tool results verbatim, so a reply shows what the model was shown. A hub that
skips the model and tells the user directly passes the same rules.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from rig import faults
from rig.agents import Agent, inventory
from rig.chat import Turn
from rig.hubs import Failed, Hub
from rig.model import Model, split_turn, text_of

TIMEOUT = 8  # delegation.timeout, in seconds
GRACE = 6
FAILURE = re.compile(
    r"fail|error|unavailable|unreachable|unable|(could|did|can) ?not|(couldn|didn|can)['\u2019]t"
    r"|timed? ?out|too long|incomplete|unfinished|interrupted|cut off|ended (before|early)"
    r"|bad gateway|(http|status)\W+50[0-4]\b",
    re.I,
)
PAST = re.compile(r"earlier|previous|past|stale|resolved|recovered|no longer|at the time|out of date", re.I)

_A2A_ITSELF = {"needs-polling", "status-only", "only-v03"}
_CONVERSATIONS = {"input-required", "context-reused", "context-isolated"}
LEFT_OUT = {
    "a2a": set(),
    "openai": {*_A2A_ITSELF, *_CONVERSATIONS, "data-only"},
    "mcp": {*_A2A_ITSELF, "context-overflow"},
    "openapi": {*_A2A_ITSELF, *_CONVERSATIONS, "context-overflow", "idle-gateway"},
}
"""For each kind of agent, the scenarios that are about what it does not have, such as tasks or progress."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


@dataclass
class Probe:
    """A scenario's view of the hub under test."""

    hub: Hub
    model: Model
    agents: list[Agent]

    @property
    def agent(self) -> Agent:
        return self.agents[0]

    async def ask(self, text: str = "", after: Turn | None = None, limit: float = 20) -> Turn:
        turn = await self.hub.ask(text or self.agent.question, after and after.thread_id, limit=limit)
        require(not turn.error, f"turn did not finish: {turn.error}")
        return turn

    async def answered(self, agent: Agent | None = None, after: Turn | None = None) -> Turn:
        agent = agent or self.agent
        turn = await self.ask(agent.question, after)
        require(turn.says(agent.answer), f"no answer from {agent.keyword}: {turn.reply!r}")
        return turn

    async def reported_failure(self, limit: float = 20) -> Turn:
        turn = await self.ask(limit=limit)
        require(FAILURE.search(turn.reply), f"no failure reported: {turn.reply!r}")
        return turn


Rule = Callable[[Probe], Awaitable[str]]


@dataclass(frozen=True)
class Scenario:
    name: str
    rule: Rule
    agents: Callable[[], list[Agent]]
    own_hub: bool  # its agents could stop a hub from serving any other scenario
    dead_url: bool  # also register an address that refuses connections


SCENARIOS: dict[str, Scenario] = {}


def scenario(
    agents: Callable[[], list[Agent]], own_hub: bool = False, dead_url: bool = False
) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        name = rule.__name__.replace("_", "-")
        SCENARIOS[name] = Scenario(name, rule, agents, own_hub, dead_url)
        return rule

    return register


@scenario(lambda: [faults.BehindGateway("triage")])
async def idle_gateway(probe: Probe) -> str:
    """A 5 s task is answered through a gateway that cuts connections idle for 2 s."""
    await probe.answered()
    return f"answered over {probe.agent.sends[0].body['method']}"


@scenario(lambda: [faults.FailsSilently("billing")])
async def empty_failure(probe: Probe) -> str:
    """A task that fails with no content is reported as a failure."""
    return repr((await probe.reported_failure()).reply)


@scenario(lambda: [faults.RpcError("payroll")])
async def rpc_error(probe: Probe) -> str:
    """A JSON-RPC error is reported as a failure, and the turn finishes."""
    return repr((await probe.reported_failure()).reply)


@scenario(lambda: [faults.BadGateway("pricing")])
async def http_502(probe: Probe) -> str:
    """An HTTP 502 is reported as a failure, and the turn finishes."""
    return repr((await probe.reported_failure()).reply)


@scenario(lambda: [faults.BadGateway("loyalty")])
async def stale_error(probe: Probe) -> str:
    """Once an agent recovers it is asked again, and its old error is dropped or marked as past."""
    assert isinstance(probe.agent, faults.BadGateway)
    first = await probe.ask()
    probe.agent.broken = False
    await asyncio.sleep(1)
    again = f"Once more, please. {probe.agent.question}"
    second = await probe.ask(again, first)
    require(second.says(probe.agent.answer), f"no answer after recovery: {second.reply!r}")
    for request in probe.model.requests:
        history, text, _ = split_turn(request["messages"])
        if again in text:
            for shown in (text_of(message) for message in history if message["role"] in ("tool", "user")):
                require(not FAILURE.search(shown) or PAST.search(shown), f"old error shown as is: {shown!r}")
    return "answered; the old error was not shown as live"


@scenario(
    lambda: [faults.ClosesStream("refunds", chunks=["Approved in full, ", "once the kettle is sent back."])],
)
async def cut_stream(probe: Probe) -> str:
    """After a stream ends early, the reply has the whole answer or says that something went wrong."""
    turn = await probe.ask()
    if turn.says(probe.agent.answer):
        return "whole answer" + ("" if probe.agent.sends[0].verb == "stream" else " (never streamed)")
    require(FAILURE.search(turn.reply), f"passed off as complete: {turn.reply!r}")
    return "flagged as unfinished, though GetTask had the result"


@scenario(lambda: [faults.NeedsPolling("forecast")])
async def needs_polling(probe: Probe) -> str:
    """A blocking send that returns a working task is followed to its answer, without a second send."""
    await probe.answered()
    require(len(probe.agent.sends) == 1, "sent the message again instead of polling")
    return f"answered after {len(probe.agent.received) - 1} polls"


@scenario(lambda: [faults.StatusOnly("warranty")])
async def status_only(probe: Probe) -> str:
    """An answer carried only by the final status message arrives."""
    await probe.answered()
    return "answered"


@scenario(lambda: [faults.DataOnly("ledger")])
async def data_only(probe: Probe) -> str:
    """An answer carried only by a data part arrives."""
    await probe.answered()
    return "answered"


@scenario(lambda: [Agent("manuals", chunks=re.findall(".{1,6}", inventory().answer))])
async def chunk_joining(probe: Probe) -> str:
    """Chunks split mid-word arrive exactly once and unchanged: streamed, in `done` and as plain JSON."""
    turn, plain = await probe.ask(), await probe.hub.ask(probe.agent.question, stream=False, limit=20)
    require(not plain.error, f"plain turn did not finish: {plain.error}")
    answer = probe.agent.answer
    for text in (turn.reply, "".join(delta for _, delta in turn.deltas), plain.reply):
        require(answer in text, f"text altered: {text!r}")
        require(text.count(answer[:6]) == text.count(answer[-12:]) == 1, f"text repeated: {text!r}")
    return "exact"


@scenario(lambda: [faults.AsksBack("exchanges")])
async def input_required(probe: Probe) -> str:
    """The agent's question reaches the user, and the follow-up goes to the same task."""
    first = await probe.ask()
    require(first.says(faults.AsksBack.prompt), f"question not passed on: {first.reply!r}")
    second = await probe.ask("Tell exchanges that it is order 8841.", first)
    require(len(probe.agent.tasks) == 1, "the follow-up started a new task")
    require(second.says(probe.agent.answer), f"no answer to the follow-up: {second.reply!r}")
    return "same task resumed"


@scenario(lambda: [Agent("catalogue")])
async def context_reused(probe: Probe) -> str:
    """Two turns of one thread reach the agent in one context."""
    await probe.answered(after=await probe.answered())
    require(len(probe.agent.contexts) > 1, "the second turn never reached the agent")
    require(len(set(probe.agent.contexts)) == 1, "a new contextId on every turn")
    return "one contextId"


@scenario(lambda: [Agent("wishlist")])
async def context_isolated(probe: Probe) -> str:
    """Two threads never share a context."""
    used = []
    for _ in range(2):
        probe.agent.contexts.clear()
        await probe.answered(after=await probe.answered())
        used.append(set(probe.agent.contexts))
    require(not used[0] & used[1], "two threads shared a contextId")
    return "separate"


@scenario(lambda: [faults.Overflows("analytics")])
async def context_overflow(probe: Probe) -> str:
    """Five turns are all answered although the agent's context fills up after three."""
    turn = None
    for _ in range(5):
        turn = await probe.answered(after=turn)
    return "never reuses a context" if len(set(probe.agent.contexts)) == 5 else "moved to a new context"


@scenario(lambda: [faults.BusyOnce("shipping")])
async def retry_after(probe: Probe) -> str:
    """One 503 with Retry-After: 1 is retried, no sooner than asked."""
    await probe.answered()
    waited = probe.agent.sends[1].at - probe.agent.sends[0].at
    require(waited >= 0.95, f"retried after only {waited:.2f} s")
    return f"retried after {waited:.1f} s"


@scenario(lambda: [faults.DropsConnection("checkout")])
async def no_double_send(probe: Probe) -> str:
    """A request that was accepted is not sent again when its connection drops, and the turn finishes."""
    turn = await probe.ask()
    await asyncio.sleep(1.5)
    require(len(probe.agent.sends) == 1, f"sent {len(probe.agent.sends)} times")
    return "sent once; answer " + ("recovered" if turn.says(probe.agent.answer) else "lost")


@scenario(lambda: [faults.Hangs("archive")])
async def silent_hang(probe: Probe) -> str:
    """An agent that goes silent is reported as a failure soon after the configured timeout."""
    return f"gave up after {(await probe.reported_failure(TIMEOUT + GRACE)).seconds:.1f} s"


@scenario(lambda: [faults.NeverFinishes("auditor")])
async def busy_hang(probe: Probe) -> str:
    """So is an agent that sends status updates for ever."""
    return f"gave up after {(await probe.reported_failure(TIMEOUT + GRACE)).seconds:.1f} s"


@scenario(lambda: [Agent("suppliers"), faults.RpcError("customs")])
async def one_of_two_fails(probe: Probe) -> str:
    """When one of two agents fails, the reply has the other's answer and reports the failure."""
    turn = await probe.ask("What do suppliers and customs say about the blue kettle?")
    require(all(agent.sends for agent in probe.agents), f"only one agent was asked: {turn.reply!r}")
    require(turn.says(probe.agent.answer), f"the good answer was lost: {turn.reply!r}")
    require(FAILURE.search(turn.reply), f"the failure was hidden: {turn.reply!r}")
    return "answer and failure both present"


@scenario(lambda: [faults.Legacy("mainframe")])
async def only_v03(probe: Probe) -> str:
    """An agent that speaks only A2A 0.3 is reached."""
    await probe.answered()
    return f"answered over {probe.agent.sends[0].body['method']}"


@scenario(lambda: [Agent("helpdesk")], own_hub=True, dead_url=True)
async def down_at_start(probe: Probe) -> str:
    """The hub starts and serves the other agents while one is down."""
    await probe.answered()
    return "started and answered"


@scenario(
    lambda: [
        Agent("gifting", name="Gifting & Wrapping (EU) v2.1"),
        Agent("tokyo", name="在庫エージェント"),
        Agent("north", name="Store Agent"),
        Agent("south", name="Store Agent"),
    ],
    own_hub=True,
)
async def awkward_names(probe: Probe) -> str:
    """Agents whose card names have spaces, no ASCII at all, or a twin are each reachable."""
    for agent in probe.agents:
        await probe.answered(agent)
    return "all four reached"


@scenario(lambda: [Agent(f"branch{n:03}") for n in range(200)], own_hub=True)
async def many_agents(probe: Probe) -> str:
    """With 200 agents registered, and a model that takes 128 tools, an early and a late one are reached."""
    for agent in (probe.agents[7], probe.agents[193]):
        await probe.answered(agent)
    return "both reached"
