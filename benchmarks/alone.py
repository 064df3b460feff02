# /// script
# requires-python = ">=3.11"
# dependencies = ["trunkline[postgres,slack,teams]", "psutil>=7"]
#
# [tool.uv.sources]
# trunkline = { path = "..", editable = true }
# ///
"""Measure CPU per turn in many settings, each against plain /api/chat. Exits with 1 on a wrong reply."""

import argparse
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

import aiohttp
import uvloop
from rig import doors, embed, responses, slack, teams
from rig.agents import Agent
from rig.cast import BRANCHES, FIVE, ONE, PAIR, TERSE, WRITERS, Question, question_for
from rig.chat import Turn, chat
from rig.hubs import TRUNKLINE, Launch, Spec, config_file, launch
from rig.measure import Subject, fetch_embeddings, over_api
from rig.mocks import Mocks, mock_process
from rig.programs import conversing, cost_of_asking
from rig.report import attempt, cell, measuring_parser, middle, print_table
from rig.wire import Json

HIGH_LIMITS = {"turns_per_minute": dict.fromkeys(("key", "user", "tenant"), 1_000_000)}
SECRET = {"TRUNKLINE_SECRET_KEY": uuid4().hex}  # the rounds share one PostgreSQL database
WEB = partial(chat, path="/web/chat")


async def steady_cost(subject: Subject, seconds: float) -> float:
    await subject.warm(seconds)
    return await subject.cost(subject.first_turns(seconds))


@dataclass(frozen=True)
class Served:
    """A hub of its own, that differs from the baseline in these ways."""

    send: Callable[[aiohttp.ClientSession, str], Awaitable[Turn]] | None = None
    launch: Launch = launch
    config: Json = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
    agents: Sequence[Agent] = tuple(PAIR)
    question: Question = ONE
    history: int = 0
    embeds: bool = False
    kilobytes: int = 0

    async def __call__(self, mocks: Mocks, seconds: float) -> float:
        if self.embeds:
            await fetch_embeddings()
        spec = Spec(TRUNKLINE, self.config, self.env)
        async with self.launch(spec, mocks.url, mocks.urls(self.agents)) as hub:
            subject = Subject(hub.pid, partial(self.send, hub.http) if self.send else hub.ask, self.question)
            return await (subject.cost_after(self.history) if self.history else steady_cost(subject, seconds))


def answering(agent: Agent, **changes: object) -> Served:
    return Served(agents=[PAIR[0], agent], question=question_for(agent), **changes)


async def library(mocks: Mocks, seconds: float) -> float:
    with config_file(mocks.url, mocks.urls(PAIR), {}) as config:
        async with conversing(sys.executable, "-m", "rig.library", config) as subject:
            return await steady_cost(subject, seconds)


async def cli_chat(mocks: Mocks, seconds: float) -> float:
    with config_file(mocks.url, mocks.urls(PAIR), {}) as config:
        async with conversing(*TRUNKLINE, "chat", "--config", config, prefix="/new\n") as subject:
            return await steady_cost(subject, seconds)


async def ask_own_hub(mocks: Mocks, _: float) -> float:
    with config_file(mocks.url, mocks.urls(PAIR), {}) as config:
        return [cost_of_asking(*TRUNKLINE, "ask", "--config", config) for _ in range(2)][-1]


async def ask_running_hub(mocks: Mocks, _: float) -> float:
    async with launch(Spec(TRUNKLINE), mocks.url, mocks.urls(PAIR)) as hub:
        return [cost_of_asking(*TRUNKLINE, "ask", "--url", hub.url) for _ in range(2)][-1]


Case = Callable[[Mocks, float], Awaitable[float]]


def parts(postgres: str | None = None) -> dict[str, dict[str, Case]]:
    on_postgres = Served(config={"database": postgres}, env=SECRET)
    return {
        "doors": {
            **{door.path: Served(door.ask) for door in (doors.OPENAI, doors.A2A, doors.MCP, doors.AGUI)},
            "/v1/responses": Served(launch=responses.launch),
            "/web/chat": Served(WEB),
            "Embedded chat, with a JWT": Served(launch=embed.launch),
            "Slack, Events API": Served(launch=slack.launch),
            "Slack, Socket Mode": Served(launch=slack.launch_in_socket_mode),
            "Teams": Served(launch=teams.launch),
        },
        "library": {"`Hub.ask`": library},
        "cli": {
            "`trunkline chat`": cli_chat,
            "`trunkline ask --config`, whole process": ask_own_hub,
            "`trunkline ask --url`, whole client process": ask_running_hub,
        },
        "auth": {"API key": Served(config={"auth": {"mode": "accounts"}, "limits": HIGH_LIMITS})},
        "postgres": {"PostgreSQL, the hub's share": on_postgres} if postgres else {},
        "agents": {
            f"{size:,} agents": Served(agents=[*PAIR, *BRANCHES[: size - 2]], embeds=size > 30)
            for size in (2, 30, 200, 1000)
        },
        "answers": {
            "Answer of one chunk": answering(TERSE),
            **{f"Answer of {size:,} kB": answering(agent, kilobytes=size) for size, agent in WRITERS.items()},
            "Answer of 100 kB, /web/chat": answering(WRITERS[100], send=WEB, kilobytes=100),
        },
        "fan-out": {"Five agents at once": Served(agents=FIVE, question=question_for(*FIVE))},
        "threads": {"200 turns in": Served(history=200)},
        "keyless": {"No language model": Served(config={"model": None}, embeds=True)},
    }


async def run(cases: dict[str, Case], options: argparse.Namespace) -> bool:
    costs, baselines = defaultdict(list), defaultdict(list)
    async with mock_process() as mocks, launch(Spec(TRUNKLINE), mocks.url, mocks.urls(PAIR)) as hub:
        plain = over_api(hub, ONE)
        await plain.warm(options.seconds)
        for _ in range(options.repeat):
            for label, case in cases.items():
                costs[label].append(await attempt(label, case(mocks, options.seconds)))
                baselines[label].append(await plain.cost(plain.first_turns(options.seconds / 2)))
    rows = [["", "CPU ms a turn", "/api/chat", "Ratio", "CPU ms a kB"]]
    for label, case in cases.items():
        cost, kilobytes = middle(costs[label]), getattr(case, "kilobytes", 0)
        ratio = middle(
            ours and ours / base for ours, base in zip(costs[label], baselines[label], strict=True)
        )
        per_kilobyte = cell(cost and cost / kilobytes) if kilobytes else ""
        rows.append([label, cell(cost), cell(middle(baselines[label])), cell(ratio), per_kilobyte])
    print_table(rows)
    return not any(None in figures for figures in costs.values())


def main() -> int:
    parser = measuring_parser(__doc__, parts())
    parser.add_argument("--postgres", metavar="URL", help="an empty database that the run may fill")
    options = parser.parse_args()
    if "postgres" in options.only and not options.postgres:
        print("PostgreSQL is left out: it needs --postgres URL.", file=sys.stderr)
    known = parts(options.postgres)
    cases = {label: case for part in options.only for label, case in known[part].items()}
    return 0 if uvloop.run(run(cases, options)) else 1


if __name__ == "__main__":
    sys.exit(main())
