"""A tool call whose arguments are being filled, and the conversation in which its message is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from trunkline.core.events import Json
from trunkline.core.requests import HistoryMessage
from trunkline.core.tools import Context, Lookup, Option, Tool
from trunkline.models.local.lookups import OptionIndex, fetch_options
from trunkline.models.local.words import Span, covered, respelled, spaced, stem, stems


@dataclass(slots=True)
class Dialogue:
    """The conversation and the vocabulary against which one message is read."""

    context: Context
    earlier: Sequence[HistoryMessage]
    """The messages before this one, newest first."""
    vocabulary: frozenset[str] = frozenset()
    """The words of all the tools' descriptions and examples."""
    known: frozenset[str] = frozenset()
    """The stems of those words."""
    dictionary: Callable[[str], bool] | None = None
    """A function that tells whether a word is an English one."""
    named: Sequence[Span] = ()
    """The places where the message names something that any of the tools can look up."""
    fetched: dict[tuple[Lookup, str, str], OptionIndex] = field(default_factory=dict)

    @property
    def previous_message(self) -> str:
        return next((message.text for message in self.earlier if message.role == "user"), "")

    def is_new(self, word: str) -> bool:
        """Tell whether no tool knows a word, even with its spelling mended."""
        forms = {stem(word), stem(respelled(word.lower(), self.vocabulary))}
        return not word.isdigit() and all(forms) and forms.isdisjoint(self.known)


class CallDraft:
    """A call in the making. Each argument takes its words from `rest`, so that no word is used twice."""

    def __init__(self, tool: Tool, text: str, dialogue: Dialogue) -> None:
        self.tool = tool
        self.text = text
        self.rest = text
        self.dialogue = dialogue
        self.arguments: Json = {}
        self.rival: Tool | None = None
        """Another tool that may have been meant, so that the user is asked which."""
        self.searched: str | None = None
        """The words that were left, if an argument took them all as keywords."""
        self.labels: dict[str, str] = {}
        """What people call the arguments, by parameter; for those of `others`, by "parameter=value"."""
        self.guessed: dict[str, list[Option]] = {}
        """The lookups that were filled although the message names none of their options."""
        self.unsure: dict[str, list[Option]] = {}
        """The parameters to ask about, with their candidates."""
        self.evidence = 0.0
        """How much of the message the arguments account for."""
        self.named: list[Span] = []
        """Where the message names a lookup's options."""
        self.chosen: list[Span] = []
        """Where the message names any option, be it of a lookup, a choice or a setting."""
        self.others: list[Json] = []
        """Further calls of the same tool, each given by the arguments in which it differs."""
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

    @property
    def unsearched(self) -> str:
        return self.rest if self.searched is None else self.searched

    def withdraw_guesses(self) -> None:
        for name, options in self.guessed.items():
            del self.arguments[name], self.labels[name]
            self.unsure[name] = options

    def label(self, name: str, option: Option) -> str:
        """Few people know a dated record by its number, so it is shown with an alias."""
        is_dated = name in self.tool.lookups and self.tool.lookups[name].newest_first
        alias = next((alias for alias in option.aliases if is_dated and alias not in option.label), None)
        return f"{option.label} ({alias})" if alias else option.label

    def item(self, name: str) -> Json:
        item: Json = self.schemas[name].get("items", self.schemas[name])
        return item

    def is_list(self, name: str) -> bool:
        return self.schemas[name].get("type") == "array"

    def is_choice(self, name: str) -> bool:
        item = self.item(name)
        return name in self.tool.lookups or ("enum" in item and item.get("type") == "string")

    def unfilled(self, *kinds: str) -> list[str]:
        """List the plain parameters of these types that have no value yet."""
        plain = (name for name in self.schemas if name not in self.arguments and not self.is_choice(name))
        return [name for name in plain if self.item(name).get("type") in kinds]

    def take(self, name: str, value: Any, *spans: Span, weight: float = 1) -> None:
        if value is not None and value != "":
            self.arguments[name] = [*self.arguments.get(name, ()), value] if self.is_list(name) else value
            self.rest = covered(self.rest, spans)
            self.evidence = self.evidence + weight

    def choose(self, name: str, options: Sequence[Option], *spans: Span, weight: float = 1) -> None:
        for option in options:
            if not (self.is_list(name) and option.value in self.arguments.get(name, ())):
                self.take(name, option.value, *spans, weight=weight)
                self.labels[name] = ", ".join(filter(None, [self.labels.get(name), self.label(name, option)]))

    async def options(self, name: str, words: str) -> OptionIndex:
        """Get a parameter's options. A lookup is asked once, however many tools share it."""
        if name not in self.tool.lookups:
            return OptionIndex([Option(value, spaced(value)) for value in self.item(name)["enum"]], name)
        lookup = self.tool.lookups[name]
        key = (lookup, name, words)
        if key not in self.dialogue.fetched:
            self.dialogue.fetched[key] = await fetch_options(lookup, name, self.dialogue.context, words)
        return self.dialogue.fetched[key]
