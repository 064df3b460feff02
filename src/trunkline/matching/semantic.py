"""Scoring skills by what a message means. docs/routing.md explains the method and measures it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from trunkline.core.cards import Skill
from trunkline.matching.encoder import Encoder, unit
from trunkline.matching.probes import is_multilingual
from trunkline.matching.text import bounded, texts_of

# How alike two phrasings of one request usually are, and how many examples that belief is worth.
USUAL_AGREEMENT = 0.5
USUAL_WEIGHT = 2
SUMMARY_WEIGHT = 2
FINALISTS = 10
TOKEN_SHARE = 0.35
SCATTERED = 0.3
_BYTE_SCALE = 255


@dataclass
class Profile:
    centre: NDArray[np.float32]
    agreement: float
    """How alike its texts are."""
    texts: NDArray[np.int8]
    tokens: NDArray[np.int8]
    """The mean vector of each token that the texts use."""


def _packed(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """Store unit vectors as bytes, to keep a large fleet small."""
    return (vectors * _BYTE_SCALE).round().clip(-127, 127).astype(np.int8)


def _aligned(vectors: NDArray[np.float32], groups: Sequence[NDArray[np.int8]]) -> NDArray[np.float32]:
    """For each packed group, find the mean cosine between each vector and the group's nearest to it."""
    starts = list(accumulate(map(len, groups[:-1]), initial=0))
    cosines = np.vecdot(np.concatenate(groups, dtype=np.float32)[:, None], vectors)
    return np.asarray(np.maximum.reduceat(cosines, starts).sum(axis=1) / (len(vectors) * _BYTE_SCALE))


class Meanings:
    """One model's vectors for skills and texts, each worked out once."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.recent = lru_cache(64)(encoder.encode)
        """One turn may match its message several times, and an edited skill keeps most of its texts."""
        # Each lasts as long as its skill, so a changed fleet embeds only its new skills.
        self.profiles: WeakKeyDictionary[Skill, Profile] = WeakKeyDictionary()
        self._vector = lru_cache(20_000)(lambda text: encoder.encode(text).vector)

    @cached_property
    def multilingual(self) -> bool:
        return is_multilingual(self.encoder)

    def profile(self, skill: Skill) -> Profile:
        if known := self.profiles.get(skill):
            return known
        texts = [self.recent(text) for text in texts_of(skill)]
        vectors = np.stack([text.vector for text in texts])
        count = len(texts)
        total = vectors.sum(axis=0)
        observed = max(float(total @ total) / count - 1, 0)
        agreement = (observed + USUAL_WEIGHT * USUAL_AGREEMENT) / (count - 1 + USUAL_WEIGHT)
        distinct, places = np.unique([token for text in texts for token in text.ids], return_inverse=True)
        tokens = np.zeros((len(distinct), len(total)), np.float32)
        np.add.at(tokens, places, np.concatenate([text.tokens for text in texts]))
        mean = np.average(vectors, axis=0, weights=[SUMMARY_WEIGHT, *[1] * (count - 1)]).astype(np.float32)
        # Dividing by the texts' agreement, not by the mean's length, puts a skill with no examples
        # on the same scale as one with many.
        profile = Profile(mean / agreement**0.5, agreement, _packed(vectors), _packed(unit(tokens)))
        return self.profiles.setdefault(skill, profile)

    def similarities(self, query: str, texts: Sequence[str]) -> list[float]:
        asked = self.recent(query).vector
        return [float(self._vector(bounded(text)) @ asked) for text in texts]


meanings_of = cache(Meanings)


class Embedded:
    """The profiles of one corpus."""

    def __init__(self, profiles: Sequence[Profile]) -> None:
        self.profiles = profiles
        self.centres = np.stack([profile.centre for profile in profiles])
        self.lengths = np.linalg.norm(self.centres, axis=1)


class SemanticScorer:
    def __init__(self, meanings: Meanings, parts: Sequence[Embedded], chosen: NDArray[np.int32]) -> None:
        """`chosen` holds positions among the skills of all `parts`, laid end to end."""
        self.meanings = meanings
        self._parts = parts
        self._chosen = chosen

    def scores(self, text: str) -> NDArray[np.float32]:
        """Score by closeness to each skill's centre, and refine the best few token by token."""
        asked = self.meanings.recent(text)
        # vecdot stays on this thread, where a matrix product would wake a pool of spinning ones.
        close = self._each([np.vecdot(part.centres, asked.vector) for part in self._parts])
        finalists = np.argsort(-close, kind="stable")[:FINALISTS].tolist()
        aligned = _aligned(asked.tokens, [self._profile(skill).tokens for skill in finalists])
        support = np.full_like(close, aligned.min())
        support[finalists] = aligned
        for skill in finalists:
            # Examples that are about different things have no telling centre, so the nearest may count.
            profile = self._profile(skill)
            if profile.agreement < SCATTERED:
                close[skill] = max(close[skill], _aligned(asked.vector[None], [profile.texts])[0])
        return (1 - TOKEN_SHARE) * close + TOKEN_SHARE * support

    def nearness(self, text: str, skills: Sequence[int]) -> NDArray[np.float32]:
        """Return the cosine between the text and the nearest text of each of these skills."""
        asked = self.meanings.recent(text).vector[None]
        return _aligned(asked, [self._profile(skill).texts for skill in skills])

    def likeness(self, skill: int) -> NDArray[np.float32]:
        """Return the cosine between one skill and each."""
        direction = unit(self._profile(skill).centre)
        return self._each([np.vecdot(part.centres, direction) / part.lengths for part in self._parts])

    def _each(self, by_part: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
        return np.concatenate(by_part)[self._chosen]

    def _profile(self, skill: int) -> Profile:
        first = self._parts[0].profiles
        position = int(self._chosen[skill])
        return first[position] if position < len(first) else self._parts[1].profiles[position - len(first)]
