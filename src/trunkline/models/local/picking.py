"""Choosing one function tool for a message, by its examples and by the arguments that it finds."""

import re
from collections.abc import Sequence

from trunkline.core.tools import Tool
from trunkline.matching.matcher import Index
from trunkline.models.local.arguments import fill
from trunkline.models.local.draft import Draft, Scene
from trunkline.models.local.references import PLACE
from trunkline.models.local.values import amounts
from trunkline.models.local.words import NEGATION, TAKEN, WORD, Span, nameless, stem, stems

_CONTENDERS = 6
_FLOOR = 0.2
_WRITE_LEAD = 0.03
_SAME_VERB_LEAD = 0.12
_NAMELESS_SHARE = 0.7
_QUESTION = re.compile(
    r"\W*(?:is|are|was|were|did|does|do (?:i|you)|has|have|should|will(?! you)|(?:how|whats?)(?! about)"
    r"|wh(?:en|eres?|ich|o|y))\b",
    re.I,
)
_HEDGE = re.compile(r"\b(?:if|whether|unless|maybe|might|thinking|already|later|but (?:the|one))\b", re.I)
_HARMLESS = stems(
    "pair piece unit copy new more another extra ahead right away today asap quickly help whole"
)


async def pick(index: Index[Tool], text: str, scene: Scene) -> Draft | None:
    ranked = await index.rank(text)
    drafts = [await fill(Draft(match.item, text, scene)) for match in ranked[:_CONTENDERS]]
    if not drafts:
        return None
    scores = {match.item: match.score for match in ranked}
    # A name draws a message to whichever tool has it in an example, so it is also matched without.
    said = ((span, text[slice(*span)]) for span in max((draft.named for draft in drafts), key=len))
    names = [
        span for span, word in said if not word.isdigit() and stem(word) not in stems(ranked[0].item.name)
    ]
    names += [place.span() for place in PLACE.finditer(text)]
    if names:
        for match in await index.rank(nameless(text, names)):
            scores[match.item] += _NAMELESS_SHARE * (match.score - scores[match.item])
    fits = {draft: scores[draft.tool] + _support(draft, names) for draft in drafts}
    best, *others = sorted(drafts, key=lambda draft: -fits[draft])
    if best.tool.writes:
        # A tool that takes the same verb must be well behind.
        rivals = (
            fits[d] + (_SAME_VERB_LEAD if d.tool.writes and _order(d) and not d.missing else 0)
            for d in others
        )
        best.sure = fits[best] - max(rivals, default=-1) > _WRITE_LEAD and _is_all_read(best, names)
    return best if max(fits[best], ranked[0].score) >= _FLOOR else None


def _support(draft: Draft, names: Sequence[Span]) -> float:
    """A tool's score gains by the arguments given, and loses by what it lacks or leaves unread."""
    absent = [name for name in draft.missing if not draft.unsure.get(name)]
    support = 0.04 * min(draft.evidence, 3) - 0.05 * len(absent)
    support -= 0.08 * _ignores(draft, names) + 0.03 * bool(amounts(draft.rest))
    question = _QUESTION.match(draft.text)
    if not question and draft.openers & set(stems(draft.text)[:1]):
        support += 0.06
    if draft.tool.writes and not _order(draft):
        support -= 0.25 if question else 0.05
    return support


def _ignores(draft: Draft, names: Sequence[Span]) -> bool:
    return any(draft.rest[start] != TAKEN for start, _ in names)


def _order(draft: Draft) -> str | None:
    """The clause that tells the tool to act, in a verb that its name, description or examples start with."""
    texts = [
        text
        for text in (draft.tool.name, draft.tool.description, *draft.examples)
        if not NEGATION.search(text)
    ]
    verbs = {next(filter(stem, WORD.findall(text.lower())), "") for text in texts}
    if (
        len(named := set(filter(stem, draft.tool.name.split("_"))) & set(WORD.findall(draft.rest.lower())))
        > 1
    ):
        verbs |= named  # as in "my billing address is…"
    clauses = re.split(r"[,.;!?]\s|\s(?:so|because|-)\s", draft.rest.lower())
    order = next((clause for clause in clauses if verbs.intersection(WORD.findall(clause))), "")
    doubtful = NEGATION.search(order) or _QUESTION.match(order) or _HEDGE.search(draft.rest)
    return None if doubtful else order


def _is_all_read(draft: Draft, names: Sequence[Span]) -> bool:
    """Whether it is an order with nothing unexplained, which "add a lid for the kettle" is not."""
    order = _order(draft)
    if not order or _ignores(draft, names) or amounts(draft.rest):
        return False
    # A word that only qualifies the tool's own noun adds nothing: "my shopping cart".
    order = re.sub(rf"\bmy \w+ing (?={re.escape(draft.tool.name.split('_')[-1])})", "", order)
    return draft.familiar.union(_HARMLESS).issuperset(stems(order))
