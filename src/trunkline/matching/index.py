"""Matching messages against one set of candidates."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from trunkline.core.cards import Skill
from trunkline.matching.text import bounded, clauses, texts_of


class Candidate(Protocol):
    @property
    def skills(self) -> Sequence[Skill]: ...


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
    first: T
    second: T
    score: float
    first_skill: Skill
    second_skill: Skill


class Index(Generic[T]):
    def __init__(self, items: Sequence[T], similarities: Callable[[str, Sequence[str]], Any]) -> None:
        self.items, self._similarities = items, similarities

    def _rank(self, message: str) -> list[Match[T]]:
        def best(item: T) -> Match[T]:
            found = [Match(item, max(self._similarities(message, texts_of(s))), s) for s in item.skills]
            return max(found, key=lambda match: match.score, default=Match(item, 0.0, Skill("")))

        return sorted(map(best, self.items), key=lambda match: -match.score)

    async def rank(self, message: str) -> list[Match[T]]:
        return await asyncio.to_thread(self._rank, bounded(message))

    async def nearest_example(self, message: str, skill: Skill) -> str:
        return max(zip(self._similarities(message, texts_of(skill)), texts_of(skill), strict=True))[1]

    async def shortlist(self, message: str, count: int) -> list[T]:
        return [match.item for match in (await self.rank(message))[:count]]

    async def choose(self, message: str, previous: T | None = None) -> list[Choice[T]]:
        spans = clauses(message)
        parts = [message[a:b] for a, b in spans] if len(spans) > 1 else [message]
        found = [Choice(m.item, part, m.score) for part in parts for m in (await self.rank(part))[:1]]
        stay = [] if previous is None else [Choice(previous, message, 0.0)]
        return [choice for choice in found if choice.score >= 0.3] or stay

    async def certain(self, message: str, previous: T | None = None, first_turn: bool = True) -> T | None:
        return None

    async def overlaps(self, limit: int = 50) -> list[Overlap[T]]:
        return []
