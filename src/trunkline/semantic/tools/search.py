"""The tool by which a model finds its way in a layer that is too large for a prompt."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

from rapidfuzz import fuzz, process

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.text import clipped
from trunkline.core.tools import Context, Tool, ToolResult
from trunkline.models.local.words import stems
from trunkline.semantic.access import check_role
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.shapes import Named
from trunkline.semantic.tools.schema import described

_FOUND = 15
_LINE_CHARACTERS = 240
_WORDS_READ = 40
_DESCRIPTION_WEIGHT = 0.4


def _words(text: str) -> set[str]:
    return set(stems(spoken(text)))


class _Index:
    """Ranks names by the rare words that they, their aliases or their descriptions share with a search."""

    def __init__(self, items: Mapping[str, Named]) -> None:
        self._spellings = {name: list(map(_words, (name, *it.aliases))) for name, it in items.items()}
        self._weights = {
            name: dict.fromkeys(_words(item.description), _DESCRIPTION_WEIGHT)
            | dict.fromkeys(set().union(*self._spellings[name]), 1.0)
            for name, item in items.items()
        }
        self._counts = Counter(word for weights in self._weights.values() for word in weights)

    def ranked(self, text: str, among: Collection[str]) -> list[str]:
        wanted = {self._known(word) for word in stems(spoken(text))[:_WORDS_READ]} & self._counts.keys()
        rarity = {word: math.log(1 + len(self._weights) / self._counts[word]) for word in wanted}

        def score(name: str) -> float:
            shared = sum(rarity[word] * self._weights[name].get(word, 0) for word in wanted)
            # Of "revenue" and "revenue per store", a search for revenue wants the first.
            covered = max(len(words & wanted) / max(len(words), 1) for words in self._spellings[name])
            return shared * (1 + covered)

        scores = {name: score(name) for name in among}
        return sorted(filter(scores.__getitem__, scores), key=lambda name: -scores[name])

    def _known(self, word: str) -> str:
        """Mend a misspelt word."""
        if word in self._counts or any(map(str.isdigit, word)):
            return word
        found = process.extractOne(word, list(self._counts), scorer=fuzz.ratio, score_cutoff=80)
        return found[0] if found else word


class SearchTool(Tool):
    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._metrics = _Index(layer.spec.metrics)
        self._dimensions = _Index(layer.spec.dimensions)
        words = {"type": "string", "description": "What to count and to group or filter by, in a few words."}
        super().__init__(
            name="search",
            description=(
                f"Find names for the query tool among {len(layer.metrics):,} metrics and "
                f"{len(layer.dimensions):,} dimensions. If none fits, try other words for the same thing."
            ),
            parameters={"type": "object", "properties": {"words": words}, "required": ["words"]},
        )

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        layer = self._layer
        check_role(layer, context.asker)
        words = arguments.get("words")
        if not isinstance(words, str) or not words.strip():
            raise ToolError("Give `words` to search for.")
        metrics = self._metrics.ranked(words[:1000], layer.metrics)
        dimensions = self._dimensions.ranked(words[:1000], layer.dimensions)
        # Many tables have a "region". Those that the best metric can be split by come first.
        tables = {layer.spec.metrics[name].table or "" for name in layer.parts_of(metrics[:1])}
        best = dimensions[: 4 * _FOUND]
        dimensions[: len(best)] = sorted(
            best, key=lambda name: any(layer.route_to(table, name) is None for table in tables)
        )
        lines = [
            *_section("Metrics", metrics, layer.spec.metrics),
            *_section("Dimensions", dimensions, layer.spec.dimensions),
        ]
        return ToolResult("\n".join(lines))


def _section(title: str, names: list[str], items: Mapping[str, Named]) -> list[str]:
    if not names:
        return [f"{title}: none has these words."]
    count = f", the best {_FOUND} of {len(names):,}" if len(names) > _FOUND else ""
    lines = (clipped(described(name, items[name]), len(name) + _LINE_CHARACTERS) for name in names[:_FOUND])
    return [f"{title}{count}:", *(f"- {line}" for line in lines)]
