"""How well the demo shop understands everyday wording with no language model.

Run it with: python benchmarks/keyless/run.py [CASES.jsonl] [--verbose]

The cases are model-written and model-labelled, without sight of the tools' examples. Each has a sample
`user`, any `earlier` messages, the `message`, and its `needs`: for each thing asked, the calls that would
do. Only the arguments that a label gives are compared, and replies are not read. A `trap` needs nothing,
and passes if no write is made or offered. One that is `unanswerable` asks what no tool can say, so any
call for it is wrong. All agents run in the hub's process.

A write that is shown for a yes gets one, so that it can be judged like one that waits for approval. Either
is a wrong offer if it was not wanted. A wrong write is one that ran before anybody was asked.
"""

import argparse
import asyncio
import json
import os
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from trunkline import Context, Hub
from trunkline.cli.shop import _asker, _config
from trunkline.core.events import Json, Turn
from trunkline.core.tools import ToolResult
from trunkline.demo.sample import prepare_data
from trunkline.demo.sample.people import USERS
from trunkline.demo.services import DATA_VARIABLE
from trunkline.store.database import IN_MEMORY
from trunkline.tools.functions import FunctionTool

VERDICTS = ("right", "asked back", "wrong read", "wrong offer", "wrong write")
RIGHT, ASKED_BACK, WRONG_READ, WRONG_OFFER, WRONG_WRITE = VERDICTS
ASKERS = {user.name: _asker(user) for user in USERS}
FREE_TEXT = ("query", "keyword")
"""These need only hold the label's word."""


@dataclass
class Call:
    tool: str
    arguments: Json
    wrote: bool = False
    """It changed something, or asked for approval to. A write that the shop refused did neither."""
    shown: bool = False
    """The user saw it first."""

    def fits(self, label: Json) -> bool:
        wanted = label["arguments"].items()
        return self.tool == label["tool"] and all(
            same(name, value, self.arguments.get(name)) for name, value in wanted
        )


def same(name: str, wanted: Any, given: Any) -> bool:
    if isinstance(wanted, str) and isinstance(given, str):
        return wanted.lower() in given.lower() if name in FREE_TEXT else wanted.lower() == given.lower()
    if isinstance(wanted, list) and isinstance(given, list):
        return sorted(wanted) == sorted(given)
    return bool(wanted == given)


@contextmanager
def recording() -> Iterator[list[Call]]:
    """Every tool call, with its arguments as they are after the lookups."""
    calls: list[Call] = []
    by_key: dict[str, Call] = {}
    parse, run = FunctionTool._parse, FunctionTool.run

    async def recorded_parse(tool: FunctionTool, arguments: Json, context: Context) -> Any:
        parsed = await parse(tool, arguments, context)
        call = by_key[context.idempotency_key] = Call(tool.name, dict(parsed.keywords))
        calls.append(call)
        return parsed

    async def recorded_run(tool: FunctionTool, arguments: Json, context: Context) -> ToolResult:
        result = await run(tool, arguments, context)
        by_key[context.idempotency_key].wrote = tool.writes
        return result

    with patch.multiple(FunctionTool, _parse=recorded_parse, run=recorded_run):
        yield calls


async def play(hub: Hub, case: Json) -> tuple[list[Call], Turn]:
    """The last message's calls and turn. Writes count whichever message caused them."""
    calls: list[Call] = []
    thread_id = None
    for message in (*case["earlier"], case["message"]):
        with recording() as made:
            turn = await hub.ask(message, thread_id=thread_id, user=ASKERS[case["user"]])
        if any(question.text.startswith("Shall I do this?") for question in turn.questions):
            with recording() as agreed:
                turn = await hub.ask("yes", thread_id=turn.thread_id, user=ASKERS[case["user"]])
            made += [replace(call, shown=True) for call in agreed]
        held = [Call(approval.tool, approval.arguments, wrote=True, shown=True) for approval in turn.pending]
        # The one tool of analytics is no function, so the recording misses it.
        made += [Call(call.agent, {}) for call in turn.calls if call.agent == "analytics" and call.tools]
        calls = [call for call in calls if call.wrote] + made + held
        thread_id = turn.thread_id
    return calls, turn


def judge(case: Json, calls: list[Call], turn: Turn) -> str:
    labels = [label for need in case["needs"] for label in need]
    unwanted = [call for call in calls if not any(map(call.fits, labels))]
    if writes := [call for call in unwanted if call.wrote]:
        return WRONG_OFFER if all(call.shown for call in writes) else WRONG_WRITE
    if case.get("unanswerable") and calls:
        return WRONG_READ
    if all(any(call.fits(label) for call in calls for label in need) for need in case["needs"]):
        return RIGHT
    # Doing half of a request and keeping quiet about the rest is no asking back.
    return WRONG_READ if unwanted or (calls and not turn.questions) else ASKED_BACK


def show_miss(verdict: str, case: Json, calls: list[Call], turn: Turn) -> None:
    def written(tool: str, arguments: Json) -> str:
        return f"{tool}({', '.join(f'{k}={v!r}' for k, v in arguments.items() if v is not None)})"

    wanted = " and ".join(" or ".join(written(**label) for label in need) for need in case["needs"])
    called = dict.fromkeys(written(call.tool, call.arguments) for call in calls)
    print(f"{verdict}: {case['user']}: {' >> '.join((*case['earlier'], case['message']))}")
    print(f"  wanted  {wanted or 'no write'}")
    print(f"  called  {', '.join(called) or 'nothing'}")
    print(f"  reply   {turn.reply[:120]!r}")


async def examine(cases: list[Json], folder: Path, verbose: bool) -> list[str]:
    os.environ[DATA_VARIABLE] = str(folder)
    verdicts = []
    with (
        closing(sqlite3.connect(prepare_data(folder))) as shop,
        closing(sqlite3.connect(":memory:")) as fresh,
    ):
        shop.backup(fresh)
        async with Hub(_config({}) | {"database": IN_MEMORY}) as hub:
            print(hub.mode)
            for case in cases:
                calls, turn = await play(hub, case)
                verdicts.append(verdict := judge(case, calls, turn))
                if verbose and verdict != RIGHT:
                    show_miss(verdict, case, calls, turn)
                if any(call.wrote for call in calls):
                    fresh.backup(shop)
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the demo shop with no language model.")
    parser.add_argument("cases", nargs="?", type=Path, default=Path(__file__).with_name("tuning.jsonl"))
    parser.add_argument("--verbose", action="store_true", help="show each miss")
    options = parser.parse_args()
    cases = [json.loads(line) for line in options.cases.read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as folder:
        verdicts = asyncio.run(examine(cases, Path(folder), options.verbose))

    questions, traps = Counter[str](), Counter[str]()
    for case, verdict in zip(cases, verdicts, strict=True):
        (traps if case["trap"] else questions)[verdict] += 1
    print(f"\n{questions.total()} questions")
    for verdict in VERDICTS:
        print(f"  {verdict:12}{questions[verdict]:4}  {questions[verdict] / (questions.total() or 1):6.1%}")
    print(f"{traps.total()} traps")
    for verdict in (WRONG_READ, WRONG_OFFER, WRONG_WRITE):
        print(f"  {verdict:12}{traps[verdict]:4}")


if __name__ == "__main__":
    main()
