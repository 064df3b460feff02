"""The skills of one set of candidates, and the scorers built from them. Everything here blocks."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from trunkline.core.cards import Skill
from trunkline.matching.clauses import clauses
from trunkline.matching.corpus import Corpus
from trunkline.matching.decisions import LEXICAL, SEMANTIC, Judge, ScoredText
from trunkline.matching.language import (
    LIKELY_ENGLISH,
    Dictionary,
    englishness,
    is_english,
    is_foreign,
    keywords,
)
from trunkline.matching.lexical import LexicalScorer, nearness
from trunkline.matching.selection import Selection
from trunkline.matching.semantic import FINALISTS, SemanticScorer
from trunkline.matching.text import texts_of, words

CODE_BONUS = 0.2


def _dictionary(semantic: SemanticScorer | None) -> Dictionary:
    return semantic.meanings.encoder.has_word if semantic else None


def _has_example(skill: Skill, example: str) -> bool:
    return words(example) in map(words, skill.examples)


class Fleet(Selection):
    """A selection that scores a message against its skills, by meaning and by words."""

    @cached_property
    def lexical(self) -> LexicalScorer:
        further = [skill for corpus in self.corpora[1:] for skill in corpus.skills]
        return LexicalScorer(self.corpora[0].postings, self.chosen, further)

    @cached_property
    def _by_name(self) -> LexicalScorer:
        further = [name for corpus in self.corpora[1:] for name in corpus.names]
        return LexicalScorer(self.corpora[0].name_postings, self._items, further)

    def _coded(self, text: str) -> Iterable[list[int]]:
        """For each code in the text, find the skills that have it."""
        return filter(None, (self._holders(lambda corpus: corpus.codes, word) for word in set(words(text))))

    def is_familiar(self, semantic: SemanticScorer | None, text: str, follows: bool = False) -> bool:
        """Tell whether a text's language can be matched as usual. A follow-up may be just a name."""
        dictionary = _dictionary(semantic)
        if is_english(text, dictionary) or (semantic and semantic.meanings.multilingual):
            return True

        def is_known(word: str) -> bool:
            if dictionary and dictionary(word):
                return True
            forms = (word, word.removesuffix("s"), f"{word}s")
            on_cards = any(map(self.lexical.has_word, forms)) or self._by_name.has_word(word)
            return on_cards and not self._sharing_keywords(dictionary, word)

        # The jargon of English cards is English too.
        if is_english(text, cache(is_known)):
            return True
        return follows and not is_foreign(text, dictionary) and not self._sharing_keywords(dictionary, text)

    def can_read(self, semantic: SemanticScorer | None, text: str, follows: bool) -> bool:
        return self.is_familiar(semantic, text, follows) or bool(self._by_keywords(semantic, text).any())

    def _sharing_keywords(self, dictionary: Dictionary, text: str) -> list[int]:
        def table_of(corpus: Corpus) -> Mapping[str, list[int]]:
            return corpus.foreign_keywords(dictionary)

        return [skill for word in keywords(text) for skill in self._holders(table_of, word)]

    def _by_keywords(self, semantic: SemanticScorer | None, text: str) -> NDArray[np.float32]:
        """Score a text in another language. Only skills that are written in it and share a keyword count."""
        scores = np.zeros(len(self.chosen), np.float32)
        if sharing := self._sharing_keywords(_dictionary(semantic), text):
            scores[sharing] = self.lexical.scores(text)[sharing]
        return scores

    @cached_property
    def _added(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.concatenate([corpus.is_added for corpus in self.corpora])[self.chosen])

    def _defer_to_cards(
        self, semantic: SemanticScorer | None, text: str, scores: NDArray[np.float32]
    ) -> None:
        """Put an added example behind the skill of another agent that has a text nearer to this one.

        A skill scores by the mean of its texts, so a lone example would beat it even on one of those.
        A copy of a card's example is as near as the original, and the card wins.
        """
        margin = (SEMANTIC if semantic else LEXICAL).margin
        order = np.argsort(-scores, kind="stable")
        on_cards = order[~np.isin(order, self._added)][:FINALISTS].tolist()
        least = max(scores[on_cards].max(initial=0) - margin, 0)
        contenders = self._added[scores[self._added] > least].tolist()
        if not contenders:
            return
        skills = [*on_cards, *contenders]
        found = semantic.nearness(text, skills) if semantic else nearness(text, [*map(self.skill, skills)])
        near = dict(zip(skills, found, strict=True))
        for added in contenders:
            example = self.skill(added).name
            nearer = [
                skill
                for skill in on_cards
                if near[skill] > near[added] or _has_example(self.skill(skill), example)
            ]
            if nearer and self.owner(max(nearer, key=near.__getitem__)) != self.owner(added):
                scores[added] = least

    def judge(self, semantic: SemanticScorer | None, message: str, familiar: bool) -> Judge:
        """`familiar` is what `is_familiar` says of the message."""

        def scores(text: str) -> NDArray[np.float32]:
            is_foreign_part = text != message and not self.is_familiar(semantic, text, follows=True)
            if familiar and not is_foreign_part:
                found = (semantic or self.lexical).scores(text)
            else:
                found = self._by_keywords(semantic, text)
            for holders in self._coded(text):
                found[holders] += CODE_BONUS / len(set(map(self.owner, holders)))
            if self._added.size:
                self._defer_to_cards(semantic if familiar and not is_foreign_part else None, text, found)
            return found

        return Judge(self, scores, SEMANTIC if semantic and familiar else LEXICAL, self.verbs(message))

    def choose(self, semantic: SemanticScorer | None, message: str, previous: int | None) -> list[ScoredText]:
        if self.is_familiar(semantic, message, follows=previous is not None):
            return self.judge(semantic, message, familiar=True).choose(message, previous)
        if not self._by_keywords(semantic, message).any():
            return []
        # The signs of a follow-up are English words, so the previous agent must match like any other.
        return self.judge(semantic, message, familiar=False).choose(message, None)

    def certain(self, semantic: SemanticScorer, message: str) -> int | None:
        is_clear = englishness(message, _dictionary(semantic)) >= LIKELY_ENGLISH
        if not (is_clear or semantic.meanings.multilingual):
            return None
        return self.judge(semantic, message, familiar=True).certain(message)

    def rank(self, semantic: SemanticScorer | None, message: str) -> list[tuple[int, float, Skill]]:
        """List each item with its score and its best skill, best first."""
        familiar = self.is_familiar(semantic, message, follows=True)
        scores = self.judge(semantic, message, familiar).read(message).skills
        order = np.argsort(-scores, kind="stable")
        owners = self.starts.searchsorted(order, "right") - 1
        best: dict[int, int] = {}
        for item, skill in zip(owners.tolist(), order.tolist(), strict=True):
            best.setdefault(item, skill)
        return [(item, float(scores[skill]), self.skill(skill)) for item, skill in best.items()]

    def shortlist(self, semantic: SemanticScorer | None, message: str, count: int) -> list[int]:
        """Take items in turn from each clause's ranking and, less often, from those by words and by name."""
        familiar = self.is_familiar(semantic, message)
        judge = self.judge(semantic, message, familiar)
        if not familiar:
            scores = judge.by_item(message)
            return [item for item in np.argsort(-scores, kind="stable")[:count].tolist() if scores[item] > 0]
        texts = dict.fromkeys([message, *(message[c.start : c.end] for c in clauses(message, judge.verbs))])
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
        """List the likeness and the two closest skills of items that are much alike, closest first."""
        alike = (SEMANTIC if semantic else LEXICAL).alike
        closest: dict[tuple[int, int], tuple[float, int, int]] = {}
        for skill in range(self.starts[-1]):
            item = self.owner(skill)
            later = self.starts[item + 1]
            if semantic:
                scores = semantic.likeness(skill)
            else:
                scores = self.lexical.scores(" ".join(texts_of(self.skill(skill))))
            others = np.flatnonzero(scores[later:] >= alike) + later
            for other in others[np.argsort(-scores[others], kind="stable")[:limit]].tolist():
                found = (float(scores[other]), skill, other)
                pair = (item, self.owner(other))
                closest[pair] = max(found, closest.get(pair, found))
        return sorted(closest.values(), key=lambda found: -found[0])[:limit]
