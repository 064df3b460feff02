"""Choosing one function tool for a message, by its examples and by the arguments that it finds."""

import re
from collections.abc import Sequence
from functools import lru_cache

from trunkline.core.cards import Skill
from trunkline.core.tools import Tool
from trunkline.matching.clauses import separate_requests
from trunkline.matching.index import Choice, Index, Match
from trunkline.matching.text import MAX_CHARACTERS
from trunkline.models.local.arguments import fill
from trunkline.models.local.draft import CallDraft, Dialogue
from trunkline.models.local.references import ELLIPSIS, PLACE, points_at_a_row
from trunkline.models.local.values import amounts
from trunkline.models.local.words import TAKEN, WORD, Span, covered, nameless, respelled, stem, stems

CLEAR_SCORE = 0.55
"""A message that matches a tool this well is a request for it, and no reply to a question."""
_CONTENDERS = 9
_MIN_SCORE = 0.2
_MIN_RIVAL_SCORE = 0.35
_MIN_OVERRULING_SCORE = 0.4
_AGENT_LEAD = 0.035
_READ_LEAD = 0.05
_NAMELESS_SHARE = 0.7
_RARE_WORD_BONUS = 0.04
_QUESTION = re.compile(
    r"\W*(?:is|are|was|were|did|does|do (?:i|you)|has|have|should|will(?! you)|(?:how|whats?)(?! about)"
    r"|wh(?:en|eres?|ich|o|y))\b",
    re.I,
)
_SUPPOSING = re.compile(r"\b(?:if|before|would|suppose) i\b", re.I)


def vocabulary(index: Index[Tool]) -> frozenset[str]:
    return index.words(_spellings)


def _spellings(skill: Skill) -> list[str]:
    return re.findall("[a-z]+", " ".join((skill.description, *skill.examples, *skill.tags)).lower())


@lru_cache(64)
def terms(*skills: Skill) -> frozenset[str]:
    return frozenset().union(*(stems(text) for s in skills for text in (s.name, s.description, *s.examples)))


async def score_tools(index: Index[Tool], text: str, names: Sequence[Span] = ()) -> dict[Tool, float]:
    """A name draws a message to whichever tool has it in an example, so it is also matched without."""
    scores = {match.item: match.score for match in await index.rank(respelled(text, vocabulary(index)))}
    for match in await index.rank(respelled(nameless(text, names), vocabulary(index))) if names else ():
        scores[match.item] += _NAMELESS_SHARE * (match.score - scores[match.item])
    known = {tool: terms(*tool.skills) for tool in list(scores)[: 2 * _CONTENDERS]}
    for word in sorted(set(stems(respelled(covered(text, names), vocabulary(index))))):
        holders = [tool for tool in known if word in known[tool]]  # the fewer, the more that the word tells
        scores |= {tool: scores[tool] + _RARE_WORD_BONUS / len(holders) for tool in holders}
    return scores


async def split_requests(index: Index[Tool], text: str, previous: Tool | None = None) -> list[Choice[Tool]]:
    """Decide who gets each request in a message.

    The index keeps clauses together that score alike, as those do which share a name or an "it".
    So a later clause that is worded as a request, and is clearly one by itself, is set apart here.
    """
    chosen = await index.choose(text, previous)
    parts = separate_requests(text) if len(chosen) < 2 and len(text) <= MAX_CHARACTERS else []
    if len(parts) < 2:
        return chosen
    apart = [choice for part in parts for choice in await index.choose(part)]
    is_clear = len(apart) == len(parts) and all(choice.score >= CLEAR_SCORE for choice in apart[1:])
    return apart if is_clear else chosen


def tags_in(index: Index[Tool], text: str) -> dict[str, Tool]:
    """Map the stems of the tags that a text holds to their agents."""
    said = set(stems(text))
    tags = [(tool, stems(tag)) for tool in index.items for s in tool.skills for tag in s.tags]
    return {word: tool for tool, tag in tags if said.issuperset(tag) for word in tag}


