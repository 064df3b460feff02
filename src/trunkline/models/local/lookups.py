"""Finding which of a lookup's options some words name."""

import inspect
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from trunkline.core.blocking import compute, run_blocking
from trunkline.core.errors import ToolError
from trunkline.core.tools import Context, Lookup, Option
from trunkline.core.translation import _
from trunkline.models.local.values import NUMBERS
from trunkline.models.local.words import WORD, Span, spaced, stem, stems

MAX_OFFERED = 8
"""How many candidates a question lists."""
_MAX_MENTIONS = 12
_MAX_REPEATS = 4
_BETWEEN_NAMES = re.compile(r"[,;&+|\n]|\b(?:and|or|vs|versus|than|against|plus|to|with)\b", re.I)
_SPELT = set(stems(" ".join(NUMBERS)))
_NUMBER_SIGNS = {"id", "no", "number"}


@dataclass(slots=True)
class OptionMention:
    """Some words of a text, and the options that fit them equally well."""

    options: list[Option]
    spans: list[Span]
    score: float
    whole: bool
    """Whether the words are all of a name."""
    phrase: int
    """Which part of the text they are in, counting the parts between commas and words such as "and"."""


class OptionIndex:
    """The options of one parameter, indexed by the words of their labels, aliases and values."""

    def __init__(self, options: Sequence[Option], noun: str) -> None:
        self.options = options
        self._signs = _NUMBER_SIGNS | set(stems(spaced(noun)))
        self._names = [[stems(name) for name in (o.label, _key(o.value), *o.aliases)] for o in options]
        for names, option in zip(self._names, options, strict=True):
            # People run two words together: "doorbell" for Door Bell.
            names += [stems(n.replace(" ", "")) for n in (option.label, *option.aliases) if n.count(" ") == 1]
        self._holders: defaultdict[str, set[int]] = defaultdict(set)
        for at, names in enumerate(self._names):
            for name in names:
                for term in name:
                    self._holders[term].add(at)
        self._spellings = [term for term in self._holders if term.isalpha()]

    def mentions(self, text: str, ordinary: Collection[str] = ()) -> list[OptionMention]:
        """Find the options that a text names, best first. An `ordinary` word alone must be a whole name."""
        edges = [0, *(edge for found in _BETWEEN_NAMES.finditer(text) for edge in found.span()), len(text)]
        found: list[OptionMention] = []
        seen: Counter[str] = Counter()
        for phrase, (start, end) in enumerate(zip(edges[::2], edges[1::2], strict=True)):
            words = []
            for word in WORD.finditer(text, start, end):
                # A word may fit thousands of options, so saying it over and over must not multiply the work.
                term = stem(word[0])
                seen[term] += 1
                words += [word] if seen[term] <= _MAX_REPEATS or not term else []
            hits = self._hits(words, ordinary)
            while len(found) < _MAX_MENTIONS and (mention := self._best(hits, ordinary, phrase)):
                found.append(mention)
                hits = {at: {s: t for s, t in hits[at].items() if s not in mention.spans} for at in hits}
        # A name may itself hold an "and", or be said twice.
        kept: list[OptionMention] = []
        for mention in sorted(found, key=lambda mention: (len(mention.options) > 1, -mention.score)):
            same = (one for one in kept if len(one.options) == 1 and one.options[0] in mention.options)
            if earlier := next(same, None):
                earlier.spans += mention.spans
            else:
                kept.append(mention)
        return sorted(kept, key=lambda mention: -mention.score)

    def written_in(self, text: str) -> list[Option]:
        """List the options that a reply names in full, in its order."""
        terms = stems(text.replace("\\", ""))
        line = f" {' '.join(terms)} "
        found: dict[int, tuple[int, int]] = {}
        holders = set().union(*(self._holders.get(term, ()) for term in set(terms)))
        for at in holders:
            label, *others = self._names[at]
            codes = [name for name in others if name and re.search(r"\d.{2}|.{2}\d", name[-1])]
            for name in (label, *(code for code in codes if len(self._holders[code[-1]]) == 1)):
                place = line.find(f" {' '.join(name)} ")
                if name and place >= 0 and (len(name), at) > found.get(place, (0, 0)):
                    found[place] = (len(name), at)
        return [self.options[at] for at in dict.fromkeys(found[place][1] for place in sorted(found))]

    def holds(self, pair: tuple[str, str]) -> bool:
        """Tell whether these two terms follow one another in a name."""
        return any(pair in pairwise(n) for at in self._holders.get(pair[1], ()) for n in self._names[at])

    def _hits(self, words: list[re.Match[str]], ordinary: Collection[str]) -> dict[int, dict[Span, str]]:
        """For each option, find the words that fit it, and the terms that they stand for."""
        hits: defaultdict[int, dict[Span, str]] = defaultdict(dict)
        for place, word in enumerate(words):
            before = words[place - 1] if place else None
            term = stem(word[0])
            after = words[min(place + 1, len(words) - 1)][0]
            signed = word[0][0] == "#" or (before is not None and stem(before[0]) in self._signs)
            if before and len(term) == 1 and before[0].lower() == "number":
                # "Number 2" is a row of a list, and "room number 2" is a room.
                signed = place > 1 and stem(words[place - 2][0]) in self._signs
            for near in self._spelt_like(term, ordinary):
                for at in self._holders[near]:
                    # A small number is an amount, unless it continues a name or is said to be an id.
                    continues = before is not None and before.span() in hits.get(at, ())
                    if continues or signed or self._stands_alone(at, term) or self._leads(at, word, after):
                        hits[at][word.span()] = near
            if before and before[0].isalpha() and (joined := stem(before[0] + word[0])) in self._holders:
                for at in self._holders[joined]:
                    hits[at] |= {before.span(): joined, word.span(): joined}
        return hits

    def _stands_alone(self, at: int, term: str) -> bool:
        if not term.isdigit():
            return term not in _SPELT
        label, _, *aliases = self._names[at]
        return len(term) > 3 or (len(term) == 3 and any(term in name for name in (label, *aliases)))

    def _leads(self, at: int, word: re.Match[str], after: str) -> bool:
        """Tell whether a number starts a name, as in "two-person tent". Before a plural it is a count."""
        pair = (stem(word[0]), stem(after))
        return not after.endswith("s") and any(pair in pairwise(name) for name in self._names[at])

    def _spelt_like(self, term: str, ordinary: Collection[str]) -> list[str]:
        if term in self._holders:
            return [term]
        if len(term) < 5 or not term.isalpha() or term in ordinary:
            return []
        from rapidfuzz import distance, process

        slips = 1 if len(term) < 8 else 2
        near = process.extract(term, self._spellings, scorer=distance.OSA.distance, score_cutoff=slips)
        # Dropping a letter turns too many words into short ones: "stock" is no sock.
        return [word for word, _, _ in near if word[0] == term[0] and len(word) > 4]

    def _best(
        self, hits: dict[int, dict[Span, str]], ordinary: Collection[str], phrase: int
    ) -> OptionMention | None:
        scored = []
        for at, own in hits.items():
            terms = set(own.values())
            whole = any(name and terms.issuperset(name) for name in self._names[at])
            if whole or not all(term in ordinary for term in terms):
                rarity = sum(1 / len(self._holders[term]) for term in sorted(terms))
                scored.append((len(terms) + whole * 0.9 + rarity / (2 * len(terms)), at, whole))
        if not scored:
            return None
        score, first, whole = max(scored, key=lambda item: item[0])
        spans = hits[first].keys()
        tied = sorted(at for _, at, full in scored if full == whole and hits[at].keys() == spans)
        return OptionMention([self.options[at] for at in tied], sorted(spans), score, whole, phrase)


