"""What a process counts of its turns. Counting is a few additions; Prometheus' library loads when scraped."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sized
from itertools import accumulate
from pathlib import Path
from time import time
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import orjson

from trunkline.hub.fleet.members import Member
from trunkline.hub.turns.ending import Ending

if TYPE_CHECKING:
    from prometheus_client import Metric

    from trunkline.hub.turns.running import RunningTurn

ADDED = "(added)"
"""The one label of all agents that tenants added, whose names are theirs and may be without number."""
BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)

FAMILIES = {
    "turns": ("counter", "Turns that ended, by outcome."),
    "turns_running": ("gauge", "Turns that are under way."),
    "turn_seconds": ("histogram", "From a turn's start to its stored end."),
    "first_text_seconds": ("histogram", "From a turn's start to its first text."),
    "agent_calls": ("counter", "Calls to agents, by agent and outcome."),
    "breakers_open": ("gauge", "Circuit breakers that are open, by agent."),
    "tokens": ("counter", "Tokens of this process's calls to models."),
    "dropped_envelopes": ("counter", "Extension payloads that were invalid or too many, by agent."),
    "takeovers": ("counter", "Turns that this process picked up."),
}

Labels = tuple[tuple[str, str], ...]
Sample = tuple[str, str, dict[str, str], float]
"""Its family, the suffix of its name, its labels and its value."""


class _Histogram:
    def __init__(self) -> None:
        self._counts, self._sum = [0] * (len(BOUNDS) + 1), 0.0

    def add(self, seconds: float) -> None:
        self._counts[bisect_left(BOUNDS, seconds)] += 1
        self._sum += seconds

    def samples(self, family: str) -> Iterator[Sample]:
        for bound, count in zip([*map(str, BOUNDS), "+Inf"], accumulate(self._counts), strict=True):
            yield family, "_bucket", {"le": bound}, count
        yield family, "_count", {}, sum(self._counts)
        yield family, "_sum", {}, self._sum


class Metrics:
    def __init__(self, running: Sized, tokens: Mapping[str, int]) -> None:
        self.worker_file: Path | None = None
        """Under `--workers`, where this one leaves its figures, beside those of the others."""
        self._running = running
        self._tokens = tokens
        self._totals: defaultdict[tuple[str, Labels], int] = defaultdict(int)
        self._turn, self._first_text = _Histogram(), _Histogram()
        self._called: WeakKeyDictionary[Member, str] = WeakKeyDictionary()

    def count(self, running: "RunningTurn", ending: Ending) -> None:
        turn, totals, labels = ending.turn, self._totals, {"": "(assistant)"}
        totals["turns", (("outcome", turn.outcome),)] += 1
        if not running.background:
            self._turn.add(time() - ending.started)
            if ending.first_text:
                self._first_text.add(ending.first_text - ending.started)
        roster = getattr(running, "roster", None)  # a turn may be stopped before it has one
        for record, call in zip(running.journal.calls, turn.calls, strict=True):
            if listed := roster and roster.by_key.get(record.agent_key):
                label = listed.name if listed.member.by_operator else ADDED
                labels[call.agent] = self._called[listed.member] = label
            totals["agent_calls", (("agent", labels.get(call.agent, ADDED)), ("outcome", call.outcome))] += 1
        for agent in running.dropped:
            totals["dropped_envelopes", (("agent", labels.get(agent, ADDED)),)] += 1

    def took_over(self) -> None:
        self._totals["takeovers", ()] += 1

    def share(self) -> None:
        """Leave the figures for whichever worker is scraped."""
        if file := self.worker_file:
            file.with_suffix(".draft").write_bytes(orjson.dumps(list(self._samples())))
            file.with_suffix(".draft").replace(file)

    def collect(self) -> "list[Metric]":
        """As a collector of prometheus_client."""
        from prometheus_client import Metric

        families = {
            name: Metric(f"trunkline_{name}", about, kind) for name, (kind, about) in FAMILIES.items()
        }
        for family, suffix, labels, value in self._of_all_workers():
            families[family].add_sample(f"trunkline_{family}{suffix}", labels, value)
        return list(families.values())

    def _of_all_workers(self) -> Iterator[Sample]:
        if self.worker_file is None:
            yield from self._samples()
            return
        self.share()
        for file in sorted(self.worker_file.parent.glob("*.json")):
            for family, suffix, labels, value in orjson.loads(file.read_bytes()):
                yield family, suffix, labels | {"worker": file.stem}, value

    def _samples(self) -> Iterator[Sample]:
        for (family, labels), total in self._totals.items():
            yield family, "_total", dict(labels), total
        for kind, count in self._tokens.items():
            yield "tokens", "_total", {"type": kind}, count
        yield "turns_running", "", {}, len(self._running)
        yield from self._turn.samples("turn_seconds")
        yield from self._first_text.samples("first_text_seconds")
        breakers: defaultdict[str, int] = defaultdict(int)
        for member, label in self._called.items():
            breakers[label] += member.health.is_open
        for label, count in breakers.items():
            yield "breakers_open", "", {"agent": label}, count
