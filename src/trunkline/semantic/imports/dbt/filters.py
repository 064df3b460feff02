"""A filter's Jinja, such as {{ Dimension('order__status') }}, as SQL on our dimensions. Nothing is run."""

import ast
import re
from typing import Any

from trunkline.semantic.imports.dbt.manifest import Model
from trunkline.semantic.imports.dbt.models import UNITS, Models
from trunkline.semantic.imports.result import Unsupported, quoted

_PARAMETERS = {
    "Dimension": ("name", "entity_path"),
    "TimeDimension": ("time_dimension_name", "time_granularity_name", "entity_path"),
    "Entity": ("entity_name", "entity_path"),
}


def read_filter(template: str, models: Models, own: Model | None) -> str:
    """`own` is the model whose rows are filtered, if there is just one."""

    def replaced(found: re.Match[str]) -> str:
        return quoted(_dimension(found[1].strip(), models, own), models.dialect)

    if "{%" in template:
        raise Unsupported("its filter holds a Jinja statement")
    return re.sub(r"\{\{-?([^{]*?)-?\}\}", replaced, template).strip()


def _dimension(call: str, models: Models, own: Model | None) -> str:
    try:
        name, arguments = _arguments(ast.parse(call, mode="eval").body)
        parts = "__".join([*arguments.get("entity_path", ()), name]).lower().split("__")
        grain = (arguments.get("time_granularity_name") or "").lower()
    except (SyntaxError, ValueError, KeyError, TypeError, AttributeError, RecursionError, MemoryError):
        raise Unsupported(f"its filter uses {' '.join(call.split())}, which is no plain dimension") from None
    if len(parts) > 1 and parts[-1] in UNITS:
        grain = parts.pop()
    if parts != ["metric_time"]:
        return models.reference(parts[:-1], parts[-1], grain, own)
    if grain and grain not in UNITS:
        raise Unsupported(f"its filter uses the time by the {grain}")
    return grain or "day"


def _arguments(call: ast.expr) -> tuple[str, dict[str, Any]]:
    match call:
        case ast.Call(func=ast.Attribute(value=inner, attr="grain"), args=[grain]):
            name, arguments = _arguments(inner)
            return name, arguments | {"time_granularity_name": ast.literal_eval(grain)}
        case ast.Call(func=ast.Name(id=function), args=args, keywords=keywords):
            names = _PARAMETERS[function]
            arguments = dict(zip(names[: len(args)], map(ast.literal_eval, args), strict=True))
            arguments |= {str(each.arg): ast.literal_eval(each.value) for each in keywords}
            if arguments.keys() <= set(names):
                return arguments[names[0]], arguments
    raise ValueError("not a dimension")
