"""Filling the arguments that name a thing: lookups and choices."""

import re
from collections.abc import Iterator

from trunkline.core.tools import Option
from trunkline.models.local import references, values
from trunkline.models.local.draft import CallDraft
from trunkline.models.local.lookups import MAX_OFFERED, OptionIndex, OptionMention
from trunkline.models.local.references import PLACE, PRONOUN
from trunkline.models.local.words import TAKEN, WORD, covered, spaced, stem, stems

NEWEST = re.compile(
    rf"\b(?:last|latest|newest|(?:most )?recent(?:ly)?|just (?:placed|made))\b"
    rf"(?! (?:\d|{'|'.join([*values.NUMBERS, *values.DAYS])}))",
    re.I,
)
_OLDER = re.compile(r"\b(?:(?:second|next)[ -](?:to[ -])?(?:last|latest|most)|before|oldest|other)\b", re.I)
_SIDES = {"from": "from", "origin": "from", "source": "from", "to": "to", "destination": "to"}


async def fill_named(draft: CallDraft) -> None:
    """Give each name in the message to the parameter that it fits best."""
    candidates: list[tuple[float, str, OptionMention]] = []
    for name in draft.schemas:
        if draft.is_choice(name) and (name not in draft.arguments or draft.is_list(name)):
            candidates += _rated(draft, name, await draft.options(name, draft.text))
    candidates.sort(key=lambda candidate: (-int(candidate[0] * 2), candidate[2].spans))
    given: dict[str, list[OptionMention]] = {}
    # Every parameter gets one name before any gets a second.
    for may_repeat in (False, True):
        for _, name, mention in candidates:
            free = all(draft.rest[start] != TAKEN for start, _ in mention.spans)
            if free and (may_repeat or name not in given):
                given.setdefault(name, []).append(mention)
                draft.rest = covered(draft.rest, mention.spans)
                draft.chosen += mention.spans
                is_setting = "enum" in draft.item(name) or draft.schemas[name].get("default")
                if not (is_setting or _is_chance(draft, mention)):
                    draft.named += mention.spans
    for name, mentions in given.items():
        await _settle(draft, name, mentions)
    for name in draft.required:
        if draft.is_choice(name) and name not in draft.tool.lookups and name not in draft.arguments:
            draft.unsure.setdefault(name, list((await draft.options(name, "")).options))


def _rated(draft: CallDraft, name: str, index: OptionIndex) -> Iterator[tuple[float, str, OptionMention]]:
    """Yield each mention that could fill this parameter, after its score and the parameter's name."""
    for mention in index.mentions(draft.rest, draft.ordinary):
        lead = draft.rest[: mention.spans[0][0]].lower().split()[-2:]
        is_short_id = re.fullmatch(r"#\d", " ".join(draft.text[slice(*span)] for span in mention.spans))
        is_bare = is_short_id and spaced(name) not in lead
        if is_bare and references.is_unlisted(index, mention.options, draft.dialogue.earlier):
            continue  # After a list, "#2" is more likely its second row than an id.
        cued = _SIDES.get(name.split("_")[0], spaced(name)) in lead
        telling = name in draft.tool.lookups and not _is_chance(draft, mention)
        if mention.whole or telling or name in draft.required:
            yield mention.score + cued, name, mention


def _is_chance(draft: CallDraft, mention: OptionMention) -> bool:
    """One word from inside a name may be there by chance, as in "running low" and Running Shoes."""
    word = stem(draft.text[slice(*mention.spans[0])])
    ends = any(stems(name)[-1:] == (word,) for o in mention.options for name in (o.label, *o.aliases))
    return len(mention.spans) == 1 and not ends and word in draft.dialogue.known


def _are_listed(draft: CallDraft, mentions: list[OptionMention]) -> bool:
    """Tell whether these are clear names with only "and" between them, so that each gets its own call."""
    spans = sorted(span for mention in mentions for span in mention.spans)
    between = draft.rest[spans[0][0] : spans[-1][1]]
    plain = re.fullmatch(rf"(?:[\s,&{TAKEN}]|and\b|the\b|an?\b|my\b)*", between, re.I)
    return bool(plain) and all(len(mention.options) == 1 and mention.whole for mention in mentions)


