"""How well the figures of merged replies are credited to the agents that gave them.

Run it with: python benchmarks/figures/run.py [CASES.jsonl] [--verbose]

Each case goes through a hub whose agents and model say what the case gives. It is one line of JSON:

    {"question": "Stock and price?",
     "answers": [{"agent": "stock", "text": "43 left."}, {"agent": "prices", "data": {"usd": 19.99}},
                 {"agent": "reviews", "failure": "its task failed"}],
     "reply": "43 are left at about $20, rated 4.5.",
     "figures": [{"text": "43", "agent": "stock"}, {"text": "$20", "agent": "prices"},
                 {"text": "4.5", "agent": null}]}

`figures` lists the reply's figures in order, each as it is written there, and each end of a range alone.
If the same digits come just before it, as in a date, `start` gives its index in the reply.
`agent` is null if no agent gave it, and a list if any of several is right. Dates, times, ids, versions and
list numbers are left out. `earlier` may hold the turns before, each with `question`, `answers` and `reply`.

The sets in this folder are model-written and model-labelled. docs/provenance.md gives their untuned results.
The exit code is 1 if a figure with no source is credited, or under 98% of the others are credited rightly.
"""

import argparse
import asyncio
import json
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trunkline import Agent, Card, Data, Failure, Figure, Hub, Request, ScriptedModel, Text
from trunkline.core.agents import Events
from trunkline.models.scripted import Step, ask

Case = dict[str, Any]

GOAL = 0.98


class ScriptedAgent(Agent):
    def __init__(self, name: str, answers: list[Case]) -> None:
        self.card = Card(name, f"Knows about {name}.")
        self._answers = (answer for answer in answers if answer["agent"] == name)

    async def ask(self, request: Request) -> Events:
        answer = next(self._answers)
        if "text" in answer:
            yield Text(answer["text"])
        if "data" in answer:
            yield Data(answer["data"])
        if "failure" in answer:
            yield Failure("failed", answer["failure"])


async def figures_of(case: Case) -> list[Figure]:
    turns = [*case.get("earlier", []), case]
    answers = [answer for turn in turns for answer in turn["answers"]]
    agents = [ScriptedAgent(name, answers) for name in dict.fromkeys(answer["agent"] for answer in answers)]
    steps: list[Step] = []
    for turn in turns:
        if calls := [ask(answer["agent"], f"Part {at}") for at, answer in enumerate(turn["answers"])]:
            steps.append(calls)
        steps.append(turn["reply"])
    async with Hub({"routing": {"embeddings": "none"}}, model=ScriptedModel(steps), agents=agents) as hub:
        thread_id = None
        for turn in turns:
            result = await hub.ask(turn["question"], thread_id=thread_id)
            thread_id = result.thread_id
    if [call.agent for call in result.calls] != [answer["agent"] for answer in case["answers"]]:
        sys.exit(f"Name the agents with lower-case letters and hyphens, in the case: {case['question']}")
    return result.figures


def verdicts(case: Case, found: list[Figure]) -> Iterator[tuple[str, str]]:
    """Pair each labelled figure with those that were found at its place in the reply."""
    unlabelled = set(found)
    end = 0
    for label in case["figures"]:
        whole_number = re.compile(rf"(?<!\d)(?<!\d[.,]){re.escape(label['text'])}(?!\d|[.,]\d)")
        place = whole_number.search(case["reply"], label.get("start", end))
        if place is None:
            sys.exit(f"{label['text']!r} is not in the reply, or is out of order, in: {case['question']}")
        start, end = place.span()
        here = [figure for figure in found if figure.start < end and start < figure.start + len(figure.text)]
        unlabelled -= set(here)
        credited = {figure.agent for figure in here}
        right = set(label["agent"]) if isinstance(label["agent"], list) else {label["agent"]}
        if label["agent"] is None:
            verdict = (
                "invented, credited" if any(credited) else "invented, marked" if here else "invented, unseen"
            )
        elif here and credited <= right:
            verdict = "faithful, credited"
        else:
            verdict = "faithful, wrong agent" if any(credited - right) else "faithful, not credited"
        yield verdict, label["text"]
    for figure in unlabelled:
        yield "no figure, marked" if figure.origin == "assistant" else "no figure, traced", figure.text


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="?", type=Path, default=Path(__file__).with_name("tuning.jsonl"))
    parser.add_argument("--verbose", action="store_true", help="List each mistake.")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # The agents that fail are meant to.
    cases = [json.loads(line) for line in options.cases.read_text("utf-8").splitlines() if line.strip()]
    counts: Counter[str] = Counter()
    for number, case in enumerate(cases, 1):
        for verdict, text in verdicts(case, await figures_of(case)):
            counts[verdict] += 1
            if options.verbose and verdict not in ("faithful, credited", "invented, marked"):
                print(f"Case {number}: {verdict}: {text}")
    faithful = sum(count for verdict, count in counts.items() if verdict.startswith("faithful"))
    share = counts["faithful, credited"] / max(faithful, 1)
    print(f"| {len(cases)} replies | Figures |\n|---|---:|")
    for verdict, count in sorted(counts.items()):
        print(f"| {verdict} | {count} |")
    print(
        f"\nFaithful figures credited: {share:.1%}. Invented ones credited: {counts['invented, credited']}."
    )
    sys.exit(1 if counts["invented, credited"] or share < GOAL else 0)


if __name__ == "__main__":
    asyncio.run(main())
