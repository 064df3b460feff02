"""The skills of some candidates, prepared for matching. Many fleets may share one. Everything here blocks."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from trunkline.core.cards import AddedExample, Skill
from trunkline.matching.background import in_background, step
from trunkline.matching.encoder import Encoder
from trunkline.matching.language import Dictionary, is_english, is_foreign, keywords
from trunkline.matching.lexical import Postings
from trunkline.matching.semantic import Embedded, meanings_of
from trunkline.matching.text import bounded, singulars, texts_of, words

K = TypeVar("K")

QUICK_BUILD_TEXTS = 50
# A word such as "branch193", which an embedding cannot tell from "branch139".
_CODE = re.compile(r"[^\W\d]\d|\d[^\W\d]")


class Corpus:
    """A list of skills, known by their positions. It holds no candidate, so it keeps none alive."""

    def __init__(self, names: Sequence[str], groups: Sequence[Sequence[Skill]]) -> None:
        groups = [group or [Skill(name)] for name, group in zip(names, groups, strict=True)]
        self.skills = [skill for group in groups for skill in group]
        self.sizes = np.array([len(group) for group in groups], np.int32)
        """How many skills each candidate has."""
        self.names = [Skill(name) for name in names]
        self._foreign: dict[Dictionary, dict[str, list[int]]] = {}
        self._building: Future[Embedded] | None = None
        self._quick = False
        self._lock = threading.Lock()

    @cached_property
    def postings(self) -> Postings:
        return Postings(self.skills)

    @cached_property
    def name_postings(self) -> Postings:
        return Postings(self.names)

    @cached_property
    def is_added(self) -> NDArray[np.bool_]:
        return np.array([isinstance(skill, AddedExample) for skill in self.skills])

    @cached_property
    def verbs(self) -> dict[str, list[int]]:
        """A function's name starts with a verb that a request for it may start with too."""
        return self._holders(lambda skill: words(skill.name)[:1] if "_" in skill.name else ())

    @cached_property
    def tags(self) -> dict[tuple[str, ...], list[int]]:
        return self._holders(lambda skill: map(singulars, skill.tags))

    @cached_property
    def codes(self) -> dict[str, list[int]]:
        names = (own.name for own, size in zip(self.names, self.sizes, strict=True) for _ in range(size))

        def codes_of(skill: Skill) -> Iterable[str]:
            return filter(_CODE.search, words(bounded(f"{next(names)} {skill.name} {skill.description}")))

        return self._holders(codes_of)

    def foreign_keywords(self, dictionary: Dictionary) -> dict[str, list[int]]:
        """Map the keywords of the texts that are not English to the skills that use them."""

        def keywords_of(skill: Skill) -> set[str]:
            texts = [skill.name, bounded(skill.description), *texts_of(skill)[1:], *map(bounded, skill.tags)]
            if not any(is_foreign(text, dictionary) for text in texts):
                return set()
            return {word for text in texts if not is_english(text, dictionary) for word in keywords(text)}

        if dictionary not in self._foreign:
            self._foreign[dictionary] = self._holders(keywords_of)
        return self._foreign[dictionary]

    def _holders(self, keys_of: Callable[[Skill], Iterable[K]]) -> dict[K, list[int]]:
        holders: defaultdict[K, list[int]] = defaultdict(list)
        for position, skill in enumerate(self.skills):
            for key in set(keys_of(skill)):
                holders[key].append(position)
        return dict(holders)

    def embed(self, encoder: Encoder) -> tuple[Future[Embedded], bool]:
        """Start embedding the skills, once. Also say whether so few are new that it is worth a wait."""
        meanings = meanings_of(encoder)

        def build() -> Embedded:
            profiles = [meanings.profiles.get(s) or step(meanings.profile, s) for s in self.skills]
            return step(Embedded, profiles)

        with self._lock:
            if self._building is None:
                new = sum(len(texts_of(skill)) for skill in self.skills if skill not in meanings.profiles)
                self._building = in_background(build)
                self._quick = new <= QUICK_BUILD_TEXTS
        return self._building, self._quick
