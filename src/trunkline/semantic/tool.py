"""The one tool of a semantic layer. A model chooses what to count, and never writes SQL."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator
from rapidfuzz import fuzz, process

from trunkline.config.settings import explain
from trunkline.core.blocking import run_blocking
from trunkline.core.cards import Skill
from trunkline.core.errors import ToolError
from trunkline.core.events import Event, Json, Notice
from trunkline.core.tools import Context, Lookup, Option, Resolved, Tool, ToolResult
from trunkline.models.local.model import CONTEXT
from trunkline.semantic.access import check_role
from trunkline.semantic.analyst import Analyst
from trunkline.semantic.layer import GRAINS, Layer, spoken
from trunkline.semantic.periods import FORMS, find_period, this_moment
from trunkline.semantic.query import NONE, Condition, Operator, Query
from trunkline.semantic.shapes import Dimension, Metric
from trunkline.semantic.vocabulary import ParsedQuestion, as_alternatives
from trunkline.semantic.wording import as_text

_NEAREST = 3


class _Filter(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    dimension: str
    operator: Operator = "is"
    values: list[str] = Field(min_length=1, max_length=100)

    @field_validator("values", mode="before")
    @classmethod
    def _spelt(cls, given: Any) -> Any:
        values = given if isinstance(given, list) else [given]
        spelt = (NONE if value is None else value for value in values)
        return [str(value).lower() if isinstance(value, bool) else value for value in spelt]


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    metrics: list[str] = Field(default_factory=list, max_length=12)
    by: list[str] = Field(default_factory=list, max_length=6)
    filters: list[_Filter] = Field(default_factory=list, max_length=20)
    period: str = Field("", max_length=100)
    top: int | None = Field(None, ge=1)
    lowest_first: bool = False


def _schema(layer: Layer) -> Json:
    def described(named: dict[str, Metric] | dict[str, Dimension]) -> str:
        return "\n".join(
            name
            + (f" (also called {', '.join(it.aliases)})" if it.aliases else "")
            + (f": {it.description}" if it.description else "")
            for name, it in named.items()
            if it.aliases or it.description
        )

    def listed(names: Sequence[str], description: str) -> Json:
        items = {"type": "string", "enum": names}
        return {"type": "array", "items": items, "description": description.strip()}

    spec = layer.spec
    any_value = f"Any of these. {NONE} is no value."
    one_filter = {
        "dimension": {"type": "string", "description": "One of the names under `by`."},
        "operator": {"type": "string", "enum": ["is", "is not", ">", ">=", "<", "<="]},
        "values": {"type": "array", "items": {"type": "string"}, "description": any_value},
    }
    properties = {
        "metrics": listed(list(spec.metrics), f"One or more.\n{described(spec.metrics)}"),
        "by": listed([*spec.dimensions, *GRAINS], f"What to group by.\n{described(spec.dimensions)}"),
        "filters": {
            "type": "array",
            "description": "All must hold.",
            "items": {"type": "object", "properties": one_filter, "required": ["dimension", "values"]},
        },
        "period": {"type": "string", "description": f"Such as {FORMS}. Leave it out for all time."},
        "top": {"type": "integer", "description": "Keep only this many groups, ranked by the first metric."},
        "lowest_first": {"type": "boolean"},
    }
    return {"type": "object", "properties": properties}


class QueryTool(Tool):
    """The tool that answers a query. Its context's `state` is an `Analyst`."""

    def __init__(self, layer: Layer, description: str) -> None:
        self._layer = layer
        spec = layer.spec
        schema = _schema(layer)
        skills = [
            Skill(spoken(name), metric.description or spoken(name), tuple(metric.aliases))
            for name, metric in spec.metrics.items()
        ]
        super().__init__(
            name="query",
            description="Work out metrics from the database, optionally grouped, filtered or for a period.",
            parameters=schema,
            skills=[Skill(spec.name, description, tuple(spec.examples)), *skills],
            lookups={name: Lookup(partial(self._options, name)) for name in schema["properties"]},
            checks_wording=True,
        )

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        # Not by `Tool.roles`, which would hide the tool and leave the asker with no reason.
        check_role(self._layer, context.asker)
        analyst: Analyst = context.state
        if isinstance(arguments, Resolved):
            await run_blocking(analyst, self._check_all_was_read, arguments, context)
            arguments = {**arguments, "filters": as_alternatives(arguments.get("filters") or [])}
        cited: list[Event] = []
        collecting = replace(context, emit=cited.append)  # events may be sent from the loop's thread only
        report = await run_blocking(analyst, analyst.answer, self._query(arguments), collecting)
        for event in cited:
            context.emit(event)
        shown = f"{report.figures}\n\n{report.basis}"
        return ToolResult(shown, shown, notices=[Notice("definition", report.basis)])

    def _parse(self, context: Context, words: str) -> ParsedQuestion:
        values = {name: context.state.values_of(name, context.asker) for name in self._layer.spec.dimensions}
        return ParsedQuestion(words, self._layer, values, this_moment())

    def _options(self, parameter: str, context: Context, words: str) -> list[Option]:
        try:
            phrases = self._parse(context, words).phrases
        except ToolError:
            return []  # the database is failing, which running the tool will say
        return [Option(phrase.value, phrase.words) for phrase in phrases if phrase.parameter == parameter]

    def _check_all_was_read(self, arguments: Json, context: Context) -> None:
        """`context.unread` would miss a word that an example holds, and here any word may be a filter."""
        question = self._parse(context, context.request.text.partition(CONTEXT)[0])
        unread = question.unread
        for phrase in question.phrases:
            given = arguments.get(phrase.parameter)
            if phrase.value not in (given if isinstance(given, list) else [given]):
                unread.append(phrase.words)
        if not unread and arguments.get("metrics"):
            return
        spec = self._layer.spec
        words = " ".join(unread[:8])
        problem = f"I did not understand “{as_text(words)}”, so I counted nothing. " if unread else ""
        if not arguments.get("metrics"):
            offered = f"I have: {', '.join(spec.metrics)}"
            if unread:
                offered = f"The nearest are: {_nearest(words, spec.metrics)}"
            raise ToolError(f"{problem}Which figure do you mean? {spoken(offered)}.")
        groups = ", ".join(map(spoken, [*spec.dimensions, "day", "week or month"]))
        raise ToolError(
            f"{problem}Can you put it another way? I can group by {groups}. I can also filter by a value in "
            "the rows that you may see, and take a period such as “last 7 days” or “in November”."
        )

    def _query(self, given: Json) -> Query:
        spec = self._layer.spec
        try:
            # Models send null or "" for what they mean to leave out.
            arguments = _Arguments.model_validate({key: value for key, value in given.items() if value})
        except ValidationError as error:
            raise ToolError(f"query cannot take that. {explain(error)}") from None
        if not arguments.metrics:
            raise ToolError(f"Name at least one of the metrics: {', '.join(spec.metrics)}.")
        words = " ".join(arguments.period.replace("_", " ").split())
        period = find_period(words, this_moment())
        if words and (period is None or period.words != words):
            raise ToolError(f"I cannot read the period “{as_text(words)}”. Write it like {FORMS}.")
        metrics = [_known(name, spec.metrics, "metric") for name in arguments.metrics]
        by = [_known(name, [*spec.dimensions, *GRAINS], "dimension") for name in arguments.by]
        return Query(
            metrics=list(dict.fromkeys(metrics)),
            by=list(dict.fromkeys(by)),
            conditions=list(map(self._condition, arguments.filters)),
            start=period.start if period else None,
            end=period.end if period else None,
            top=arguments.top,
            lowest_first=arguments.lowest_first,
        )

    def _condition(self, given: _Filter) -> Condition:
        name = _known(given.dimension, self._layer.spec.dimensions, "dimension")
        if len(given.values) > 1 and given.operator not in ("is", "is not"):
            raise ToolError(f"Compare {name} {given.operator} one value only.")
        return Condition(name, given.operator, given.values)


def _nearest(words: str, known: Collection[str]) -> str:
    found = process.extract(words[:100], list(known), scorer=fuzz.WRatio, processor=_folded, limit=_NEAREST)
    return ", ".join(name for name, _, _ in found)


def _folded(name: str) -> str:
    return spoken(name).casefold()


def _known(name: str, known: Collection[str], kind: str) -> str:
    if name in known:
        return name
    if found := next((other for other in known if _folded(other) == _folded(name)), None):
        return found
    nearest = _nearest(name, known) or "none"
    raise ToolError(f"There is no {kind} “{as_text(name)}”. The nearest are: {nearest}.")
