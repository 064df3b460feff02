"""Filling one tool's arguments from a message by their types, the surest kinds first."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import takewhile

from trunkline.core.tools import Option
from trunkline.models.local import values
from trunkline.models.local.draft import Draft
from trunkline.models.local.lookups import Names
from trunkline.models.local.naming import fill_named, fill_referred
from trunkline.models.local.references import PLACE, PRONOUN, places_of
from trunkline.models.local.words import NEGATION, TAKEN, WORD, YES, covered, spaced, stem, stems

_COUNTED = rf"(?:\d+|{'|'.join(list(values.NUMBERS)[2:])})"
_VAGUE = re.compile(
    rf"\b(?:few|several|some more|bunch|lots|loads|half|double|twice|triple"
    rf"|the {_COUNTED}|{_COUNTED}-(?!{_COUNTED})[a-z]+)\b",
    re.I,
)
_RELATIVE = re.compile(r"\b(?:by|more|another|extra|fewer|less|add|remove|off)\b", re.I)
_ASKING = stems("find search list mention say talk complain sell buy carry suggest recommend item stuff gear")


async def fill(draft: Draft) -> Draft:
    for name in draft.tool.lookups.keys() - draft.arguments.keys():
        # A lookup may read the message itself, and offer the words that it understood.
        options = (await draft.names(name, draft.text)).options
        label = re.escape(options[0].label) if len(options) == 1 else None
        if label and (said := re.search(rf"(?<!\w){label}(?!\w)", draft.rest, re.I)):
            draft.choose(name, options, said.span())
    for name in draft.unfilled("string"):
        if _is_prose(draft, name) and (draft.tool.writes or '"' in draft.rest):
            draft.take(name, *values.announced(draft.rest, name) or (None,))
    _dates(draft)
    _numbers(draft, least=2)
    for name in draft.unfilled("string"):
        if not _is_prose(draft, name) and "format" not in draft.item(name):
            _code(draft, name)
    await fill_named(draft)
    _flags(draft)
    _numbers(draft, least=1)
    for name in list(draft.tool.lookups):
        if name not in draft.arguments:
            await fill_referred(draft, name)
    for name in draft.unfilled("string"):
        if _is_prose(draft, name):
            _prose(draft, name)
    if draft.tool.writes and (_is_vague(draft) or values.amounts(draft.rest)):
        draft.unsure |= {name: [] for name in draft.unfilled("integer", "number")}
    return draft


async def answer(draft: Draft, name: str, offered: Sequence[Option]) -> bool:
    """Take the message as the reply to a question about one parameter. Returns whether it is one."""
    reply, place = draft.text.strip(" .!#"), PLACE.search(draft.text)
    at = places_of(place)[0] if place else int(reply) - 1 if re.fullmatch(r"\d", reply) else len(offered)
    if len(offered) == 1 and YES.fullmatch(reply):
        at = 0
    named = Names(offered, name).mentions(draft.text)[:1]
    if offered and at < len(offered):
        draft.choose(name, [offered[at]], place.span() if place else (0, len(draft.text)))
    elif named and len(named[0].options) == 1 and not NEGATION.search(reply):
        draft.choose(name, named[0].options, *named[0].spans)
    elif name in draft.unfilled("string") and _is_prose(draft, name):
        draft.take(name, values.tidied(re.sub(r"(?i)^because ", "", reply)), (0, len(draft.text)))
    elif name in draft.unfilled("boolean") and (YES.fullmatch(reply) or NEGATION.match(reply)):
        draft.take(name, bool(YES.fullmatch(reply)), (0, len(draft.text)))
    elif (
        name in draft.unfilled("string") and re.fullmatch(r"\S+", reply) and "format" not in draft.item(name)
    ):
        draft.text = draft.rest = f"{spaced(name)} {reply}"
    elif name in draft.tool.lookups and reply.isdigit():
        draft.text = draft.rest = f"#{reply}"
    await fill(draft)
    return bool(draft.evidence)


def _is_prose(draft: Draft, name: str) -> bool:
    coded = draft.item(name).keys() & {"pattern", "format"}
    return not coded and not re.search(r"(?:^|_)(?:code|id|sku|number|email)s?$", name)


def _is_vague(draft: Draft) -> bool:
    """Whether an amount is loose, or is a difference where the tool sets a total."""
    sets = re.match("set|update|change", draft.tool.name)
    return bool(_VAGUE.search(draft.rest) or (sets and _RELATIVE.search(draft.rest)))


def _dates(draft: Draft) -> None:
    today = datetime.now(UTC).astimezone().date()
    names = [
        name for name in draft.unfilled("string") if draft.item(name).get("format") in ("date", "date-time")
    ]
    for name, (day, span) in zip(names, values.dates(draft.rest, today), strict=False):
        draft.take(name, day.isoformat(), span)


def _numbers(draft: Draft, least: int) -> None:
    names = draft.unfilled("integer", "number")
    if draft.tool.writes and (change := re.search(r"\bfrom \w+ to\b|\bup to\b", draft.rest, re.I)) and names:
        draft.rest = covered(draft.rest, [change.span()])  # what it is changed to is all that counts
    found = values.amounts(draft.rest)
    fits = [(*values.fit(a, name, draft.item(name)), name, a) for name in names for a in found]
    if least == 1 and draft.tool.writes and (len(found) > len(names) or _is_vague(draft)):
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
    could_be_any_word = found[0].isalpha() and found[0].islower() and len(stems(draft.text)) > 2
    if not (draft.tool.writes and could_be_any_word):
        draft.take(
            name, found[0] if re.search(pattern, found[0]) else found[0].upper(), found.span(), worth=2
        )


def _flags(draft: Draft) -> None:
    for name in draft.unfilled("boolean"):
        wanted = set(stems(name)) - set(stems("only include"))
        words = [word for word in WORD.finditer(draft.rest) if stem(word[0]) in wanted]
        if words and {stem(word[0]) for word in words} == wanted:
            denied = NEGATION.search(draft.rest, max(0, words[0].start() - 16), words[0].start())
            draft.take(name, not denied, *(word.span() for word in words), worth=0.5)


def _prose(draft: Draft, name: str) -> None:
    if not draft.tool.writes:
        if name in draft.required or re.search("query|keyword|search|text", name):
            draft.take(name, " ".join(_keywords(draft)), (0, len(draft.rest)), worth=0)
    elif "address" not in name:
        verbs = {verb for example in draft.examples for verb in stems(example)[:1]}
        draft.take(name, *values.trailing(draft.rest, draft.ordinary | verbs) or (None,), worth=0)


def _keywords(draft: Draft) -> list[str]:
    """The words left over, and for "a warmer one" the thing that the user named before."""
    asking = {"", *_ASKING, *draft.ordinary}
    words = WORD.findall(draft.rest)
    if re.search(r"\bones?\b", draft.rest, re.I):
        said = next((said.text for said in draft.scene.earlier if said.role == "user"), "")
        named = re.search(r"\b(?:the|my|this|that|an?) (\w+(?: \w+)?)", said, re.I)
        words += takewhile(stem, named[1].split() if named else ())
    return [word for word in words if stem(word) not in asking]
