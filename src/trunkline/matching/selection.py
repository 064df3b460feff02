"""Finding the skills of one set of candidates by position, verb or tag."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np

from trunkline.core.cards import Skill
from trunkline.matching.corpus import Corpus
from trunkline.matching.text import singulars, words

K = TypeVar("K")

TAG_HOLDERS = 3


class Selection:
    """A selection from one or two corpora. It is small, however many skills it selects from the first."""

    def __init__(self, corpora: Sequence[Corpus], items: Sequence[int]) -> None:
        """`items` holds each candidate's position among those of all `corpora`, laid end to end."""
        self.corpora = corpora
        self._items = np.array(items, np.int32)
        all_sizes = np.concatenate([corpus.sizes for corpus in corpora])
        sizes = all_sizes[self._items]
        self.starts = sizes.cumsum(dtype=np.int32) - sizes
        """The position of each item's first skill."""
        shifts = (all_sizes.cumsum() - all_sizes)[self._items] - self.starts
        self.chosen = (np.arange(sizes.sum()) + np.repeat(shifts, sizes)).astype(np.int32)
        """Each skill's position among those of all corpora."""

    def skill(self, position: int) -> Skill:
        first = self.corpora[0].skills
        at = int(self.chosen[position])
        return first[at] if at < len(first) else self.corpora[1].skills[at - len(first)]

    def owner(self, skill: int) -> int:
        return int(self.starts.searchsorted(skill, "right")) - 1

    def _holders(self, table_of: Callable[[Corpus], Mapping[K, list[int]]], key: K) -> list[int]:
        """Find the selected skills that a table of the corpora lists under `key`."""
        found: list[int] = []
        offset = 0
        for corpus in self.corpora:
            found += (offset + position for position in table_of(corpus).get(key, ()))
            offset += len(corpus.skills)
        return np.flatnonzero(np.isin(self.chosen, found)).tolist() if found else []

    def verbs(self, message: str) -> set[str]:
        """Find the message's words that a skill's name starts with."""
        return {word for word in set(words(message)) if self._holders(lambda corpus: corpus.verbs, word)}

    def tagged(self, message: str) -> list[int]:
        """Find the skills with a rare tag, of up to three words, that the message holds."""
        said = singulars(message)
        phrases = {said[at : at + length] for at in range(len(said)) for length in (1, 2, 3)}
        holders = (self._holders(lambda corpus: corpus.tags, phrase) for phrase in phrases)
        return sorted(skill for skills in holders if len(skills) <= TAG_HOLDERS for skill in skills)
