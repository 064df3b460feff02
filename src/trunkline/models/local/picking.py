"""Choosing one function tool for a message, by its examples and by the arguments that it finds."""

import re
from collections.abc import Sequence
from functools import lru_cache

from trunkline.core.cards import Skill
from trunkline.core.tools import Tool
from trunkline.matching.clauses import separate_requests
from trunkline.matching.index import Choice, Match
from trunkline.matching.matcher import Index
from trunkline.matching.text import MAX_CHARACTERS
from trunkline.models.local.arguments import fill
from trunkline.models.local.draft import Draft, Scene
from trunkline.models.local.references import ELLIPSIS, PLACE, points_at_a_row
from trunkline.models.local.values import amounts
from trunkline.models.local.words import TAKEN, WORD, Span, covered, nameless, respelt, stem, stems

CLEAR = 0.55
"""A message that matches a tool this well is a request for it, and no reply to a question."""
_CONTENDERS = 9
_FLOOR, _WEAK, _PLAUSIBLE = 0.2, 0.35, 0.4
_AGENT_LEAD, _READ_LEAD = 0.035, 0.05
_NAMELESS_SHARE, _RARE_WORD = 0.7, 0.04
_QUESTION = re.compile(
    r"\W*(?:is|are|was|were|did|does|do (?:i|you)|has|have|should|will(?! you)|(?:how|whats?)(?! about)"
    r"|wh(?:en|eres?|ich|o|y))\b",
    re.I,
)
_SUPPOSING = re.compile(r"\b(?:if|before|would|suppose) i\b", re.I)
_MAY_I = re.compile(r"\b(?:can|could|may) i\b", re.I)


def vocabulary(index: Index[Tool]) -> frozenset[str]:
    return index.words(_spellings)


def _spellings(skill: Skill) -> list[str]:
    return re.findall("[a-z]+", " ".join((skill.description, *skill.examples, *skill.tags)).lower())


@lru_cache(64)
def terms(*skills: Skill) -> frozenset[str]:
    return frozenset().union(*(stems(text) for s in skills for text in (s.name, s.description, *s.examples)))


async def scored(index: Index[Tool], text: str, names: Sequence[Span] = ()) -> dict[Tool, float]:
    """A name draws a message to whichever tool has it in an example, so it is also matched without."""
    scores = {match.item: match.score for match in await index.rank(respelt(text, vocabulary(index)))}
    for match in await index.rank(respelt(nameless(text, names), vocabulary(index))) if names else ():
        scores[match.item] += _NAMELESS_SHARE * (match.score - scores[match.item])
    known = {tool: terms(*tool.skills) for tool in list(scores)[: 2 * _CONTENDERS]}
    for word in sorted(set(stems(respelt(covered(text, names), vocabulary(index))))):
        holders = [tool for tool in known if word in known[tool]]  # the fewer, the more that the word tells
        scores |= {tool: scores[tool] + _RARE_WORD / len(holders) for tool in holders}
    return scores


async def divided(index: Index[Tool], text: str, previous: Tool | None = None) -> list[Choice[Tool]]:
    """Who gets each request in a message.

    The index keeps clauses together that score alike, as those do which share a name or an "it".
    So a later clause that is worded as a request, and is clearly one by itself, is set apart here.
    """
    chosen = await index.choose(text, previous)
    parts = separate_requests(text) if len(chosen) < 2 and len(text) <= MAX_CHARACTERS else []
    if len(parts) < 2:
        return chosen
    apart = [choice for part in parts for choice in await index.choose(part)]
    is_clear = len(apart) == len(parts) and all(choice.score >= CLEAR for choice in apart[1:])
    return apart if is_clear else chosen


def tagged(index: Index[Tool], text: str) -> dict[str, Tool]:
    """The stems of the tags that a text holds, each with its agent."""
    said = set(stems(text))
    tags = [(tool, stems(tag)) for tool in index.items for s in tool.skills for tag in s.tags]
    return {word: tool for tool, tag in tags if said.issuperset(tag) for word in tag}


