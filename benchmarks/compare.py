# /// script
# requires-python = ">=3.11"
# dependencies = ["trunkline[postgres]", "psutil>=7"]
#
# [tool.uv.sources]
# trunkline = { path = "..", editable = true }
# ///
"""Measure Trunkline and its peers in turn on the same mocks. Exits with 1 if Trunkline replies wrongly."""

import argparse
import resource
import sys
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import median

import uvloop
from rig.cast import FORTY, INVENTORY, ONE, PAIR, TWO, new_question
from rig.chat import Turn
from rig.doors import A2A
from rig.hubs import PEERS, TRUNKLINE, Failed, Hub, launch, spec_of
from rig.measure import Subject, checked, fetch_embeddings, over_api, settle
from rig.mocks import Mocks, mock_process
from rig.programs import seconds_to_run
from rig.report import add_names, attempt, cell, measuring_parser, middle, print_table
from rig.usage import rss_mb

DEFAULT_PEERS = ("adk-tool", "adk-transfer", "maf", "pydantic-ai")
PACED_TURNS = 2
PAGES_AND_API = ("/", "/admin", "/api/threads", "/api/agents")
OPEN_FILES = 8192  # 500 turns at once hold three sockets each, in the hub alone

# For each part, its rows, and how many times Trunkline's figure the best peer's should be.
AGAINST_PEERS = {
    "start": {"Start to first reply and pages, s": 1, "Warm memory, MB": 1},
    "one": {"CPU ms a turn, one agent": 5},
    "two": {"CPU ms a turn, two agents": 5},
    "late": {"CPU ms a turn, 20 turns in": 5},
    "forty": {"CPU ms a turn, 40 agents and new messages": 5},
    "paced": {"CPU ms a turn, chunks one by one": 4, "First text, s": 1},
    "50": {"CPU ms a turn, 50 at once": 5},
    "500": {"CPU ms a turn, 500 at once": 5},
}
# For each part, its row, and the most that the ratio should be.
AGAINST_FLOORS = {
    "shortcut": ("First text with the shortcut, against the agent alone", 1.05),
    "help": ("`trunkline --help`, against `import typer`", 2),
}

Rounds = dict[tuple[str, str], list[list[float] | None]]  # by part and hub


def first_text(turns: list[Turn]) -> float:
    return median(turn.seconds_until(INVENTORY.chunks[0]) for turn in turns)


async def paced(subject: Subject, mocks: Mocks) -> list[float]:
    turns: list[Turn] = []

    async def work() -> list[Turn]:
        turns.extend([await subject.turn() for _ in range(PACED_TURNS)])
        return turns

    async with mocks.paced():
        return [await subject.cost(work()), first_text(turns)]


async def start(hub: Hub) -> list[float]:
    await over_api(hub, ONE).turn()
    for path in PAGES_AND_API:
        async with hub.http.get(path) as response:  # A peer has none of these, and answers 404.
            await response.read()
    seconds = time.perf_counter() - hub.launched
    await over_api(hub, ONE).first_turns(0)
    return [seconds, rss_mb(hub.pid)]


async def measure(part: str, hub: Hub, mocks: Mocks, seconds: float) -> list[float]:
    if part == "start":
        return await start(hub)
    subject = over_api(hub, TWO if part == "two" else ONE)
    await subject.first_turns(0)
    match part:
        case "one" | "two":
            return [await subject.cost(subject.first_turns(seconds))]
        case "late":
            return [await subject.cost_after(20)]
        case "paced":
            return await paced(subject, mocks)
    return [await subject.cost(subject.at_once(int(part), seconds))]


async def among_forty(name: str, mocks: Mocks, seconds: float) -> list[float]:
    """No message comes twice, so nothing that a hub keeps about one can help it."""
    async with launch(spec_of(name), mocks.url, mocks.urls(FORTY)) as hub:
        numbers = count()

        async def new_turns(seconds: float) -> list[Turn]:
            turns, end = [], time.monotonic() + seconds
            while len(turns) < len(FORTY) or time.monotonic() < end:
                turns.append(await over_api(hub, new_question(next(numbers))).turn())
            return turns

        await new_turns(0)
        await settle(hub.pid)
        return [await over_api(hub, ONE).cost(new_turns(seconds))]


