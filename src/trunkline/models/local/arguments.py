"""Filling one tool's arguments from a message by their types, the surest kinds first."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile

from trunkline.core.tools import Option
from trunkline.models.local import values
from trunkline.models.local.draft import CallDraft
from trunkline.models.local.lookups import OptionIndex
from trunkline.models.local.naming import NEWEST, fill_named, fill_referred
from trunkline.models.local.references import PLACE, PRONOUN, picked
from trunkline.models.local.words import NEGATION, TAKEN, WORD, YES, Span, covered, spaced, stem, stems

_OLD_VALUE = re.compile(r"\bfrom \w+ to\b|\bup to\b|\b(?:instead of|rather than) \d+\b", re.I)
_ASKING = stems("find search list mention say talk suggest recommend")


async def fill(draft: CallDraft) -> CallDraft:
    unset = [name for name in draft.tool.lookups if name not in draft.arguments]
    lookups = {name: await draft.options(name, draft.text) for name in unset}
    for name, index in lookups.items():
        # A lookup may read the message itself, and offer the words that it understood.
        if len(index.options) == 1:
            label = re.escape(index.options[0].label)
            if found := re.search(rf"(?<!\w){label}(?!\w)", draft.rest, re.I):
                draft.choose(name, index.options, found.span())
    for name in draft.unfilled("string"):
        if _is_free_text(draft, name) and (draft.tool.writes or '"' in draft.rest):
            draft.take(name, *values.marked_text(draft.rest, name) or (None,))
        if draft.tool.writes and "reason" in name and name not in draft.arguments:
            _fill_reason(draft, name)
    _fill_dates(draft)
    _fill_numbers(draft, least=2, lookups=list(lookups.values()))
    for name in draft.unfilled("string"):
        if not _is_free_text(draft, name) and "format" not in draft.item(name):
            _fill_code(draft, name)
    await fill_named(draft)
    _fill_flags(draft)
    _fill_numbers(draft, least=1)
    for name in list(draft.tool.lookups):
        if name not in draft.arguments or name in draft.missing:
            await fill_referred(draft, name)
    for name in draft.unfilled("string"):
        if _is_free_text(draft, name):
            _fill_free_text(draft, name)
    if draft.tool.writes and values.amounts(draft.rest):
        draft.unsure |= {name: [] for name in draft.unfilled("integer", "number")}
    return draft


async def fill_from_reply(draft: CallDraft, name: str, offered: Sequence[Option]) -> bool:
    """Take the message as the reply to a question about one parameter. Returns whether it is one."""
    reply = draft.text.strip(" .!#")
    if found := picked(draft.text, offered, name):
        draft.choose(name, [found[0]], *found[1])
    elif name in draft.unfilled("string") and _is_free_text(draft, name):
        draft.take(name, values.tidied(re.sub(r"(?i)^because ", "", reply)), (0, len(draft.text)))
    elif name in draft.unfilled("boolean") and (YES.fullmatch(reply) or NEGATION.match(reply)):
        draft.take(name, bool(YES.fullmatch(reply)), (0, len(draft.text)))
    elif name in draft.unfilled("string") and len(reply.split()) == 1 and "format" not in draft.item(name):
        draft.text = draft.rest = f"{spaced(name)} {reply}"
    elif name in draft.tool.lookups and reply.isdigit():
        draft.text = draft.rest = f"#{reply}"
    await fill(draft)
    return bool(draft.evidence)


def _is_free_text(draft: CallDraft, name: str) -> bool:
    coded = draft.item(name).keys() & {"pattern", "format"}
    return not coded and not re.search(r"(?:^|_)(?:code|id|sku|number|email)s?$", name)


def _fill_dates(draft: CallDraft) -> None:
    today = datetime.now(UTC).astimezone().date()
    names = [n for n in draft.unfilled("string") if draft.item(n).get("format") in ("date", "date-time")]
    for name, (day, span) in zip(names, values.dates(draft.rest, today), strict=False):
        draft.take(name, day.isoformat(), span)


def _fill_numbers(draft: CallDraft, least: int, lookups: Sequence[OptionIndex] = ()) -> None:
    """Give amounts to the numeric parameters that they fit with a confidence of at least `least`."""
    names = draft.unfilled("integer", "number")
    if draft.tool.writes and names and (old := _OLD_VALUE.search(draft.rest)):
        draft.rest = covered(draft.rest, [old.span()])  # In "from 2 to 5", only the 5 counts.
    places = [place.span() for place in PLACE.finditer(draft.rest)] if draft.tool.lookups else []
    found = values.amounts(covered(draft.rest, places))
    found = [a for a in found if a.bound or not any(own.holds((a.before, f"{a.value:g}")) for own in lookups)]
    fits = [(*values.fit(a, name, draft.item(name)), name, a) for name in names for a in found]
    if least == 1 and draft.tool.writes and len(found) > len(names):
        return
    for confidence, value, name, amount in sorted(fits, key=lambda fit: -fit[0]):
        if not confidence and name in draft.required and not (amount.bound or amount.unit == "$"):
            confidence = 1
            value = amount.value
        free = TAKEN not in draft.rest[slice(*amount.span)]
        if confidence >= least and free and (name not in draft.arguments or draft.is_list(name)):
            if allowed := draft.item(name).get("enum"):
                value = min((abs(choice - value), choice) for choice in allowed)[1]
            spans = [amount.span, amount.unit_span] if confidence > 2 else [amount.span]
            number = int(value) if value == int(value) else value
            draft.take(name, number, *spans, weight=min(1, confidence / 2))


def _fill_code(draft: CallDraft, name: str) -> None:
    pattern = draft.item(name).get("pattern", "@" if "email" in name else r"\w{3}")
    if found := values.code(draft.rest, name, pattern):
        written = found[0] if re.search(pattern, found[0]) else found[0].upper()
        draft.take(name, written, found.span(), weight=2)
    elif name in draft.required and PRONOUN.search(draft.rest) and not re.search(r"\d", draft.rest):
        found = values.code(draft.dialogue.previous_message, name, pattern)
        draft.take(name, found and found[0].upper(), weight=0.5)


def _fill_flags(draft: CallDraft) -> None:
    for name in draft.unfilled("boolean"):
        wanted = set(stems(name)) - set(stems("only include"))
        words = [word for word in WORD.finditer(draft.rest) if stem(word[0]) in wanted]
        if words and {stem(word[0]) for word in words} == wanted:
            denied = NEGATION.search(draft.rest, max(0, words[0].start() - 16), words[0].start())
            said = [*words, denied] if denied else words
            draft.take(name, not denied, *(word.span() for word in said), weight=0.5)


def _fill_free_text(draft: CallDraft, name: str) -> None:
    if not draft.tool.writes:
        if name in draft.required or re.search("query|keyword|search|text", name):
            draft.searched = draft.unsearched
            draft.take(name, " ".join(_keywords(draft)), (0, len(draft.rest)), weight=0)
    elif "address" not in name:
        draft.take(name, *_trailing(draft) or (None,), weight=0)


def _trailing(draft: CallDraft) -> tuple[str, Span] | None:
    verbs = {verb for example in draft.examples for verb in stems(example)[:1]}
    return values.trailing_remark(draft.rest, draft.ordinary | verbs)


def _fill_reason(draft: CallDraft, name: str) -> None:
    """Take the reason early if the request says which record, so that a name in the reason is no target."""
    if not (found := _trailing(draft)):
        return
    remark, span = found
    head = draft.rest[: span[0]]
    choices = " ".join(str(choice) for other in draft.schemas for choice in draft.item(other).get("enum", ()))
    # A remark that names a choice sets another parameter, which would otherwise keep its default.
    if (NEWEST.search(head) or re.search(r"\d{3}", head)) and set(stems(choices)).isdisjoint(stems(remark)):
        draft.take(name, remark, span, weight=0)


def _keywords(draft: CallDraft) -> list[str]:
    """Return the words left over, and for "a warmer one" the thing that the user named before."""
    asking = {"", *_ASKING, *draft.ordinary}
    words = WORD.findall(draft.rest)
    if re.search(r"\bones?\b", draft.rest, re.I):
        named = re.search(r"\b(?:the|my|this|that|an?) (\w+(?: \w+)?)", draft.dialogue.previous_message, re.I)
        words += takewhile(stem, named[1].split() if named else ())
    return [word for word in words if stem(word) not in asking]
