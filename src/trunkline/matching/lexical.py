"""Scoring skills by the words, and parts of words, that they share with a message (TF-IDF)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from trunkline.core.cards import Skill
from trunkline.matching.text import COMMON, bounded, texts_of, words

COMMON_WEIGHT = 0.5
PAIR_WEIGHT = 0.7
_LONGEST_WORD = 40


@lru_cache(20_000)
def _parts(word: str) -> dict[int, float]:
    if word in COMMON:
        return {crc32(word.encode()): COMMON_WEIGHT}
    padded = f" {word} "
    parts = {padded, *(padded[i : i + size] for size in (3, 4) for i in range(len(padded) - size + 1))}
    return dict.fromkeys((crc32(part.encode()) for part in parts), len(parts) ** -0.25)


def _features(text: str) -> dict[int, float]:
    """Weights by hashed feature, of length 1 in all."""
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
class _Profile:
    features: NDArray[np.uint32]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, *texts: str) -> "_Profile":
        total: Counter[int] = Counter()
        for text in texts:
            total.update(_features(text))
        return cls(np.fromiter(total, np.uint32), np.fromiter(total.values(), np.float32))


# Each lasts as long as a scorer uses it, so a changed fleet reads only its new skills.
_profiles: WeakValueDictionary[Skill, _Profile] = WeakValueDictionary()


def _profile(skill: Skill) -> _Profile:
    if known := _profiles.get(skill):
        return known
    summary, *examples = texts_of(skill)
    return _profiles.setdefault(skill, _Profile.of(f"{summary} {bounded(' '.join(skill.tags))}", *examples))


class LexicalScorer:
    def __init__(self, skills: Sequence[Skill]) -> None:
        self._profiles = [_profile(skill) for skill in skills]
        features = np.concatenate([profile.features for profile in self._profiles])
        order = features.argsort()
        self._features = features[order]
        sizes = [len(profile.features) for profile in self._profiles]
        self._owners = np.repeat(np.arange(len(skills), dtype=np.int32), sizes)[order]
        holders = np.unique(self._features, return_counts=True)[1]
        weights = np.concatenate([profile.weights for profile in self._profiles])[order]
        weights *= np.repeat(self._rarity(holders), holders)
        weights /= np.bincount(self._owners, weights * weights)[self._owners] ** 0.5
        self._weights = weights

    def _rarity(self, holders: NDArray[np.intp]) -> NDArray[np.float64]:
        return np.log1p(len(self._profiles) / np.maximum(holders, 1))

    def scores(self, text: str) -> NDArray[np.float32]:
        """The cosine between the text and each skill."""
        asked = _Profile.of(text)
        starts = self._features.searchsorted(asked.features)
        holders = self._features.searchsorted(asked.features, "right") - starts
        weights = asked.weights * self._rarity(holders)
        weights /= np.linalg.norm(weights)
        shared = np.arange(holders.sum()) + np.repeat(starts - holders.cumsum() + holders, holders)
        products = self._weights[shared] * np.repeat(weights, holders)
        return np.bincount(self._owners[shared], products, len(self._profiles)).astype(np.float32)


@lru_cache(8)
def _scorer_of(texts: tuple[str, ...]) -> LexicalScorer:
    return LexicalScorer([Skill("", text) for text in texts])


def similarities(query: str, texts: Sequence[str]) -> list[float]:
    return [float(score) for score in _scorer_of(tuple(texts)).scores(query)]
