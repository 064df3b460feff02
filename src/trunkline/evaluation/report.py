"""Adding up the outcomes of an evaluation, for a program or for a person."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import zip_longest
from textwrap import shorten

from trunkline.core.events import Json
from trunkline.evaluation.trials import TrialResult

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
    def __init__(self, results: Sequence[TrialResult], agents: int, router: str) -> None:
        self.results = results
        self.agents = agents
        self.router = router
        one = [result for result in results if len(result.case.agents) == 1]
        none = [result for result in results if not result.case.agents]
        self.shares = {
            "accuracy": Share.among(r.right for r in results),
            "top1": Share.among(r.ranked[0] == r.case.agents[0] for r in one),
            "one_agent": Share.among(r.right for r in one),
            "no_agent": Share.among(r.right for r in none),
            "one_or_no_agent": Share.among(r.right for r in one + none),
            "several_agents": Share.among(r.right for r in results if len(r.case.agents) > 1),
            "shortcut_precision": Share.among((r.shortcut,) == r.case.agents for r in results if r.shortcut),
            "shortcut_coverage": Share.among(r.shortcut is not None for r in one),
        }

    @property
    def accuracy(self) -> float:
        return self.shares["accuracy"].value or 0

    def confusions(self) -> list[Confusion]:
        """List who got a message in place of whom, most often first. None stands for nobody."""
        messages: dict[tuple[str | None, str | None], list[str]] = {}
        for result in (result for result in self.results if not result.right):
            missed = [name for name in result.case.agents if name not in result.chosen]
            extra = [name for name in result.chosen if name not in result.case.agents]
            for pair in zip_longest(missed, extra):
                messages.setdefault(pair, []).append(result.case.message)
        found = [Confusion(*pair, len(examples), examples[0]) for pair, examples in messages.items()]
        return sorted(found, key=lambda confusion: -confusion.count)

    def as_json(self) -> Json:
        return {
            "router": self.router,
            "agents": self.agents,
            "total": len(self.results),
            **{name: share.value for name, share in self.shares.items()},
            "counts": {name: asdict(share) for name, share in self.shares.items()},
            "confused": [asdict(confusion) for confusion in self.confusions()],
            "cases": [
                {
                    "message": result.case.message,
                    "expected": result.case.agents,
                    "ranked": result.ranked,
                    "chosen": result.chosen,
                    "shortcut": result.shortcut is not None,
                }
                for result in self.results
            ],
        }

    def lines(self) -> Iterator[str]:
        yield f"Cases: {len(self.results):,}. Agents: {self.agents:,}. Router: {self.router}.\n"
        for name, share in self.shares.items():
            # A kind of case has a line of its own only beside other kinds.
            is_only_kind = name.endswith(("_agent", "_agents")) and share.of == len(self.results)
            if share.of and not is_only_kind and (name != "one_or_no_agent" or self.shares["no_agent"].of):
                yield f"{_LABELS[name]:<37}{share.value:>7.1%}  {share.right:,} of {share.of:,}"
        confusions = self.confusions()
        if confusions:
            yield "\nMost confused (expected -> chosen):"
        for confusion in confusions[:SHOWN_PAIRS]:
            pair = f"{confusion.expected or '(nobody)'} -> {confusion.chosen or '(nobody)'}"
            yield f"{confusion.count:>5}  {pair}, as in {shorten(confusion.example, 70, placeholder='…')!r}"