async def _settle(draft: CallDraft, name: str, mentions: list[OptionMention]) -> None:
    """Fill a parameter from its mentions, best first, or note the candidates to ask about."""
    best = mentions[0]
    writes = draft.tool.writes
    firsts = {mention.phrase: mention for mention in reversed(mentions)}
    if draft.is_list(name):
        mentions = sorted((m for m in mentions if m.whole or m is firsts[m.phrase]), key=lambda m: m.spans)
    else:
        rivals = [m for m in mentions[1:] if writes or (m.phrase != best.phrase and m.whole >= best.whole)]
        if rivals and _are_listed(draft, mentions):
            draft.others = [{name: mention.options[0].value} for mention in mentions[1:]]
            for option in (mention.options[0] for mention in mentions[1:]):
                draft.labels[f"{name}={option.value}"] = draft.label(name, option)
        elif rivals and name in draft.required:
            draft.unsure[name] = [option for m in (best, *rivals) for option in m.options[:3]]
            draft.evidence += 0.5
            return
    for mention in mentions if draft.is_list(name) else [best]:
        options = await _narrowed(draft, name, mention)
        least = draft.schemas[name].get("minItems", 0)
        most = draft.schemas[name].get("maxItems", 0)
        is_group = len(mentions) < least <= len(options) <= most  # as in "compare the two lamps"
        if is_group or len(options) == 1:
            draft.choose(name, options)
        elif name in draft.required or draft.is_list(name):
            draft.unsure.setdefault(name, options)
            draft.evidence += 0.75


async def _narrowed(draft: CallDraft, name: str, mention: OptionMention) -> list[Option]:
    options = mention.options
    lookup = draft.tool.lookups.get(name)
    if verbatim := [option for option in options if option.label.lower() in draft.text.lower()]:
        options = verbatim
    if len(options) == 1 or lookup is None:
        return options
    if lookup.newest_first and (NEWEST.search(draft.rest) or not draft.tool.writes):
        return options[:1]
    if PLACE.search(draft.rest):
        return [option for option in await _pointed_at(draft, name) if option in options] or options
    recent = draft.dialogue.earlier[:2]
    return references.last_named(OptionIndex(options, name), recent, draft.ordinary) or options


async def _pointed_at(draft: CallDraft, name: str) -> list[Option]:
    names = await _options_in_history(draft, name)
    replies = [message for message in draft.dialogue.earlier if message.role == "assistant"]
    places = [at for found in PLACE.finditer(draft.rest) for at in references.places_of(found)][:MAX_OFFERED]
    return [option for at in places for option in references.at_place(names, at, replies)]


async def _options_in_history(draft: CallDraft, name: str) -> OptionIndex:
    return await draft.options(name, "\n".join(message.text for message in draft.dialogue.earlier))


async def fill_referred(draft: CallDraft, name: str) -> None:
    """Settle a lookup that the message does not name, by "my last", "the second one" or "it"."""
    lookup = draft.tool.lookups[name]
    needed = name in draft.required
    by_pronoun = re.search(r"\b(?:its?|them|they|more)\b", draft.rest, re.I)
    by_place = references.points_at_a_row(draft.rest) and not draft.schemas[name].get("default")
    pointed = (by_pronoun or by_place) and "enum" not in draft.item(name)
    if name in draft.unsure or not (needed or lookup.newest_first or pointed):
        return
    options = list((await draft.options(name, draft.text)).options)
    unknown = re.search(rf"(?:#|\b{re.escape(spaced(name))} )\d|\d{{3}}", draft.rest, re.I)
    offered = options if lookup.newest_first or len(options) <= MAX_OFFERED else []
    several = draft.is_list(name) and name not in draft.arguments
    found: list[Option] = []
    is_guess = False
    if unknown or (lookup.newest_first and _OLDER.search(draft.rest)):
        pass
    elif places := [place.span() for place in PLACE.finditer(draft.rest)]:
        found = await _pointed_at(draft, name)
        draft.rest = covered(draft.rest, places)
    elif lookup.newest_first and (newest := NEWEST.search(draft.rest)):
        found = options[:1]
        draft.rest = covered(draft.rest, [newest.span()])
        is_guess = True
    elif needed or pointed:
        if PRONOUN.search(draft.rest) or not any(map(draft.dialogue.is_new, WORD.findall(draft.rest))):
            index = await _options_in_history(draft, name)
            found = references.last_named(index, draft.dialogue.earlier, draft.ordinary, several)
        if lookup.newest_first and not draft.tool.writes and not draft.is_list(name):
            found = found[:1] or options[:1]
        is_guess = True
    if len(found) == 1 or (found and several):
        draft.choose(name, found[: draft.schemas[name].get("maxItems")], weight=0.5)
        if is_guess and name in draft.labels:
            draft.guessed[name] = offered
    elif needed or unknown or by_place:
        draft.unsure[name] = found or offered