async def meant(index: Index[Tool], text: str, chosen: Tool | None, last: Tool | None) -> list[Match[Tool]]:
    """The agent for a single request, given the index's choice. Two if the user should say which."""
    holders = tagged(index, text)
    coded = [(await index.rank(text))[0].item] if re.search(r"#\d|\b[A-Z]{2,}\d", text) else []
    if not (usual := chosen or next(iter([*holders.values(), *coded]), None)):
        return []
    names = [word.span() for word in WORD.finditer(text) if stem(word[0]) in holders]
    scores = await scored(index, text, names)
    if last and ELLIPSIS.match(text) and not stems(covered(text, names)):
        usual, scores[last] = last, 1  # only a new name, for the same question
    matches = {match.item: match for match in await index.rank(nameless(text, names))}
    ranked = sorted(matches.values(), key=lambda match: -scores[match.item])
    clearly_better = names and scores[ranked[0].item] > max(scores[usual] + _AGENT_LEAD, _PLAUSIBLE)
    best = ranked[0] if clearly_better else matches[usual]
    if best.item is last:
        return [best]
    # A close rival counts if it explains a word that the best agent has nowhere on its card.
    said = set(stems(PLACE.sub("", text) if points_at_a_row(text) else text))
    foreign = said - holders.keys() - terms(*best.item.skills)
    least = max(scores[best.item] - _AGENT_LEAD, _WEAK)
    rivals = [m for m in ranked if scores[m.item] > least and foreign & terms(m.skill)]
    return [best, *(m for m in rivals[:1] if m.skill.name != best.skill.name)]


async def pick(index: Index[Tool], text: str, scene: Scene, last: Tool | None = None) -> Draft | None:
    """`last` is the tool that the message follows on from, which wins a close contest."""
    plain = await scored(index, text)
    drafts = [await fill(Draft(tool, text, scene)) for tool in list(plain)[:_CONTENDERS]]
    own = stems(drafts[0].tool.name)
    said = ((span, text[slice(*span)]) for span in max((draft.named for draft in drafts), key=len))
    names = [span for span, word in said if not word.isdigit() and stem(word) not in own]
    names += [place.span() for place in PLACE.finditer(text)]
    scores = await scored(index, text, names)
    scene.named = names
    drafts = [draft for draft in drafts if not draft.tool.writes or _may_mean(draft)]
    fits = {d: scores[d.tool] + _support(d, names) + _READ_LEAD * (d.tool is last) for d in drafts}
    if not fits or max(*fits.values(), *plain.values()) < _FLOOR:
        return None
    best, *others = sorted(drafts, key=lambda draft: -fits[draft])
    if not best.tool.writes and (lead := _lead_needed(best, fits[best], names)):
        # Two searches for the same words give much the same answer.
        close = (d for d in others if fits[best] - fits[d] < lead and not (d.searched and best.searched))
        best.rival = next((d.tool for d in close if not (d.tool.writes or d.missing)), None)
    return best


def _unread(draft: Draft) -> tuple[str, ...]:
    return stems(respelt(draft.rest, draft.scene.vocabulary))


def _lead_needed(draft: Draft, fit: float, names: Sequence[Span]) -> float:
    """How far ahead a read must be. Strong matches are often close to a neighbour, and seldom wrong."""
    said = set(_unread(draft))
    foreign = len(said - draft.familiar) > len(said & draft.familiar)
    unused = foreign or _ignores(draft, names) or bool(amounts(draft.rest))
    return _READ_LEAD * (0.5 * (fit < CLEAR) + (unused and not draft.evidence))


def _may_mean(draft: Draft) -> bool:
    """Whether to offer a write. A question never leads to one."""
    related = draft.evidence >= 1 or draft.familiar.intersection(_unread(draft))
    return bool(related) and not (_QUESTION.match(draft.text) or _SUPPOSING.search(draft.rest))


def _support(draft: Draft, names: Sequence[Span]) -> float:
    """A tool's score gains by the arguments given, and loses by what it lacks or leaves unread."""
    support = 0.04 * min(draft.evidence, 3) - 0.05 * len(draft.missing)
    coded = bool(re.search(r"[a-z]{2}\d", draft.rest, re.I))
    support -= 0.08 * (coded or _ignores(draft, names)) + 0.03 * bool(amounts(draft.rest))
    if not _QUESTION.match(draft.text) and draft.openers & {*_unread(draft)[:1], *stems(draft.text)[:1]}:
        support += 0.06
    is_ordered = draft.openers.intersection(_unread(draft)) and not _MAY_I.search(draft.text)
    return support - 0.05 * (draft.tool.writes and not is_ordered)


def _ignores(draft: Draft, names: Sequence[Span]) -> bool:
    """A search reads any words, but "the kettle" is one thing and no keyword."""
    definite = names and re.search(r"(?i)(?: the|\bthat|\bthis| like) $", draft.text[: min(names)[0]])
    searched = definite and not draft.named and not draft.tool.writes and not PLACE.search(draft.text)
    return bool(searched) or any(draft.rest[start] != TAKEN for start, _ in names)
