"""The skills of one set of candidates, and the scorers built from them. Everything here blocks."""

import re
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from trunkline.core.cards import Skill
from trunkline.matching.background import in_background, step
from trunkline.matching.clauses import clauses
from trunkline.matching.decisions import LEXICAL, SEMANTIC, Judge
from trunkline.matching.encoder import Encoder
from trunkline.matching.lexical import LexicalScorer
from trunkline.matching.semantic import SemanticScorer, meanings_of
from trunkline.matching.text import bounded, texts_of, words

QUICK_BUILD_TEXTS = 50
TAG_HOLDERS = 3
CODE_BONUS = 0.2
# A word such as "branch193", which an embedding cannot tell from "branch139".
_CODE = re.compile(r"[^\W\d]\d|\d[^\W\d]")


def _singulars(text: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") for word in words(text))


class Fleet:
    def __init__(self, names: Sequence[str], groups: Sequence[Sequence[Skill]]) -> None:
        groups = [group or [Skill(name)] for name, group in zip(names, groups, strict=True)]
        self.skills = [skill for group in groups for skill in group]
        self.owners = [item for item, group in enumerate(groups) for _ in group]
        self.starts = list(accumulate(map(len, groups[:-1]), initial=0))
        self._names = names
        # A function's name starts with a verb that a request for it may start with too.
        self.verbs = {word for skill in self.skills for word in words(skill.name)[:1] if "_" in skill.name}
        self._codes: defaultdict[str, list[int]] = defaultdict(list)
        for position, skill in enumerate(self.skills):
            said = words(bounded(f"{names[self.owners[position]]} {skill.name} {skill.description}"))
            for code in set(filter(_CODE.search, said)):
                self._codes[code].append(position)
        self._building: Future[SemanticScorer] | None = None
        self._quick = False
        self._lock = threading.Lock()

    @cached_property
    def lexical(self) -> LexicalScorer:
        return LexicalScorer(self.skills)

    @cached_property
    def _by_name(self) -> LexicalScorer:
        return LexicalScorer([Skill(name) for name in self._names])

    @cached_property
    def _tags(self) -> dict[tuple[str, ...], list[int]]:
        holders: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for position, skill in enumerate(self.skills):
            for tag in set(map(_singulars, skill.tags)):
                holders[tag].append(position)
        return {tag: skills for tag, skills in holders.items() if len(skills) <= TAG_HOLDERS}

    def tagged(self, message: str) -> list[int]:
        """The skills with a tag, of up to three words, that the message holds and that few skills share."""
        said = _singulars(message)
        phrases = (said[at : at + length] for at in range(len(said)) for length in (1, 2, 3))
        return [skill for phrase in phrases for skill in self._tags.get(phrase, ())]

    def embed(self, encoder: Encoder) -> tuple[Future[SemanticScorer], bool]:
        """Start embedding the skills, once. Also says whether so few are new that it is worth a wait."""
        meanings = meanings_of(encoder)

        def build() -> SemanticScorer:
            profiles = [meanings.profiles.get(s) or step(meanings.profile, s) for s in self.skills]
            return step(SemanticScorer, meanings, profiles)

        with self._lock:
            if self._building is None:
                new = sum(len(texts_of(skill)) for skill in self.skills if skill not in meanings.profiles)
                self._building, self._quick = in_background(build), new <= QUICK_BUILD_TEXTS
        return self._building, self._quick

    def judge(self, semantic: SemanticScorer | None) -> Judge:
        def scores(text: str) -> NDArray[np.float32]:
            found = (semantic or self.lexical).scores(text)
            for code in self._codes.keys() & words(text):
                holders = self._codes[code]
                found[holders] += CODE_BONUS / len({self.owners[skill] for skill in holders})
            return found

        return Judge(self, scores, SEMANTIC if semantic else LEXICAL)

    def rank(self, semantic: SemanticScorer | None, message: str) -> list[tuple[int, float, Skill]]:
        """Each item with its score and its best skill, best first."""
        scores = self.judge(semantic).read(message).skills
        best: dict[int, int] = {}
        for skill in np.argsort(-scores, kind="stable").tolist():
            best.setdefault(self.owners[skill], skill)
        return [(item, float(scores[skill]), self.skills[skill]) for item, skill in best.items()]

    def shortlist(self, semantic: SemanticScorer | None, message: str, count: int) -> list[int]:
        """Takes in turn from each clause's ranking and, less often, from those by words and by name."""
        judge = self.judge(semantic)
        texts = dict.fromkeys([message, *(message[c.start : c.end] for c in clauses(message, self.verbs))])
        rankings = [(judge.by_item(text), 1) for text in texts]
        by_words = np.maximum.reduceat(self.lexical.scores(message), self.starts)
        by_name = self._by_name.scores(message)
        rankings += [(np.where(found >= LEXICAL.floor, found, -np.inf), 4) for found in (by_words, by_name)]
        turns = [
            (place * stride, ranking, item)
            for ranking, (scores, stride) in enumerate(rankings)
            for place, item in enumerate(np.argsort(-scores, kind="stable")[:count].tolist())
            if scores[item] > -np.inf
        ]
        return list(dict.fromkeys(item for _, _, item in sorted(turns)))[:count]

    def overlaps(self, semantic: SemanticScorer | None, limit: int) -> list[tuple[float, int, int]]:
        """For pairs of items that are much alike, closest first: the likeness and the two closest skills."""
        alike = (SEMANTIC if semantic else LEXICAL).alike
        closest: dict[tuple[int, int], tuple[float, int, int]] = {}
        for skill, item in enumerate(self.owners):
            if item + 1 == len(self.starts):
                break
            later = self.starts[item + 1]
            scores = (
                semantic.likeness(skill)
                if semantic
                else self.lexical.scores(" ".join(texts_of(self.skills[skill])))
            )
            others = np.flatnonzero(scores[later:] >= alike) + later
            for other in others[np.argsort(-scores[others], kind="stable")[:limit]].tolist():
                found, pair = (float(scores[other]), skill, other), (item, self.owners[other])
                closest[pair] = max(found, closest.get(pair, found))
        return sorted(closest.values(), key=lambda found: -found[0])[:limit]