async def pick_agent(
    index: Index[Tool], text: str, chosen: Tool | None, last: Tool | None
) -> list[Match[Tool]]:
    """Find the agent for one request, given the index's choice. Return two if the user should say which."""
    holders = tags_in(index, text)
    usual = chosen or next(iter(holders.values()), None)
    if not usual:
        return []
    names = [word.span() for word in WORD.finditer(text) if stem(word[0]) in holders]
    scores = await score_tools(index, text, names)
    if last and ELLIPSIS.match(text) and not stems(covered(text, names)):
        usual = last  # The message gives only a new name for the same question.
        scores[last] = 1
    matches = {match.item: match for match in await index.rank(nameless(text, names))}
    ranked = sorted(matches.values(), key=lambda match: -scores[match.item])
    to_beat = max(scores[usual] + _AGENT_LEAD, _MIN_OVERRULING_SCORE)
    best = ranked[0] if names and scores[ranked[0].item] > to_beat else matches[usual]
    if best.item is last:
        return [best]
    # A close rival counts if it explains a word that the best agent has nowhere on its card.
    said = set(stems(PLACE.sub("", text) if points_at_a_row(text) else text))
    foreign = said - holders.keys() - terms(*best.item.skills)
    least = max(scores[best.item] - _AGENT_LEAD, _MIN_RIVAL_SCORE)
    rivals = [m for m in ranked if scores[m.item] > least and foreign & terms(m.skill)]
    return [best, *(m for m in rivals[:1] if m.skill.name != best.skill.name)]


async def pick_tool(index: Index[Tool], text: str, dialogue: Dialogue) -> CallDraft | None:
    """Draft a call of each likely tool, and return the one that fits the message best."""
    plain = await score_tools(index, text)
    drafts = [await fill(CallDraft(tool, text, dialogue)) for tool in list(plain)[:_CONTENDERS]]
    own = stems(drafts[0].tool.name)
    said = ((span, text[slice(*span)]) for span in max((draft.named for draft in drafts), key=len))
    names = [span for span, word in said if not word.isdigit() and stem(word) not in own]
    names += [place.span() for place in PLACE.finditer(text)]
    scores = await score_tools(index, text, names)
    dialogue.named = names
    drafts = [draft for draft in drafts if not draft.tool.writes or _may_mean(draft)]
    fits = {draft: scores[draft.tool] + _argument_bonus(draft, names) for draft in drafts}
    if not fits or max(*fits.values(), *plain.values()) < _MIN_SCORE:
        return None
    best, *others = sorted(drafts, key=lambda draft: -fits[draft])
    if not best.tool.writes:
        lead = _lead_needed(best, fits[best], names)
        close = (draft for draft in others if fits[best] - fits[draft] < lead)
        best.rival = next((draft.tool for draft in close if not (draft.tool.writes or draft.missing)), None)
    return best


def _unread(draft: CallDraft) -> tuple[str, ...]:
    return stems(respelled(draft.rest, draft.dialogue.vocabulary))


def _lead_needed(draft: CallDraft, fit: float, names: Sequence[Span]) -> float:
    """Say how far ahead a read must be. Strong matches are often close to a neighbour, and seldom wrong."""
    said = set(_unread(draft))
    foreign = len(said - draft.familiar) > len(said & draft.familiar)
    unused = foreign or _ignores(draft, names) or bool(amounts(draft.rest))
    return _READ_LEAD * (0.5 * (fit < CLEAR_SCORE) + (unused and not draft.evidence))


def _may_mean(draft: CallDraft) -> bool:
    """Tell whether to offer a write. A question never leads to one."""
    related = draft.evidence >= 1 or draft.familiar.intersection(_unread(draft))
    return bool(related) and not (_QUESTION.match(draft.text) or _SUPPOSING.search(draft.rest))


def _argument_bonus(draft: CallDraft, names: Sequence[Span]) -> float:
    """A tool's score gains by the arguments given, and loses by what it lacks or leaves unread."""
    bonus = 0.04 * min(draft.evidence, 3) - 0.05 * len(draft.missing) - 0.08 * _ignores(draft, names)
    if not _QUESTION.match(draft.text) and draft.openers & {*_unread(draft)[:1], *stems(draft.text)[:1]}:
        bonus += 0.06
    return bonus


def _ignores(draft: CallDraft, names: Sequence[Span]) -> bool:
    """Tell whether a call leaves a name unused. Even a search does, as "the kettle" is no keyword."""
    definite = names and re.search(r"(?i)(?: the|\bthat|\bthis| like) $", draft.text[: min(names)[0]])
    searched = definite and not draft.named and not draft.tool.writes and not PLACE.search(draft.text)
    return bool(searched) or any(draft.rest[start] != TAKEN for start, _ in names)
