"""What is prepared for each set of candidates, with the part that many sets share prepared once.

Nothing here keeps a candidate alive, since an agent holds its credentials.
"""

import threading
import weakref
from array import array
from collections import OrderedDict
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import TYPE_CHECKING, Protocol

from trunkline.core.cards import Skill

if TYPE_CHECKING:
    from trunkline.matching.corpus import Corpus
    from trunkline.matching.fleet import Fleet

KEPT_LAYOUTS = 2048
KEPT_VOCABULARIES = 64
# Fewer skills cost little to copy, and are too few to judge by themselves which words are rare.
FEWEST_SHARED = 16


WordsOf = Callable[[Skill], Iterable[str]]


class Candidate(Protocol):
    """An agent or a tool, known by its identity. If it has a `name`, that is matched too."""

    @property
    def skills(self) -> Sequence[Skill]: ...


class _Cards:
    """The names and skills of some candidates, whose corpus is built on first use."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self.names = [getattr(candidate, "name", "") for candidate in candidates]
        self.groups = [candidate.skills for candidate in candidates]
        self.positions = {id(group): position for position, group in enumerate(self.groups) if group}
        self._corpus: Corpus | None = None
        self._words: dict[tuple[WordsOf, bytes], frozenset[str]] = {}
        self._lock = threading.Lock()

    def words(self, words_of: WordsOf, positions: Sequence[int]) -> frozenset[str]:
        key = (words_of, array("I", positions).tobytes())
        if key not in self._words:
            if len(self._words) >= KEPT_VOCABULARIES:
                del self._words[next(iter(self._words))]
            skills = (skill for position in positions for skill in self.groups[position])
            self._words[key] = frozenset(word for skill in skills for word in words_of(skill))
        return self._words[key]

    def corpus(self) -> "Corpus":
        from trunkline.matching.corpus import Corpus

        with self._lock:
            self._corpus = self._corpus or Corpus(self.names, self.groups)
        return self._corpus


class Layout:
    """Where the skills of one set of candidates are: among the shared ones, or its own."""

    def __init__(self, candidates: Sequence[Candidate], shared: _Cards, drop: Callable[..., object]) -> None:
        """`drop` is called once a candidate of its own is gone."""
        self.groups = [candidate.skills for candidate in candidates]
        self.fleet: Fleet | None = None
        if sum(len(group) for group in self.groups if id(group) in shared.positions) < FEWEST_SHARED:
            shared = _Cards(())
        self.shared = shared
        own = [candidate for candidate in candidates if id(candidate.skills) not in shared.positions]
        self._own = _Cards(own)
        self._watchers = [weakref.ref(candidate, drop) for candidate in own]

    def words(self, words_of: WordsOf) -> frozenset[str]:
        shared = self.shared.positions
        positions = [shared[id(group)] for group in self.groups if id(group) in shared]
        own = self._own.words(words_of, range(len(self._own.groups)))
        return self.shared.words(words_of, positions) | own

    def build(self) -> "Fleet":
        """Build the fleet. This blocks."""
        from trunkline.matching.fleet import Fleet

        shared = self.shared.positions
        further = count(len(self.shared.groups))
        items = [shared[id(group)] if id(group) in shared else next(further) for group in self.groups]
        self.fleet = Fleet([cards.corpus() for cards in (self.shared, self._own) if cards.groups], items)
        return self.fleet


class Layouts:
    def __init__(self) -> None:
        self._shared = _Cards(())
        self._kept: OrderedDict[bytes, Layout] = OrderedDict()

    def share(self, candidates: Sequence[Candidate]) -> None:
        old = self._shared
        new = _Cards(candidates)
        if (new.names, new.positions) != (old.names, old.positions):
            self._shared = new
            for key in list(self._kept):
                layout = self._kept.get(key)  # A candidate that dies may drop it meanwhile.
                if layout and layout.shared is old:
                    self._kept.pop(key, None)

    def of(self, candidates: Sequence[Candidate]) -> Layout:
        key = array("Q", map(id, candidates)).tobytes()
        layout = self._kept.pop(key, None)
        if layout is None or layout.groups != [candidate.skills for candidate in candidates]:
            layout = Layout(candidates, self._shared, lambda _: self._kept.pop(key, None))
        self._kept[key] = layout
        if len(self._kept) > KEPT_LAYOUTS:
            self._kept.popitem(last=False)
        return layout
