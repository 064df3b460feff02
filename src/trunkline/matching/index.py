"""Matching messages against one set of candidates."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from trunkline.core.blocking import compute
from trunkline.core.cards import Skill
from trunkline.matching.encoder import Encoder
from trunkline.matching.sharing import Candidate, Layout, WordsOf
from trunkline.matching.text import MAX_CHARACTERS, bounded, texts_of

if TYPE_CHECKING:
    from trunkline.matching.fleet import Fleet
    from trunkline.matching.semantic import SemanticScorer


T = TypeVar("T", bound=Candidate)


@dataclass(frozen=True, slots=True)
class Match(Generic[T]):
    item: T
    score: float
    skill: Skill
    """The item's skill that fits best."""


@dataclass(frozen=True, slots=True)
class Choice(Generic[T]):
    item: T
    text: str
    """The part of the message that is for this item."""
    score: float


@dataclass(frozen=True, slots=True)
class Overlap(Generic[T]):
    """Two items that a router may confuse, and the skills of theirs that are most alike."""

    first: T
    second: T
    score: float
    first_skill: Skill
    second_skill: Skill


class EncoderSource(Protocol):
    """What an index needs of its `Matcher`, whose model may finish loading at any time."""

    patient: bool

    @property
    def encoder(self) -> Encoder | None: ...

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]: ...


class Index(Generic[T]):
    """A set of candidates to match against, made by `Matcher.index`. It works off the event loop."""

    def __init__(self, matcher: EncoderSource, items: Sequence[T], layout: Layout) -> None:
        self.items = items
        self.layout = layout
        self._matcher = matcher
        self._words: dict[WordsOf, frozenset[str]] = {}

    def words(self, words_of: WordsOf) -> frozenset[str]:
        """Collect what a function gives for the items' skills. This is cached, so pass the same function."""
        if words_of not in self._words:
            self._words[words_of] = self.layout.words(words_of)
        return self._words[words_of]

    async def _ready(self) -> "tuple[Fleet, SemanticScorer | None]":
        """Get the skills, with their embeddings if those are there or should be waited for."""
        fleet = self.layout.fleet or await compute(self.layout.build)
        if not (encoder := self._matcher.encoder):
            return fleet, None
        from trunkline.matching.semantic import SemanticScorer, meanings_of

        jobs = [corpus.embed(encoder) for corpus in fleet.corpora]
        for building, quick in jobs:
            if not building.done():
                if not (quick or self._matcher.patient):
                    return fleet, None
                await asyncio.wrap_future(building)
        parts = [building.result() for building, _ in jobs]
        return fleet, SemanticScorer(meanings_of(encoder), parts, fleet.chosen)

    async def can_read(self, message: str, follows: bool = False) -> bool:
        """Tell whether the model knows a message's language, or a card that it fits is written in it.

        A message that `follows` another may be just a name, which belongs to no language.
        """
        if not self.items:
            return True
        fleet, semantic = await self._ready()
        return await compute(fleet.can_read, semantic, bounded(message), follows)

    async def rank(self, message: str) -> list[Match[T]]:
        """Score every item, best first."""
        if not self.items:
            return []
        fleet, semantic = await self._ready()
        ranked = await compute(fleet.rank, semantic, bounded(message))
        return [Match(self.items[item], score, skill) for item, score, skill in ranked]

    async def nearest_example(self, message: str, skill: Skill) -> str:
        """Show why a skill matched, by its example that is most like the message, or its description."""
        texts = texts_of(skill)
        texts = texts[1:] or texts
        scores = await compute(self._matcher.similarities, message, texts)
        return texts[scores.index(max(scores))]

    async def shortlist(self, message: str, count: int) -> list[T]:
        """Find the best items for the message and for each of its clauses. Rare words and names count too.

        For a message that cannot be read, there are none but those whose code it holds.
        """
        if not self.items:
            return []
        fleet, semantic = await self._ready()
        found = await compute(fleet.shortlist, semantic, bounded(message), count)
        return [self.items[item] for item in found]

    async def choose(self, message: str, previous: T | None = None) -> list[Choice[T]]:
        """Decide who gets the message, or each request in it. The list is empty when nothing fits.

        A follow-up stays with `previous` unless another item matches clearly.
        """
        if not self.items or not (text := bounded(message)):
            return []
        fleet, semantic = await self._ready()
        before = self.items.index(previous) if previous is not None and previous in self.items else None
        # A message that is too long to read whole is not divided, since its middle would be lost.
        is_too_long = len(message) > MAX_CHARACTERS
        found = await compute(fleet.choose, semantic, text, before)
        if is_too_long or len(found) == 1:
            scores = {each.item: each.score for each in found}
            return [Choice(self.items[item], message, score) for item, score in scores.items()]
        return [Choice(self.items[each.item], each.text, each.score) for each in found]

    async def certain(self, message: str, previous: T | None = None, first_turn: bool = True) -> T | None:
        """Find the one item that the message is almost surely for, if there is one.

        There is none for several clauses or without embeddings. After the first turn it must be `previous`.
        """
        if not self.items or not self._matcher.encoder or (previous is None and not first_turn):
            return None
        fleet, semantic = await self._ready()
        found = await compute(fleet.certain, semantic, bounded(message)) if semantic else None
        item = None if found is None else self.items[found]
        return item if item is previous or (first_turn and previous is None) else None

    async def overlaps(self, limit: int = 50) -> list[Overlap[T]]:
        """Find pairs of items with skills that are much alike, closest first."""
        if not self.items:
            return []
        fleet, semantic = await self._ready()
        items = self.items
        return [
            Overlap(items[fleet.owner(a)], items[fleet.owner(b)], score, fleet.skill(a), fleet.skill(b))
            for score, a, b in await compute(fleet.overlaps, semantic, limit)
        ]
