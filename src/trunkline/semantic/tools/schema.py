"""The query tool's parameters, as a model is shown them."""

from collections.abc import Collection, Mapping
from typing import get_args

import orjson

from trunkline.core.events import Json
from trunkline.semantic.layer import GRAINS, Layer
from trunkline.semantic.query import NONE, Operator
from trunkline.semantic.shapes import Named
from trunkline.semantic.time.comparison import Compare
from trunkline.semantic.time.periods import FORMS

_LISTED_BYTES = 10_000


def described(name: str, item: Named) -> str:
    aliases = f" (also called {', '.join(item.aliases)})" if item.aliases else ""
    return f"{name}{aliases}: {item.description}" if item.description else f"{name}{aliases}"


def needs_search(layer: Layer) -> bool:
    """Tell whether the layer's names and descriptions are too many to put in every prompt."""
    return len(orjson.dumps(_listed_names(layer))) > _LISTED_BYTES


def query_schema(layer: Layer) -> Json:
    operator = {"type": "string", "enum": list(get_args(Operator))}
    one_filter = {
        "dimension": {"type": "string", "description": "One of the names under `by`."},
        "operator": operator,
        "values": _strings(f"Any of these. {NONE} is no value."),
    }
    one_test = {"metric": {"type": "string"}, "operator": operator, "value": {"type": "number"}}
    properties = (_searched_names() if needs_search(layer) else _listed_names(layer)) | {
        "filters": _objects("All must hold.", one_filter, ["dimension", "values"]),
        "having": _objects("Keep only the groups whose metrics pass these.", one_test, list(one_test)),
        "period": {"type": "string", "description": f"Such as {FORMS}. Leave it out for all time."},
        "compare": {
            "type": "string",
            "enum": list(get_args(Compare)),
            "description": "Adds each metric's earlier value and its change. Needs a period.",
        },
        "share": {"type": "boolean", "description": "Adds each group's share of the total."},
        "top": {"type": "integer", "description": "Keep only this many groups, ranked by the first metric."},
        "lowest_first": {"type": "boolean"},
    }
    return {"type": "object", "properties": properties}


def _listed_names(layer: Layer) -> Json:
    def meanings(names: Collection[str], items: Mapping[str, Named]) -> str:
        return "\n".join(text for name in names if (text := described(name, items[name])) != name)

    metrics = meanings(layer.metrics, layer.spec.metrics)
    dimensions = meanings(layer.dimensions, layer.spec.dimensions)
    return {
        "metrics": _strings(f"One or more.\n{metrics}", enum=list(layer.metrics)),
        "by": _strings(f"What to group by.\n{dimensions}", enum=[*layer.dimensions, *GRAINS]),
    }


def _searched_names() -> Json:
    return {
        "metrics": _strings("One or more, named exactly as the search tool gives them."),
        "by": _strings(f"What to group by: dimensions from the search tool, or {', '.join(GRAINS)}."),
    }


def _strings(description: str, **more: list[str]) -> Json:
    return {"type": "array", "items": {"type": "string", **more}, "description": description.strip()}


def _objects(description: str, properties: Json, required: list[str]) -> Json:
    items = {"type": "object", "properties": properties, "required": required}
    return {"type": "array", "description": description, "items": items}
