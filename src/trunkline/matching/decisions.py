"""From scores to decisions: who gets which part of a message, and when that is beyond doubt."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trunkline.matching.clauses import (
    Break,
    clauses,
    has_substance,
    is_elliptical,
    is_question,
    is_request,
    may_hold_several,
    opening,
    points_back,
)
from trunkline.matching.selection import Selection
from trunkline.matching.text import words

if TYPE_CHECKING:
    from trunkline.matching.encoder import Vectors


@dataclass(frozen=True, slots=True)
class Scale:
    """What one kind of score means."""

    floor: float
    """The score below which nothing fits, given a single skill."""
    crowding: float
    """What the floor rises by as the skills double, since one of many scores well by chance."""
    margin: float
    """A difference that is more than noise."""
    alike: float
    """Two skills this close get confused."""


SEMANTIC = Scale(floor=0.21, crowding=0.024, margin=0.1, alike=0.7)
LEXICAL = Scale(floor=0.08, crowding=0.005, margin=0.05, alike=0.4)

CROWDED = 256

CERTAIN_SCORE = 0.5
CERTAIN_LEAD = 0.15
CERTAIN_LEAD_WITHOUT_EXAMPLES = 0.24
CERTAIN_WORDS = 40


class ScoredText(NamedTuple):
    """How one text scores."""

    text: str
    skills: "Vectors"
    skill: int
    item: int
    score: float


class Judge:
    """A judge of who gets one message. Items and skills are known by their positions."""

    def __init__(
        self, fleet: Selection, scores: Callable[[str], "Vectors"], scale: Scale, verbs: set[str]
    ) -> None:
        self.verbs = verbs
        self._fleet = fleet
        self._scores = scores
        self._floor = scale.floor + scale.crowding * math.log2(min(len(fleet.chosen), CROWDED))
        self._margin = scale.margin
        self._scored: dict[str, ScoredText] = {}

    def read(self, text: str) -> ScoredText:
        if text not in self._scored:
            scores = self._scores(text)
            best = int(scores.argmax())
            self._scored[text] = ScoredText(text, scores, best, self._fleet.owner(best), float(scores[best]))
        return self._scored[text]

    def by_item(self, text: str) -> "Vectors":
        """Each item scores as its best skill."""
        return np.maximum.reduceat(self.read(text).skills, self._fleet.starts)

    def choose(self, message: str, previous: int | None) -> list[ScoredText]:
        requests = self._requests(message)
        if len(requests) > 1:
            return requests
        best = self.read(message)
        if best.score < self._floor and requests:
            best = requests[0]._replace(text=message)
        if previous is not None and self._stays(message, best, previous):
            return [best._replace(item=previous, score=float(self.by_item(message)[previous]))]
        if best.score >= self._floor:
            return [best]
        # A tag never outweighs what a message means, but it is better than nothing.
        if tagged := self._fleet.tagged(message):
            skill = max(tagged, key=lambda skill: best.skills[skill])
            return [best._replace(skill=skill, item=self._fleet.owner(skill), score=self._floor)]
        return []

    def _stays(self, message: str, best: ScoredText, previous: int) -> bool:
        held = self.by_item(message)[previous]
        if is_elliptical(message):
            # It names only a thing, which another card's examples may mention by chance.
            return bool(best.score - max(held, self._floor) < 2.5 * self._margin)
        follows = points_back(message) or len(words(message)) < 4 or not is_request(message, self.verbs)
        if not follows:
            return bool(held >= max(best.score - self._margin / 2, self._floor - self._margin))
        return bool(best.score < self._floor + self._margin or best.score - held < 1.5 * self._margin)

    def _requests(self, message: str) -> list[ScoredText]:
        """Find each clause that is a request of its own, with any clauses around it that are not."""
        found = clauses(message, self.verbs)
        heads: list[ScoredText] = []
        spans: list[tuple[int, int]] = []
        for clause in found:
            text = message[clause.start : clause.end].strip()
            fits = has_substance(text) and self.read(text).score >= self._floor
            if not spans or (fits and heads and self._differ(heads[-1], self.read(text), clause.after)):
                spans.append((clause.start, clause.end))
            else:
                spans[-1] = (spans[-1][0], clause.end)
            if fits and len(heads) < len(spans):
                heads.append(self.read(text))
            elif fits:
                heads[-1] = max(heads[-1], self.read(text), key=self._weight)
        return [head._replace(text=message[a:b].strip()) for head, (a, b) in zip(heads, spans, strict=False)]

    def _weight(self, scored: ScoredText) -> tuple[bool, float]:
        return is_request(scored.text, self.verbs), scored.score

    def _differ(self, first: ScoredText, second: ScoredText, between: Break) -> bool:
        requests = is_request(first.text, self.verbs) and is_request(second.text, self.verbs)
        if first.skill == second.skill:
            # "Track order 5 and track order 7", but not a request that is said twice.
            repeats = opening(first.text) == opening(second.text) and not points_back(second.text)
            return requests and repeats and words(first.text) != words(second.text) and between > Break.NONE
        apart = min(first.score - first.skills[second.skill], second.score - second.skills[first.skill])
        if requests and between > Break.NONE:
            # "Call a cab and have it wait" is one request; "…and what is its price?" asks a new thing.
            continues = points_back(second.text) and not is_question(second.text)
            return bool(apart >= self._margin * (2 if continues else 0.3))
        # A remark is usually the background of the request beside it.
        return (requests or first.item != second.item) and bool(apart >= 3 * self._margin)

    def certain(self, message: str) -> int | None:
        if len(words(message)) > CERTAIN_WORDS or may_hold_several(message):
            return None
        best = self.read(message)
        scores = self.by_item(message)
        # The floor stands in for the agents that a small fleet lacks.
        scores[best.item] = self._floor
        lead = CERTAIN_LEAD if self._fleet.skill(best.skill).examples else CERTAIN_LEAD_WITHOUT_EXAMPLES
        return best.item if best.score >= CERTAIN_SCORE and best.score - scores.max() >= lead else None
