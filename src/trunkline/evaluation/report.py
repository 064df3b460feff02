"""Adding up the outcomes of an evaluation, for a program or for a person."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from textwrap import shorten

from trunkline.core.events import Json
from trunkline.evaluation.trials import Outcome

SHOWN_PAIRS = 10


@dataclass(frozen=True, slots=True)
class Share:
    right: int
    of: int

    @classmethod
    def among(cls, results: Iterable[bool]) -> "Share":
        counted = Counter(results)
        return cls(counted[True], counted.total())

    @property
    def value(self) -> float | None:
        return self.right / self.of if self.of else None


@dataclass(frozen=True, slots=True)
class Confusion:
    expected: str | None
    chosen: str | None
    count: int
    example: str


_LABELS = {
    "accuracy": "Exactly the right agents",
    "top1": "Right agent ranked first",
    "one_agent": "One agent expected",
    "no_agent": "No agent expected",
    "one_or_no_agent": "One or no agent expected",
    "several_agents": "Several agents expected",
    "shortcut_precision": "Shortcut: right when taken",
    "shortcut_coverage": "Shortcut: taken, of one-agent cases",
}


class Report:
    def __init__(self, outcomes: Sequence[Outcome], agents: int, router: str) -> None:
        self.outcomes, self.agents, self.router = outcomes, agents, router
        one = [outcome for outcome in outcomes if len(outcome.case.agents) == 1]
        none = [outcome for outcome in outcomes if not outcome.case.agents]
        self.shares = {
            "accuracy": Share.among(o.right for o in outcomes),
            "top1": Share.among(o.ranked[0] == o.case.agents[0] for o in one),
            "one_agent": Share.among(o.right for o in one),
            "no_agent": Share.among(o.right for o in none),
            "one_or_no_agent": Share.among(o.right for o in one + none),
            "several_agents": Share.among(o.right for o in outcomes if len(o.case.agents) > 1),
            "shortcut_precision": Share.among((o.shortcut,) == o.case.agents for o in outcomes if o.shortcut),
            "shortcut_coverage": Share.among(o.shortcut is not None for o in one),
        }

    @property
    def accuracy(self) -> float:
        return self.shares["accuracy"].value or 0

    def confusions(self) -> list[Confusion]:
        """Who got a message in place of whom, most often first. None stands for nobody."""
        messages: dict[tuple[str | None, str | None], list[str]] = {}
        for outcome in (outcome for outcome in self.outcomes if not outcome.right):
            missed = [name for name in outcome.case.agents if name not in outcome.chosen]
            extra = [name for name in outcome.chosen if name not in outcome.case.agents]
            for pair in zip_longest(missed, extra):
                messages.setdefault(pair, []).append(outcome.case.message)
        found = [Confusion(*pair, len(examples), examples[0]) for pair, examples in messages.items()]
        return sorted(found, key=lambda confusion: -confusion.count)

    def as_json(self) -> Json:
        return {
            "router": self.router,
            "agents": self.agents,
            "total": len(self.outcomes),
            **{name: share.value for name, share in self.shares.items()},
            "counts": {name: asdict(share) for name, share in self.shares.items()},
            "confused": [asdict(confusion) for confusion in self.confusions()],
            "cases": [
                {
                    "message": outcome.case.message,
                    "expected": outcome.case.agents,
                    "ranked": outcome.ranked,
                    "chosen": outcome.chosen,
                    "shortcut": outcome.shortcut is not None,
                }
                for outcome in self.outcomes
            ],
        }

    def lines(self) -> Iterator[str]:
        yield f"Cases: {len(self.outcomes):,}. Agents: {self.agents:,}. Router: {self.router}.\n"
        shares = self.shares
        # A kind of case has a line of its own only beside other kinds.
        repeats = {
            name
            for name in shares
            if name.endswith(("_agent", "_agents")) and shares[name].of == len(self.outcomes)
        }
        for name, share in shares.items():
            if share.of and name not in repeats and (name != "one_or_no_agent" or shares["no_agent"].of):
                yield f"{_LABELS[name]:<37}{share.value:>7.1%}  {share.right:,} of {share.of:,}"
        confusions = self.confusions()
        if confusions:
            yield "\nMost confused (expected -> chosen):"
        for confusion in confusions[:SHOWN_PAIRS]:
            pair = f"{confusion.expected or '(nobody)'} -> {confusion.chosen or '(nobody)'}"
            yield f"{confusion.count:>5}  {pair}, as in {shorten(confusion.example, 70, placeholder='…')!r}"