async def measure_hub(name: str, parts: list[str], mocks: Mocks, seconds: float) -> dict[str, list | None]:
    figures = {}
    if "forty" in parts:
        figures["forty"] = await attempt("  forty", among_forty(name, mocks, seconds))
    async with launch(spec_of(name), mocks.url, mocks.urls(PAIR)) as hub:
        for part in parts:
            if part not in figures:
                figures[part] = await attempt(f"  {part}", measure(part, hub, mocks, seconds))
    return figures


async def shortcut(mocks: Mocks) -> list[float]:
    await fetch_embeddings()
    agent_alone = partial(replace(A2A, path=f"/{INVENTORY.keyword}").ask, mocks.http)
    async with launch(spec_of("trunkline-shortcut"), mocks.url, mocks.urls(PAIR)) as hub:
        subject = over_api(hub, ONE)
        await subject.warm(0)
        calls, through, direct = await mocks.model_calls(), [], []
        async with mocks.paced():
            for _ in range(PACED_TURNS):
                through.append(await subject.turn())
                direct.append(checked(await agent_alone(ONE.text), ONE))
        if await mocks.model_calls() > calls:
            raise Failed("the model was asked, so the shortcut was not taken")
    return [first_text(through), first_text(direct)]


async def help_time() -> list[float]:
    commands = [*TRUNKLINE, "--help"], [sys.executable, "-c", "import typer"]
    runs = [[seconds_to_run(*command) for command in commands] for _ in range(4)]
    return [median(times) for times in zip(*runs[1:], strict=True)]  # the first run compiles


async def run(options: argparse.Namespace) -> Rounds:
    rounds: Rounds = defaultdict(list)
    parts = [part for part in AGAINST_PEERS if part in options.only]
    names = ["trunkline", *options.peers] if parts else []
    async with mock_process() as mocks:
        for name in names if "start" in parts else ():
            await attempt(f"{name}, to compile its bytecode", measure_hub(name, ["start"], mocks, 0))
        for number in range(options.repeat):
            for name in reversed(names) if number % 2 else names:
                figures = await attempt(name, measure_hub(name, parts, mocks, options.seconds)) or {}
                for part in parts:
                    rounds[part, name].append(figures.get(part))
            for part, measuring in (("shortcut", partial(shortcut, mocks)), ("help", help_time)):
                if part in options.only:
                    rounds[part, "trunkline"].append(await attempt(part, measuring()))
    return rounds


def show(rounds: Rounds, options: argparse.Namespace) -> None:
    def figure(part: str, name: str, index: int) -> float | None:
        return middle(figures and figures[index] for figures in rounds[part, name])

    versus, floors = [], []
    for part in options.only:
        for index, (label, least) in enumerate(AGAINST_PEERS.get(part, {}).items()):
            ours, *theirs = (figure(part, name, index) for name in ("trunkline", *options.peers))
            best = min(filter(None, theirs), default=None)
            versus.append([label, *map(cell, (ours, *theirs, ours and best and best / ours)), f"{least}"])
        if part in AGAINST_FLOORS:
            label, most = AGAINST_FLOORS[part]
            ours, floor = figure(part, "trunkline", 0), figure(part, "trunkline", 1)
            floors.append([label, *map(cell, (ours, floor, ours and ours / floor)), f"{most}"])
    if versus:
        print_table([["", "trunkline", *options.peers, "Best peer / trunkline", "Goal: at least"], *versus])
    if floors:
        print_table([["", "trunkline, s", "Floor, s", "Ratio", "Goal: at most"], *floors])


def main() -> int:
    parser = measuring_parser(__doc__, [*AGAINST_PEERS, *AGAINST_FLOORS])
    add_names(parser, "--peers", PEERS, DEFAULT_PEERS)
    options = parser.parse_args()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(OPEN_FILES, most), most))
    rounds = uvloop.run(run(options))
    show(rounds, options)
    return int(any(None in figures for (_, name), figures in rounds.items() if name == "trunkline"))


if __name__ == "__main__":
    sys.exit(main())