def _key(value: Any) -> str:
    return "" if isinstance(value, dict | list | tuple) else str(value)


async def fetch_options(lookup: Lookup, noun: str, context: Context, words: str) -> OptionIndex:
    def fetch() -> Any:
        found = lookup.options(context, words)
        return found if inspect.isawaitable(found) else list(found)

    on_loop = inspect.iscoroutinefunction(lookup.options)
    found = fetch() if on_loop else await run_blocking(id(lookup.options), fetch)
    options = list(await found) if inspect.isawaitable(found) else found
    return OptionIndex(options, noun) if len(options) < 200 else await compute(OptionIndex, options, noun)


async def resolve(lookup: Lookup, noun: str, given: Any, context: Context, writes: bool) -> Option:
    """Return the one option that a language model means by a name or an id."""
    words = str(given).strip()
    names = await fetch_options(lookup, noun, context, words)
    wanted = words.casefold().removeprefix("#")
    fitting = [option for option in names.options if str(option.value).casefold() == wanted] or [
        option
        for option in names.options
        if wanted in (name.casefold().removeprefix("#") for name in (option.label, *option.aliases))
    ]
    if len(fitting) == 1:
        return fitting[0]
    mentions = names.mentions(words)
    if not fitting and mentions:
        best = mentions[0]
        fitting = best.options
        unexplained = [m for m in WORD.finditer(words) if m.span() not in best.spans and stem(m[0])]
        doubt = [m for m in unexplained if stem(m[0]) not in stems(noun) and (writes or not m[0].isalpha())]
        if len(fitting) == 1 and len(mentions) == 1 and not doubt:
            return fitting[0]
    elif lookup.newest_first and names.options and re.search(r"\b(last|latest|newest|recent)\b", wanted):
        return names.options[0]
    offered = [f"{option.label} ({option.value})" for option in (fitting or names.options)[:MAX_OFFERED]]
    if fitting:
        problem = _("{words} is not one clear {noun}.", words=repr(words[:80]), noun=spaced(noun))
        known = _("Nearest: {options}.", options="; ".join(offered))
    else:
        problem = _("{words} matches no {noun}.", words=repr(words[:80]), noun=spaced(noun))
        known = _("There are, for example: {options}.", options="; ".join(offered))
    raise ToolError(f"{problem} {known}" if offered else problem)
