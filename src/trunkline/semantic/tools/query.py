"""The query tool of a semantic layer. A model chooses what to count, and never writes SQL."""

import gzip
from dataclasses import replace
from functools import partial

from trunkline.core.blocking import run_blocking
from trunkline.core.cards import Skill
from trunkline.core.errors import ToolError
from trunkline.core.events import Event, Json, Notice
from trunkline.core.provenance import as_csv
from trunkline.core.tools import Context, Lookup, Option, Resolved, Tool, ToolResult
from trunkline.models.local.questions import CONTEXT
from trunkline.semantic.access import check_role
from trunkline.semantic.answers.analyst import Analyst, QueryAnswer
from trunkline.semantic.answers.arguments import calendar_of, nearest
from trunkline.semantic.answers.wording import as_text, some_of
from trunkline.semantic.layer import Layer, spoken
from trunkline.semantic.time.periods import find_period, this_moment
from trunkline.semantic.tools.schema import query_schema
from trunkline.semantic.tools.vocabulary import ParsedQuestion, as_alternatives
from trunkline.specialist.provenance import cite

_LOOKED_UP = ("metrics", "by", "filters", "period", "compare", "top", "lowest_first")
_PLAIN_FILE_BYTES = 4 * 2**20


class QueryTool(Tool):
    """The tool that answers a query. Its context's `state` is an `Analyst`."""

    def __init__(self, layer: Layer, description: str) -> None:
        self._layer = layer
        spec = layer.spec
        metrics = ((spoken(name), spec.metrics[name]) for name in layer.metrics)
        skills = [Skill(name, metric.description or name, tuple(metric.aliases)) for name, metric in metrics]
        super().__init__(
            name="query",
            description="Work out metrics from the database, optionally grouped, filtered or for a period.",
            parameters=query_schema(layer),
            skills=[Skill(spec.name, description, tuple(spec.examples)), *skills],
            lookups={name: Lookup(partial(self._options, name)) for name in _LOOKED_UP},
            checks_wording=True,
        )

    async def run(self, arguments: Json, context: Context) -> ToolResult:
        # Not by `Tool.roles`, which would hide the tool and leave the asker with no reason.
        check_role(self._layer, context.asker)
        if isinstance(arguments, Resolved):
            await run_blocking(context.state, self._check_all_was_read, arguments, context)
            arguments = {**arguments, "filters": as_alternatives(arguments.get("filters") or [])}
        events: list[Event] = []
        collecting = replace(context, emit=events.append)  # events may be sent from the loop's thread only
        answer = await run_blocking(context.state, self._answer, arguments, collecting)
        for event in events:
            context.emit(event)
        shown = f"{answer.figures}\n\n{answer.basis}"
        return ToolResult(shown, shown, notices=[Notice("definition", answer.basis)])

    def _answer(self, arguments: Json, context: Context) -> QueryAnswer:
        analyst: Analyst = context.state
        answer = analyst.answer(arguments, context.asker, this_moment())
        result = answer.result
        statement = result.statement
        cite(
            context,
            statement.sql,
            parameters=statement.parameters,
            dialect=analyst.warehouse.name,
            columns=statement.columns,
            rows=result.rows,
            units=statement.units,
            definitions=self._definitions(answer),
            freshness=result.freshness,
            sampled=any(self._layer.spec.tables[table].sampled for table in statement.tables),
            truncated=result.truncated,
            caveats=answer.caveats,
            flags=["row-filtered"] if statement.restrictions else [],
        )
        if len(result.rows) > answer.shown:
            _attach_rows(answer, context)
        return answer

    def _definitions(self, answer: QueryAnswer) -> dict[str, str | tuple[str, str]]:
        names = (*answer.query.metrics, *self._layer.parts_of(answer.query.metrics))
        described = {spoken(name): self._layer.spec.metrics[name].description for name in names}
        terms = answer.result.statement.definitions
        defined = {term: (means, scope) if scope else means for term, (means, scope) in terms.items()}
        return defined | {name: text for name, text in described.items() if text and name not in terms}

    def _parse(self, context: Context, words: str) -> ParsedQuestion:
        period = find_period(words, this_moment(), calendar_of(self._layer))
        return ParsedQuestion(words, self._layer, context.state.values(context.asker), period)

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
        layer = self._layer
        words = " ".join(unread[:8])
        problem = f"I did not understand “{as_text(words)}”, so I counted nothing. " if unread else ""
        if not arguments.get("metrics"):
            offered = f"I have: {some_of(layer.metrics)}"
            if unread:
                offered = f"The nearest are: {nearest(words, layer.metrics)}"
            raise ToolError(f"{problem}Which figure do you mean? {spoken(offered)}.")
        groups = ", ".join(filter(None, [spoken(some_of(layer.dimensions)), "day, week or month"]))
        raise ToolError(
            f"{problem}Can you put it another way? I can group by {groups}. I can also filter by a value in "
            "the rows that you may see, and take a period such as “last 7 days” or “in November”."
        )


def _attach_rows(answer: QueryAnswer, context: Context) -> None:
    """Not every client shows sources, and they have room for only so many rows."""
    result = answer.result
    content = as_csv({"result": {"columns": result.statement.columns, "rows": result.rows}}).encode()
    if len(content) > _PLAIN_FILE_BYTES:
        context.attach("result.csv.gz", gzip.compress(content, 6), "application/gzip")
    else:
        context.attach("result.csv", content, "text/csv")
