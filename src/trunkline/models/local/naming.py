"""Filling the arguments that name a thing: lookups and choices."""

import re

from trunkline.core.tools import Option
from trunkline.models.local import values
from trunkline.models.local.draft import Draft
from trunkline.models.local.lookups import OFFERED, Mention, Names
from trunkline.models.local.references import (
    PLACE,
    PRONOUN,
    at_place,
    is_unlisted,
    last_named,
    places_of,
    points_at_a_row,
)
from trunkline.models.local.words import TAKEN, WORD, covered, spaced, stem, stems

NEWEST = re.compile(
    rf"\b(?:last|latest|newest|(?:most )?recent(?:ly)?|just (?:placed|made))\b"
    rf"(?! (?:\d|{'|'.join([*values.NUMBERS, *values.DAYS])}))",
    re.I,
)
_OLDER = re.compile(r"\b(?:(?:second|next)[ -](?:to[ -])?(?:last|latest|most)|before|oldest|other)\b", re.I)
_SIDES = {"from": "from", "origin": "from", "source": "from", "to": "to", "destination": "to"}


async def fill_named(draft: Draft) -> None:
    """Give each name in the message to the parameter that it fits best."""
    found: list[tuple[float, str, Mention]] = []
    for name in draft.schemas:
        if draft.is_choice(name) and (name not in draft.arguments or draft.is_list(name)):
            names = await draft.names(name, draft.text)
            for mention in names.mentions(draft.rest, draft.ordinary):
                lead = draft.rest[: mention.spans[0][0]].lower().split()[-2:]
                is_short_id = re.fullmatch(r"#\d", " ".join(draft.text[slice(*s)] for s in mention.spans))
                is_bare = is_short_id and spaced(name) not in lead
                if is_bare and is_unlisted(names, mention.options, draft.scene.earlier):
                    continue  # After a list, "#2" is more likely its second row than an id.
                cued = _SIDES.get(name.split("_")[0], spaced(name)) in lead
                telling = name in draft.tool.lookups and not _is_chance(draft, mention)
                if mention.whole or telling or name in draft.required:
                    found.append((mention.score + cued, name, mention))
    given: dict[str, list[Mention]] = {}
    found.sort(key=lambda item: (-int(item[0] * 2), item[2].spans))
    for seconds in (False, True):
        for _, name, mention in found:
            free = all(draft.rest[start] != TAKEN for start, _ in mention.spans)
            if free and (seconds or name not in given):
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
            draft.unsure.setdefault(name, list((await draft.names(name, "")).options))


def _is_chance(draft: Draft, mention: Mention) -> bool:
    """One word from inside a name may be there by chance, as in "running low" and Running Shoes."""
    word = stem(draft.text[slice(*mention.spans[0])])
    ends = any(stems(name)[-1:] == (word,) for o in mention.options for name in (o.label, *o.aliases))
    return len(mention.spans) == 1 and not ends and word in draft.scene.known


def _are_listed(draft: Draft, mentions: list[Mention]) -> bool:
    """Whether these are clear names with only "and" between them, so that each gets a call of its own."""
    spans = sorted(span for mention in mentions for span in mention.spans)
    between = draft.rest[spans[0][0] : spans[-1][1]]
    plain = re.fullmatch(rf"(?:[\s,&{TAKEN}]|and\b|the\b|an?\b|my\b)*", between, re.I)
    clear = all(len(mention.options) == 1 and mention.whole for mention in mentions)
    apart = len({mention.phrase for mention in mentions}) == len(mentions)
    return bool(plain) and clear and apart and not (draft.tool.writes and values.amounts(draft.text))


