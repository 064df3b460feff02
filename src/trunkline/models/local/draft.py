"""A call in the making, and what its words are read against."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from trunkline.core.events import Json
from trunkline.core.requests import Said
from trunkline.core.tools import Context, Lookup, Option, Tool
from trunkline.models.local.lookups import Names, names_of
from trunkline.models.local.words import Span, covered, spaced, stem, stems


@dataclass(slots=True)
class Scene:
    """What the words of one message are read against."""

    context: Context
    earlier: Sequence[Said]
    """Newest first."""
    known: frozenset[str] = frozenset()
    """The stems of all the tools' descriptions and examples."""
    fetched: dict[tuple[Lookup, str, str], Names] = field(default_factory=dict)

    async def names(self, lookup: Lookup, name: str, words: str) -> Names:
        key = (lookup, name, words)
        if key not in self.fetched:
            self.fetched[key] = await names_of(lookup, name, self.context, words)
        return self.fetched[key]


class Draft:
    """Each argument takes its words from `rest`, so that no word is used twice."""

    def __init__(self, tool: Tool, text: str, scene: Scene) -> None:
        self.tool, self.text, self.rest, self.scene = tool, text, text, scene
        self.arguments: Json = {}
        self.sure = not tool.writes
        """Whether the call may be made without a yes from the user."""
        self.rival: Tool | None = None
        """Another tool that may have been meant, so that the user is asked which."""
        self.searches = False
        """An argument took whatever words were left."""
        self.denied = False
        """The user said not to."""
        self.unread = ""
        """What no argument took, with slips of spelling mended."""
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
        self.required: list[str] = tool.parameters.get("required", [])
        self.ordinary = set(stems(f"{tool.name} {tool.description}"))
        self.examples = [example for skill in tool.skills for example in skill.examples]
        self.openers = {stem(example.partition(" ")[0]) for example in self.examples}
        self.familiar = self.ordinary.union(*map(stems, self.examples))

    @property
    def missing(self) -> list[str]:
        wanted = [*self.unsure, *(name for name in self.required if name not in self.arguments)]
        lists = {name: given for name, given in self.arguments.items() if isinstance(given, list)}
        wanted += [name for name in lists if len(lists[name]) < self.schemas[name].get("minItems", 0)]
        return [name for name in self.schemas if name in wanted]

    def item(self, name: str) -> Json:
        item: Json = self.schemas[name].get("items", self.schemas[name])
        return item

    def is_list(self, name: str) -> bool:
        return self.schemas[name].get("type") == "array"

    def is_choice(self, name: str) -> bool:
        item = self.item(name)
        return name in self.tool.lookups or ("enum" in item and item.get("type") == "string")

    def strange(self, text: str) -> set[str]:
        return set(stems(text)) - self.familiar

    def unfilled(self, *kinds: str) -> list[str]:
        """The plain parameters of these types that have no value yet."""
        plain = (name for name in self.schemas if name not in self.arguments and not self.is_choice(name))
        return [name for name in plain if self.item(name).get("type") in kinds]

    def take(self, name: str, value: Any, *spans: Span, worth: float = 1) -> None:
        if value is not None and value != "":
            self.arguments[name] = [*self.arguments.get(name, ()), value] if self.is_list(name) else value
            self.rest, self.evidence = covered(self.rest, spans), self.evidence + worth

    def choose(self, name: str, options: Sequence[Option], *spans: Span, worth: float = 1) -> None:
        for option in options:
            if not (self.is_list(name) and option.value in self.arguments.get(name, ())):
                self.take(name, option.value, *spans, worth=worth)
                self.labels[name] = ", ".join(filter(None, [self.labels.get(name), option.label]))

    async def names(self, name: str, words: str) -> Names:
        if name in self.tool.lookups:
            return await self.scene.names(self.tool.lookups[name], name, words)
        return Names([Option(value, spaced(value)) for value in self.item(name)["enum"]], name)
