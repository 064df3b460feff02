"""Filling one tool's arguments from a message by their types, the surest kinds first."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile

from trunkline.core.tools import Option
from trunkline.models.local import values
from trunkline.models.local.draft import Draft
from trunkline.models.local.lookups import Names
from trunkline.models.local.naming import NEWEST, fill_named, fill_referred
from trunkline.models.local.references import PLACE, PRONOUN, picked
from trunkline.models.local.words import NEGATION, TAKEN, WORD, YES, Span, covered, spaced, stem, stems

_FORMER = re.compile(r"\bfrom \w+ to\b|\bup to\b|\b(?:instead of|rather than) \d+\b", re.I)
_NARROWS = re.compile(r"^(?:the|my|that|not?|and|or|but)\b|\d|\b(?:one|mean|meant)\b", re.I)
_ASKING = stems("find search list mention say talk suggest recommend")


async def fill(draft: Draft) -> Draft:
    unset = [name for name in draft.tool.lookups if name not in draft.arguments]
    lookups = {name: await draft.names(name, draft.text) for name in unset}
    for name, names in lookups.items():
        # A lookup may read the message itself, and offer the words that it understood.
        options = names.options
        label = re.escape(options[0].label) if len(options) == 1 else None
        if label and (said := re.search(rf"(?<!\w){label}(?!\w)", draft.rest, re.I)):
            draft.choose(name, options, said.span())
    for name in draft.unfilled("string"):
        if _is_prose(draft, name) and (draft.tool.writes or '"' in draft.rest):
            draft.take(name, *values.announced(draft.rest, name) or (None,))
        if draft.tool.writes and "reason" in name and name not in draft.arguments:
            _early_reason(draft, name)
    _dates(draft)
    _numbers(draft, least=2, lookups=list(lookups.values()))
    for name in draft.unfilled("string"):
        if not _is_prose(draft, name) and "format" not in draft.item(name):
            _code(draft, name)
    await fill_named(draft)
    _flags(draft)
    _numbers(draft, least=1)
    for name in list(draft.tool.lookups):
        if name not in draft.arguments or name in draft.missing:
            await fill_referred(draft, name)
    for name in draft.unfilled("string"):
        if _is_prose(draft, name):
            _prose(draft, name)
    if draft.tool.writes and values.amounts(draft.rest):
        draft.unsure |= {name: [] for name in draft.unfilled("integer", "number")}
    return draft


async def answer(draft: Draft, name: str, offered: Sequence[Option]) -> bool:
    """Take the message as the reply to a question about one parameter. Returns whether it is one."""
    reply = draft.text.strip(" .!#")
    if found := picked(draft.text, offered, name):
        draft.choose(name, [found[0]], *found[1])
    elif name in draft.unfilled("string") and _is_prose(draft, name):
        draft.take(name, values.tidied(re.sub(r"(?i)^because ", "", reply)), (0, len(draft.text)))
    elif name in draft.unfilled("boolean") and (YES.fullmatch(reply) or NEGATION.match(reply)):
        draft.take(name, bool(YES.fullmatch(reply)), (0, len(draft.text)))
    elif name in draft.unfilled("string") and len(reply.split()) == 1 and "format" not in draft.item(name):
        draft.text = draft.rest = f"{spaced(name)} {reply}"
    elif name in draft.tool.lookups and reply.isdigit():
        draft.text = draft.rest = f"#{reply}"
    await fill(draft)
    return bool(draft.evidence)


def _is_prose(draft: Draft, name: str) -> bool:
    coded = draft.item(name).keys() & {"pattern", "format"}
    return not coded and not re.search(r"(?:^|_)(?:code|id|sku|number|email)s?$", name)


def _dates(draft: Draft) -> None:
    today = datetime.now(UTC).astimezone().date()
    names = [n for n in draft.unfilled("string") if draft.item(n).get("format") in ("date", "date-time")]
    for name, (day, span) in zip(names, values.dates(draft.rest, today), strict=False):
        draft.take(name, day.isoformat(), span)


def _numbers(draft: Draft, least: int, lookups: Sequence[Names] = ()) -> None:
    names = draft.unfilled("integer", "number")
    if draft.tool.writes and (change := _FORMER.search(draft.rest)) and names:
        draft.rest = covered(draft.rest, [change.span()])  # what it is changed to is all that counts
    places = [place.span() for place in PLACE.finditer(draft.rest)] if draft.tool.lookups else []
    found = values.amounts(covered(draft.rest, places))
    found = [a for a in found if a.bound or not any(own.holds((a.before, f"{a.value:g}")) for own in lookups)]
    fits = [(*values.fit(a, name, draft.item(name)), name, a) for name in names for a in found]
    if least == 1 and draft.tool.writes and len(found) > len(names):
        return
    for sure, value, name, amount in sorted(fits, key=lambda fit: -fit[0]):
        if not sure and name in draft.required and not (amount.bound or amount.unit == "$"):
            sure, value = 1, amount.value
        free = TAKEN not in draft.rest[slice(*amount.span)]
        if sure >= least and free and (name not in draft.arguments or draft.is_list(name)):
            if (allowed := draft.item(name).get("enum")) and not draft.tool.writes:
                value = min((abs(choice - value), choice) for choice in allowed)[1]
            spans = [amount.span, amount.unit_span] if sure > 2 else [amount.span]
            draft.take(name, int(value) if value == int(value) else value, *spans, worth=min(1, sure / 2))


def _code(draft: Draft, name: str) -> None:
    pattern = draft.item(name).get("pattern", "@" if "email" in name else r"\w{3}")
    if not (found := values.code(draft.rest, name, pattern)):
        said = next((said.text for said in draft.scene.earlier if said.role == "user"), "")
        if name in draft.required and PRONOUN.search(draft.rest) and not re.search(r"\d", draft.rest):
            draft.take(name, (found := values.code(said, name, pattern)) and found[0].upper(), worth=0.5)
        return
    written = found[0] if re.search(pattern, found[0]) else found[0].upper()
    draft.take(name, written, found.span(), worth=2)


def _flags(draft: Draft) -> None:
    for name in draft.unfilled("boolean"):
        wanted = set(stems(name)) - set(stems("only include"))
        words = [word for word in WORD.finditer(draft.rest) if stem(word[0]) in wanted]
        if words and {stem(word[0]) for word in words} == wanted:
            denied = NEGATION.search(draft.rest, max(0, words[0].start() - 16), words[0].start())
            said = [*words, denied] if denied else words
            draft.take(name, not denied, *(word.span() for word in said), worth=0.5)


def _prose(draft: Draft, name: str) -> None:
    if not draft.tool.writes:
        if name in draft.required or re.search("query|keyword|search|text", name):
            draft.searched = draft.unsearched
            draft.take(name, " ".join(_keywords(draft)), (0, len(draft.rest)), worth=0)
    elif "address" not in name:
        draft.take(name, *_trailing(draft) or (None,), worth=0)


def _trailing(draft: Draft) -> tuple[str, Span] | None:
    verbs = {verb for example in draft.examples for verb in stems(example)[:1]}
    return values.trailing(draft.rest, draft.ordinary | verbs)


def _early_reason(draft: Draft, name: str) -> None:
    """Once a request has said which one, a name in the remark after it is no target."""
    if (found := _trailing(draft)) and not _NARROWS.search(found[0]):
        head = draft.rest[: found[1][0]]
        if (NEWEST.search(head) or re.search(r"\d{3}", head)) and not _names_a_choice(draft, found[0]):
            draft.take(name, *found, worth=0)


def _names_a_choice(draft: Draft, remark: str) -> bool:
    """Such a remark sets another parameter, which would otherwise keep its default."""
    choices = (
        choice for name in draft.tool.parameters["properties"] for choice in draft.item(name).get("enum", ())
    )
    return any(set(stems(str(choice))) & set(stems(remark)) for choice in choices)


def _keywords(draft: Draft) -> list[str]:
    """The words left over, and for "a warmer one" the thing that the user named before."""
    asking = {"", *_ASKING, *draft.ordinary}
    words = WORD.findall(draft.rest)
    if re.search(r"\bones?\b", draft.rest, re.I):
        said = next((said.text for said in draft.scene.earlier if said.role == "user"), "")
        named = re.search(r"\b(?:the|my|this|that|an?) (\w+(?: \w+)?)", said, re.I)
        words += takewhile(stem, named[1].split() if named else ())
    return [word for word in words if stem(word) not in asking]