async def _settle(draft: Draft, name: str, mentions: list[Mention]) -> None:
    best, writes = mentions[0], draft.tool.writes
    firsts = {mention.phrase: mention for mention in reversed(mentions)}
    if draft.is_list(name):
        mentions = sorted((m for m in mentions if m.whole or m is firsts[m.phrase]), key=lambda m: m.spans)
    else:
        rivals = [m for m in mentions[1:] if writes or (m.phrase != best.phrase and m.whole >= best.whole)]
        if rivals and _are_listed(draft, mentions):
            draft.others = [{name: mention.options[0].value} for mention in mentions[1:]]
            for option in (mention.options[0] for mention in mentions[1:]):
                draft.labels[f"{name}={option.value}"] = draft.label(name, option)
        elif rivals and (writes or name in draft.required):
            draft.unsure[name] = [option for m in (best, *rivals) for option in m.options[:3]]
            draft.evidence += 0.5
            return
    for mention in mentions if draft.is_list(name) else [best]:
        options = await _narrowed(draft, name, mention)
        least, most = (draft.schemas[name].get(key, 0) for key in ("minItems", "maxItems"))
        if not writes and len(mentions) < least <= len(options) <= most:
            draft.choose(name, options)  # as in "compare the laptops"
        elif len(options) == 1:
            draft.choose(name, options)
        elif writes or name in draft.required or draft.is_list(name):
            draft.unsure.setdefault(name, options)
            draft.evidence += 0.75


async def _narrowed(draft: Draft, name: str, mention: Mention) -> list[Option]:
    options, lookup = mention.options, draft.tool.lookups.get(name)
    if verbatim := [option for option in options if option.label.lower() in draft.text.lower()]:
        options = verbatim
    if len(options) == 1 or lookup is None:
        return options
    if lookup.newest_first and (NEWEST.search(draft.rest) or not draft.tool.writes):
        return options[:1]
    if PLACE.search(draft.rest):
        return [option for option in await _pointed_at(draft, name) if option in options] or options
    if draft.is_list(name) and not draft.tool.writes:
        # Names may share their last word: "the red and blue lamps".
        said = set(stems(draft.text))
        options = [option for option in options if said.issuperset(stems(option.label)[-1:])] or options
    return last_named(Names(options, name), draft.scene.earlier[:2], draft.ordinary) or options


async def _pointed_at(draft: Draft, name: str) -> list[Option]:
    earlier = draft.scene.earlier
    names = await draft.names(name, "\n".join(said.text for said in earlier))
    replies = [said for said in earlier if said.role == "assistant"]
    places = [at for found in PLACE.finditer(draft.rest) for at in places_of(found)][:OFFERED]
    return [option for at in places for option in at_place(names, at, replies)]


async def fill_referred(draft: Draft, name: str) -> None:
    """Settle a lookup that the message does not name, by "my last", "the second one" or "it"."""
    lookup, writes, needed = draft.tool.lookups[name], draft.tool.writes, name in draft.required
    pointed = not writes and bool(re.search(r"\b(?:its?|them|they|more)\b", draft.rest, re.I))
    by_place = points_at_a_row(draft.rest) and not draft.schemas[name].get("default")
    pointed = (pointed or by_place) and "enum" not in draft.item(name)
    if name in draft.unsure or not (needed or lookup.newest_first or pointed):
        return
    options = list((await draft.names(name, draft.text)).options)
    unknown = re.search(rf"(?:#|\b{re.escape(spaced(name))} )\d|\d{{3}}", draft.rest, re.I)
    offered = options if lookup.newest_first or len(options) <= OFFERED else []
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
        earlier = draft.scene.earlier
        if PRONOUN.search(draft.rest) or not any(map(draft.scene.is_new, WORD.findall(draft.rest))):
            names = await draft.names(name, "\n".join(said.text for said in earlier))
            found = last_named(names, earlier, draft.ordinary, several)
        if lookup.newest_first and not writes and not draft.is_list(name):
            found = found[:1] or options[:1]
        is_guess = True
    if len(found) == 1 or (found and several):
        draft.choose(name, found[: draft.schemas[name].get("maxItems")], worth=0.5)
        if is_guess and name in draft.labels:
            draft.guessed[name] = offered
    elif needed or unknown or by_place:
        draft.unsure[name] = found or offered
