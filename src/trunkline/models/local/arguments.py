"""Filling one tool's arguments from a message, by their types."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import Any

from trunkline.core.events import Json
from trunkline.core.requests import Said
from trunkline.core.tools import Context, Lookup, Option, Tool
from trunkline.models.local import values
from trunkline.models.local.lookups import OFFERED, Mention, Names, names_of
from trunkline.models.local.references import PLACE, PRONOUN, at_place, last_named, places_of
from trunkline.models.local.words import NEGATION, TAKEN, WORD, YES, Span, covered, spaced, stem, stems

_NEWEST = re.compile(
    rf"\b(?:last|latest|newest|(?:most )?recent(?:ly)?|just (?:placed|made))\b"
    rf"(?! (?:\d|{'|'.join([*values.NUMBERS, *values.DAYS])}))",
    re.I,
)
_OLDER = re.compile(r"\b(?:(?:second|next)[ -](?:to[ -])?(?:last|latest|most)|before|oldest|other)\b", re.I)
_COUNTED = rf"(?:\d+|{'|'.join(list(values.NUMBERS)[2:])})"
_VAGUE = re.compile(
    rf"\b(?:few|several|some more|bunch|lots|loads|half|double|twice|triple"
    rf"|the {_COUNTED}|{_COUNTED}-(?!{_COUNTED})[a-z]+)\b",
    re.I,
)
_RELATIVE = re.compile(r"\b(?:by|more|another|extra|fewer|less|add|remove|off)\b", re.I)
_ASKING = stems("find search list mention say talk complain sell buy carry suggest recommend item stuff gear")
_SIDES = {"from": "from", "origin": "from", "source": "from", "to": "to", "destination": "to"}


@dataclass(slots=True)
class Scene:
    """What the words of one message are read against."""

    context: Context
    earlier: Sequence[Said]
    """Newest first."""
    fetched: dict[tuple[Lookup, str, str], Names] = field(default_factory=dict)

    async def names(self, lookup: Lookup, name: str, words: str) -> Names:
        key = (lookup, name, words)
        if key not in self.fetched:
            self.fetched[key] = await names_of(lookup, name, self.context, words)
        return self.fetched[key]


class Draft:
    """A call in the making. Each argument takes its words from `rest`, the surest kinds first."""

    def __init__(self, tool: Tool, text: str, scene: Scene) -> None:
        self.tool, self.text, self.rest, self._scene = tool, text, text, scene
        self.arguments: Json = {}
        self.sure = not tool.writes
        """Whether the call may be made without a yes from the user."""
        self.labels: dict[str, str] = {}
        self.unsure: dict[str, list[Option]] = {}
        """The parameters to ask about, with their candidates."""
        self.evidence = 0.0
        """How much of the message the arguments account for."""
        self.named: list[Span] = []
        """Where the message names a lookup's options."""
        self.others: list[Json] = []
        """Further calls, by how their arguments differ."""
        self.schemas: dict[str, Json] = tool.parameters.get("properties", {})
        self._required: list[str] = tool.parameters.get("required", [])
        self._ordinary = set(stems(f"{tool.name} {tool.description}"))
        self.examples = [example for skill in tool.skills for example in skill.examples]
        self.openers = {stem(example.partition(" ")[0]) for example in self.examples}
        self.familiar = self._ordinary.union(*map(stems, self.examples))

    @property
    def missing(self) -> list[str]:
        wanted = [*self.unsure, *(name for name in self._required if name not in self.arguments)]
        lists = {name: given for name, given in self.arguments.items() if isinstance(given, list)}
        wanted += [name for name in lists if len(lists[name]) < self.schemas[name].get("minItems", 0)]
        return [name for name in self.schemas if name in wanted]

    async def fill(self) -> "Draft":
        for name in self.tool.lookups.keys() - self.arguments.keys():
            # A lookup may read the message itself, and offer the words that it understood.
            options = (await self._names(name, self.text)).options
            label = re.escape(options[0].label) if len(options) == 1 else None
            if label and (said := re.search(rf"(?<!\w){label}(?!\w)", self.rest, re.I)):
                self._choose(name, options, said.span())
        for name in self._open("string"):
            if self._is_prose(name) and (self.tool.writes or '"' in self.rest):
                self._set(name, *values.announced(self.rest, name) or (None,))
        self._dates()
        self._numbers(least=2)
        for name in self._open("string"):
            if not self._is_prose(name) and "format" not in self._item(name):
                self._code(name)
        await self._named()
        self._flags()
        self._numbers(least=1)
        for name in list(self.tool.lookups):
            if name not in self.arguments:
                await self._referred(name)
        for name in self._open("string"):
            if self._is_prose(name):
                self._prose(name)
        if self.tool.writes and (self._is_vague() or values.amounts(self.rest)):
            self.unsure |= {name: [] for name in self._open("integer", "number")}
        return self

    async def answer(self, name: str, offered: Sequence[Option]) -> bool:
        """Take the message as the reply to a question about one parameter. Returns whether it is one."""
        reply, place = self.text.strip(" .!#"), PLACE.search(self.text)
        at = places_of(place)[0] if place else int(reply) - 1 if re.fullmatch(r"\d", reply) else len(offered)
        if len(offered) == 1 and YES.fullmatch(reply):
            at = 0
        named = Names(offered, name).mentions(self.text)[:1]
        if offered and at < len(offered):
            self._choose(name, [offered[at]], place.span() if place else (0, len(self.text)))
        elif named and len(named[0].options) == 1 and not NEGATION.search(reply):
            self._choose(name, named[0].options, *named[0].spans)
        elif name in self._open("string") and self._is_prose(name):
            self._set(name, values.tidied(re.sub(r"(?i)^because ", "", reply)), (0, len(self.text)))
        elif name in self._open("boolean") and (YES.fullmatch(reply) or NEGATION.match(reply)):
            self._set(name, bool(YES.fullmatch(reply)), (0, len(self.text)))
        elif (
            name in self._open("string") and re.fullmatch(r"\S+", reply) and "format" not in self._item(name)
        ):
            self.text = self.rest = f"{spaced(name)} {reply}"
        elif name in self.tool.lookups and reply.isdigit():
            self.text = self.rest = f"#{reply}"
        await self.fill()
        return bool(self.evidence)

    def _item(self, name: str) -> Json:
        item: Json = self.schemas[name].get("items", self.schemas[name])
        return item

    def _is_list(self, name: str) -> bool:
        return self.schemas[name].get("type") == "array"

    def _is_choice(self, name: str) -> bool:
        return name in self.tool.lookups or (
            "enum" in self._item(name) and self._item(name).get("type") == "string"
        )

    def _is_prose(self, name: str) -> bool:
        coded = self._item(name).keys() & {"pattern", "format"}
        return not coded and not re.search(r"(?:^|_)(?:code|id|sku|number|email)s?$", name)

    def _is_vague(self) -> bool:
        """Whether an amount is loose, or is a difference where the tool sets a total."""
        sets = re.match("set|update|change", self.tool.name)
        return bool(_VAGUE.search(self.rest) or (sets and _RELATIVE.search(self.rest)))

    def _open(self, *kinds: str) -> list[str]:
        """The plain parameters of these types that have no value yet."""
        plain = (name for name in self.schemas if name not in self.arguments and not self._is_choice(name))
        return [name for name in plain if self._item(name).get("type") in kinds]

    def _set(self, name: str, value: Any, *spans: Span, worth: float = 1) -> None:
        if value is not None and value != "":
            self.arguments[name] = [*self.arguments.get(name, ()), value] if self._is_list(name) else value
            self.rest, self.evidence = covered(self.rest, spans), self.evidence + worth

    def _choose(self, name: str, options: Sequence[Option], *spans: Span, worth: float = 1) -> None:
        for option in options:
            if not (self._is_list(name) and option.value in self.arguments.get(name, ())):
                self._set(name, option.value, *spans, worth=worth)
                self.labels[name] = ", ".join(filter(None, [self.labels.get(name), option.label]))

    def _dates(self) -> None:
        today = datetime.now(UTC).astimezone().date()
        names = [
            name for name in self._open("string") if self._item(name).get("format") in ("date", "date-time")
        ]
        for name, (day, span) in zip(names, values.dates(self.rest, today), strict=False):
            self._set(name, day.isoformat(), span)
        for name in names:
            if name not in self.arguments and re.search("start|since|from|after", name):
                for amount in values.amounts(self.rest):
                    if 0 < (days := values.fit(amount, "days", {})[1]) < 100_000:
                        self._set(name, (today - timedelta(days)).isoformat(), amount.span)

    def _numbers(self, least: int) -> None:
        names = self._open("integer", "number")
        if (
            self.tool.writes
            and (change := re.search(r"\bfrom \w+ to\b|\bup to\b", self.rest, re.I))
            and names
        ):
            self.rest = covered(self.rest, [change.span()])  # what it is changed to is all that counts
        found = values.amounts(self.rest)
        fits = [(*values.fit(a, name, self._item(name)), name, a) for name in names for a in found]
        if least == 1 and self.tool.writes and (len(found) > len(names) or self._is_vague()):
            return
        for sure, value, name, amount in sorted(fits, key=lambda fit: -fit[0]):
            if not sure and name in self._required and not (amount.bound or amount.unit == "$"):
                sure, value = 1, amount.value
            free = TAKEN not in self.rest[slice(*amount.span)]
            if sure >= least and free and (name not in self.arguments or self._is_list(name)):
                if (allowed := self._item(name).get("enum")) and not self.tool.writes:
                    value = min((abs(choice - value), choice) for choice in allowed)[1]
                spans = [amount.span, amount.unit_span] if sure > 2 else [amount.span]
                self._set(name, int(value) if value == int(value) else value, *spans, worth=min(1, sure / 2))

    def _code(self, name: str) -> None:
        pattern = self._item(name).get("pattern", "@" if "email" in name else r"\w{3}")
        if not (found := values.code(self.rest, name, pattern)):
            return
        could_be_any_word = found[0].isalpha() and found[0].islower() and len(stems(self.text)) > 2
        if not (self.tool.writes and could_be_any_word):
            self._set(name, found[0] if re.search(pattern, found[0]) else found[0].upper(), found.span())

    def _flags(self) -> None:
        for name in self._open("boolean"):
            wanted = set(stems(name)) - set(stems("only include"))
            words = [word for word in WORD.finditer(self.rest) if stem(word[0]) in wanted]
            if words and {stem(word[0]) for word in words} == wanted:
                denied = NEGATION.search(self.rest, max(0, words[0].start() - 16), words[0].start())
                self._set(name, not denied, *(word.span() for word in words), worth=0.5)

    async def _names(self, name: str, words: str) -> Names:
        if name in self.tool.lookups:
            return await self._scene.names(self.tool.lookups[name], name, words)
        return Names([Option(value, spaced(value)) for value in self._item(name)["enum"]], name)

    async def _named(self) -> None:
        """Give each name in the message to the parameter that it fits best."""
        found: list[tuple[float, str, Mention]] = []
        for name in self.schemas:
            if self._is_choice(name) and (name not in self.arguments or self._is_list(name)):
                for mention in (await self._names(name, self.text)).mentions(self.rest, self._ordinary):
                    lead = self.rest[: mention.spans[0][0]].lower().split()[-2:]
                    cued = _SIDES.get(name.split("_")[0], spaced(name)) in lead
                    telling = name in self.tool.lookups and not self._is_chance(mention)
                    if mention.whole or telling or name in self._required:
                        found.append((mention.score + cued, name, mention))
        given: dict[str, list[Mention]] = {}
        found.sort(key=lambda item: (-int(item[0] * 2), item[2].spans))
        for seconds in (False, True):
            for _, name, mention in found:
                free = all(self.rest[start] != TAKEN for start, _ in mention.spans)
                if free and (seconds or name not in given):
                    given.setdefault(name, []).append(mention)
                    self.rest = covered(self.rest, mention.spans)
                    if name in self.tool.lookups and not self._is_chance(mention):
                        self.named += mention.spans
        for name, mentions in given.items():
            await self._settle(name, mentions)
        for name in self._required:
            if self._is_choice(name) and name not in self.tool.lookups and name not in self.arguments:
                self.unsure.setdefault(name, list((await self._names(name, "")).options))

    def _is_chance(self, mention: Mention) -> bool:
        """One word from inside a name may be there by chance, as in "running low" and Running Shoes."""
        word = stem(self.text[slice(*mention.spans[0])])
        ends = any(stems(option.label)[-1:] == (word,) for option in mention.options)
        return len(mention.spans) == 1 and not mention.whole and not ends and word in self.familiar

    def _are_listed(self, mentions: list[Mention]) -> bool:
        """Whether these are clear names with only "and" between them, so that each gets a call of its own."""
        spans = sorted(span for mention in mentions for span in mention.spans)
        between = self.rest[spans[0][0] : spans[-1][1]]
        plain = re.fullmatch(rf"(?:[\s,&{TAKEN}]|and\b|the\b|an?\b|my\b)*", between, re.I)
        clear = all(len(mention.options) == 1 and mention.whole for mention in mentions)
        apart = len({mention.phrase for mention in mentions}) == len(mentions)
        return bool(plain) and clear and apart and not (self.tool.writes and values.amounts(self.text))

    async def _settle(self, name: str, mentions: list[Mention]) -> None:
        best, writes = mentions[0], self.tool.writes
        firsts = {mention.phrase: mention for mention in reversed(mentions)}
        if self._is_list(name):
            mentions = sorted(
                (m for m in mentions if m.whole or m is firsts[m.phrase]), key=lambda m: m.spans
            )
        else:
            rivals = [
                m for m in mentions[1:] if writes or (m.phrase != best.phrase and m.score > best.score - 1)
            ]
            if rivals and self._are_listed(mentions):
                self.others = [{name: mention.options[0].value} for mention in mentions[1:]]
                self.labels[name] = ", ".join(mention.options[0].label for mention in mentions[1:])
            elif rivals and (writes or name in self._required):
                self.unsure[name] = [option for m in (best, *rivals) for option in m.options[:3]]
                self.evidence += 0.5
                return
        for mention in mentions if self._is_list(name) else [best]:
            options = await self._narrowed(name, mention)
            after = WORD.match(self.rest, mention.spans[-1][1] + 1)
            stranger = (
                after and self.rest[after.start() - 1] == " " and stem(after[0]) not in {"", *self.familiar}
            )
            schema = self.schemas[name]
            if not writes and len(mentions) < schema.get("minItems", 0) <= len(options) <= schema.get(
                "maxItems", 0
            ):
                self._choose(name, options)  # as in "compare the laptops"
            elif len(options) == 1 and not (writes and stranger and not mention.whole):
                self._choose(name, options)
            elif writes or name in self._required or self._is_list(name):
                self.unsure.setdefault(name, options)
                self.evidence += 0.75

    async def _narrowed(self, name: str, mention: Mention) -> list[Option]:
        options, lookup = mention.options, self.tool.lookups.get(name)
        if verbatim := [option for option in options if option.label.lower() in self.text.lower()]:
            options = verbatim
        if len(options) == 1 or lookup is None:
            return options
        if lookup.newest_first and (_NEWEST.search(self.rest) or not self.tool.writes):
            return options[:1]
        if PLACE.search(self.rest):
            return [option for option in await self._pointed_at(name) if option in options] or options
        if self._is_list(name) and not self.tool.writes:
            # Names may share their last word: "the red and blue lamps".
            said = set(stems(self.text))
            options = [option for option in options if said.issuperset(stems(option.label)[-1:])] or options
        shown = last_named(Names(options, name), self._scene.earlier[:2], self._ordinary)
        return shown or ([mention.likeliest] if mention.likeliest and not self.tool.writes else options)

    async def _pointed_at(self, name: str) -> list[Option]:
        earlier = self._scene.earlier
        names = await self._names(name, "\n".join(said.text for said in earlier))
        replies = [said for said in earlier if said.role == "assistant"]
        places = [at for found in PLACE.finditer(self.rest) for at in places_of(found)][:OFFERED]
        return [option for at in places for option in at_place(names, at, replies, self.tool.writes)]

    async def _referred(self, name: str) -> None:
        """Settle a lookup that the message does not name, by "my last", "the second one" or "it"."""
        lookup, writes, needed = self.tool.lookups[name], self.tool.writes, name in self._required
        if name in self.unsure or not (needed or lookup.newest_first):
            return
        options = list((await self._names(name, self.text)).options)
        unknown = re.search(rf"(?:#|\b{re.escape(spaced(name))} )\d|\d{{3}}", self.rest, re.I)
        found: list[Option] = []
        if unknown or (lookup.newest_first and _OLDER.search(self.rest)):
            pass
        elif lookup.newest_first and (newest := _NEWEST.search(self.rest)):
            found, self.rest = options[:1], covered(self.rest, [newest.span()])
        elif places := [place.span() for place in PLACE.finditer(self.rest)]:
            found, self.rest = await self._pointed_at(name), covered(self.rest, places)
        elif needed:
            strange = set(stems(self.rest)) - self.familiar
            if (PRONOUN.search(self.rest) and not (writes and self._names_another())) or not (
                strange or writes
            ):
                earlier = self._scene.earlier[: 3 if writes else None]
                names = await self._names(name, "\n".join(said.text for said in earlier))
                found = last_named(names, earlier, self._ordinary)
            if lookup.newest_first and not writes and not self._is_list(name):
                found = found[:1] or options[:1]
        if len(found) == 1 or (found and self._is_list(name) and not writes):
            self._choose(name, found[: self.schemas[name].get("maxItems")], worth=0.5)
        elif needed or unknown:
            self.unsure[name] = found or (options if lookup.newest_first or len(options) <= OFFERED else [])

    def _names_another(self) -> bool:
        """Whether "that" starts a name, as in "that kayak", and so points at nothing that was shown."""
        following = re.findall(r"\b(?:that|this|those|these|one) (\w+)", self.rest, re.I)
        return any(stem(word) not in {"", *self.familiar} for word in following)

    def _prose(self, name: str) -> None:
        if not self.tool.writes:
            if name in self._required or re.search("query|keyword|search|text", name):
                self._set(name, " ".join(self._keywords()), (0, len(self.rest)), worth=0)
        elif "address" not in name:
            self._set(name, *values.trailing(self.rest, self._ordinary) or (None,), worth=0)

    def _keywords(self) -> list[str]:
        """The words left over, and for "a warmer one" the thing that the user named before."""
        asking = {"", *_ASKING, *self._ordinary}
        words = WORD.findall(self.rest)
        if re.search(r"\bones?\b", self.rest, re.I):
            said = next((said.text for said in self._scene.earlier if said.role == "user"), "")
            named = re.search(r"\b(?:the|my|this|that|an?) (\w+(?: \w+)?)", said, re.I)
            words += takewhile(stem, named[1].split() if named else ())
        return [word for word in words if stem(word) not in asking]
