"""Scoring skills by the words, and parts of words, that they share with a message (TF-IDF)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from weakref import WeakKeyDictionary
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from trunkline.core.cards import Skill
from trunkline.core.words import folded
from trunkline.matching.text import COMMON, bounded, texts_of, words
from trunkline.matching.word_lists import FOREIGN_GRAMMAR

COMMON_WEIGHT = 0.5
PAIR_WEIGHT = 0.7
_LONGEST_WORD = 40


@lru_cache(20_000)
def _parts(word: str) -> dict[int, float]:
    if word in COMMON:
        return {crc32(word.encode()): COMMON_WEIGHT}
    padded = f" {word} "
    if folded(word) in FOREIGN_GRAMMAR:
        return {crc32(padded.encode()): COMMON_WEIGHT}
    parts = {padded, *(padded[i : i + size] for size in (3, 4) for i in range(len(padded) - size + 1))}
    return dict.fromkeys((crc32(part.encode()) for part in parts), len(parts) ** -0.25)


def _features(text: str) -> dict[int, float]:
    """Weigh a text's hashed features, as a vector of length 1."""
    said = [word[:_LONGEST_WORD] for word in words(text)]
    found = {
        crc32(" ".join(pair).encode()): PAIR_WEIGHT * (COMMON_WEIGHT if COMMON.issuperset(pair) else 1)
        for pair in pairwise(said)
    }
    for word in said:
        found |= _parts(word)
    length = sum(weight * weight for weight in found.values()) ** 0.5
    return {feature: weight / length for feature, weight in found.items()}


@dataclass
class _SparseVector:
    features: NDArray[np.uint32]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, *texts: str) -> "_SparseVector":
        total: Counter[int] = Counter()
        for text in texts:
            total.update(_features(text))
        return cls(np.fromiter(total, np.uint32), np.fromiter(total.values(), np.float32))


# Each lasts as long as its skill, so a changed fleet reads only its new skills.
_vectors: WeakKeyDictionary[Skill, _SparseVector] = WeakKeyDictionary()


def _vector_of(skill: Skill) -> _SparseVector:
    if known := _vectors.get(skill):
        return known
    summary, *examples = texts_of(skill)
    tags = bounded(" ".join(skill.tags))
    return _vectors.setdefault(skill, _SparseVector.of(f"{summary} {tags}", *examples))


def _rarity(holders: NDArray[np.intp], skills: int) -> NDArray[np.float64]:
    return np.log1p(skills / np.maximum(holders, 1))


class Postings:
    """An inverted index: for each feature, the skills that have it and its weight in each."""

    def __init__(self, skills: Sequence[Skill], beside: "LexicalScorer | None" = None) -> None:
        """The skills of `beside` count too, in judging how rare a feature is."""
        self.size = len(skills)
        vectors = [_vector_of(skill) for skill in skills]
        features = np.concatenate([vector.features for vector in vectors])
        order = features.argsort()
        self._features = features[order]
        sizes = [len(vector.features) for vector in vectors]
        self._owners = np.repeat(np.arange(self.size, dtype=np.int32), sizes)[order]
        distinct, holders = np.unique(self._features, return_counts=True)
        elsewhere = beside.holders(distinct) if beside else 0
        rarity = _rarity(holders + elsewhere, self.size + (beside.size if beside else 0))
        weights = np.concatenate([vector.weights for vector in vectors])[order]
        weights *= np.repeat(rarity, holders)
        weights /= np.bincount(self._owners, weights * weights)[self._owners] ** 0.5
        self._weights = weights

    def holders(self, features: NDArray[np.uint32], counted: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Count, for each feature, how many of the counted skills have it."""
        rows, counts = self._rows(features)
        if counted.all():
            return counts
        wanted = np.repeat(np.arange(len(features)), counts)
        return np.bincount(wanted[counted[self._owners[rows]]], minlength=len(features))

    def products(self, features: NDArray[np.uint32], weights: NDArray[np.float64]) -> NDArray[np.float32]:
        rows, counts = self._rows(features)
        products = self._weights[rows] * np.repeat(weights, counts)
        return np.bincount(self._owners[rows], products, self.size).astype(np.float32)

    def _rows(self, features: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        starts = self._features.searchsorted(features)
        counts = self._features.searchsorted(features, "right") - starts
        return np.arange(counts.sum()) + np.repeat(starts - counts.cumsum() + counts, counts), counts


class LexicalScorer:
    """A scorer for some skills of shared postings, together with a few further skills."""

    def __init__(self, postings: Postings, chosen: NDArray[np.int32], further: Sequence[Skill]) -> None:
        """`chosen` holds positions among the skills of `postings`, followed by `further`."""
        self._chosen = chosen
        counted = np.zeros(postings.size, np.bool_)
        counted[chosen[chosen < postings.size]] = True
        self._parts = [(postings, counted)]
        if further:
            self._parts.append((Postings(further, self), np.ones(len(further), np.bool_)))

    @property
    def size(self) -> int:
        return sum(int(counted.sum()) for _, counted in self._parts)

    def holders(self, features: NDArray[np.uint32]) -> NDArray[np.intp]:
        return np.asarray(sum(postings.holders(features, counted) for postings, counted in self._parts))

    def has_word(self, word: str) -> bool:
        return bool(self.holders(np.array([crc32(f" {word} ".encode())], np.uint32))[0])

    def scores(self, text: str) -> NDArray[np.float32]:
        """Return the cosine between the text and each chosen skill."""
        asked = _SparseVector.of(text)
        weights = asked.weights * _rarity(self.holders(asked.features), len(self._chosen))
        weights /= np.linalg.norm(weights)
        scores = [postings.products(asked.features, weights) for postings, _ in self._parts]
        return np.concatenate(scores)[self._chosen]


@lru_cache(8)
def _scorer_of(texts: tuple[str, ...]) -> LexicalScorer:
    postings = Postings([Skill("", text) for text in texts])
    return LexicalScorer(postings, np.arange(len(texts), dtype=np.int32), ())


def similarities(query: str, texts: Sequence[str]) -> list[float]:
    return [float(score) for score in _scorer_of(tuple(texts)).scores(query)]


def nearness(query: str, skills: Sequence[Skill]) -> NDArray[np.float32]:
    """Return the cosine between the query and the nearest text of each skill."""
    groups = [texts_of(skill) for skill in skills]
    starts = list(accumulate(map(len, groups[:-1]), initial=0))
    scores = _scorer_of(tuple(text for group in groups for text in group)).scores(query)
    return np.maximum.reduceat(scores, starts)
