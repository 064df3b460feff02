"""Asks MetricFlow and the semantic layer the same random questions, on DuckDB.

    pip install metricflow==0.213.0
    python scripts/metricflow_compare.py semantic_manifest.json warehouse.duckdb --queries 500

It prints each answer that differs, the refusals, the CPU that each side took to compile, and the time that
each side's SQL took. It exits 1 if an answer differs.
"""

import argparse
import logging
import math
import random
import statistics
import sys
import time
from collections import Counter
from dataclasses import replace
from datetime import date, datetime, timedelta
from pathlib import Path

import duckdb
from metricflow.engine.metricflow_engine import MetricFlowEngine, MetricFlowQueryRequest
from metricflow.protocols.sql_client import SqlEngine
from metricflow.sql.render.duckdb_renderer import DuckDbSqlPlanRenderer
from metricflow_semantics.model.dbt_manifest_parser import parse_manifest_from_dbt_generated_manifest
from metricflow_semantics.model.semantic_manifest_lookup import SemanticManifestLookup

from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import ToolError
from trunkline.semantic.answers.analyst import Analyst
from trunkline.semantic.compiler import Compiler
from trunkline.semantic.engines import warehouse_at
from trunkline.semantic.layer import Layer
from trunkline.semantic.query import Interval
from trunkline.semantic.time.calendar import Calendar
from trunkline.semantic.time.periods import this_moment

GRAINS = ["day", "week", "month", "quarter", "year"]
DAY = timedelta(days=1)


class Client:
    sql_engine_type = SqlEngine.DUCKDB
    sql_plan_renderer = DuckDbSqlPlanRenderer()


class Questions:
    def __init__(self, engine, analyst, seed, days):
        self._engine = engine
        self._layer = analyst.layer
        self._values = analyst.values(LOCAL_USER)
        self._pick = random.Random(seed)
        self._days = days

    def one(self):
        pick = self._pick
        metrics = pick.sample(
            sorted(self._layer.metrics), min(pick.choice([1, 1, 2, 3]), len(self._layer.metrics))
        )
        theirs = {
            it.dunder_name.removesuffix("__day") for it in self._engine.simple_dimensions_for_metrics(metrics)
        }
        dimensions = sorted(theirs & self._layer.dimensions.keys())
        grain = pick.choice([None, None, *GRAINS, "day", "month"])
        by = pick.sample(dimensions, min(pick.choice([0, 0, 1, 1, 2]), len(dimensions)))
        question = {"metrics": metrics, "by": [*filter(None, [grain]), *by]}
        listed = [name for name in dimensions if self._values[name]]
        question["filters"] = list(
            map(self._filter, pick.sample(listed, min(pick.choice([0, 0, 1, 2]), len(listed))))
        )
        if pick.random() < 0.7:
            question["period"] = self._period(grain or pick.choice(GRAINS))
        return question

    def _filter(self, name):
        known = sorted(self._values[name])
        is_ordered = not isinstance(known[0], str | bool)
        operator = self._pick.choice(["is", "is not", *([">", ">=", "<", "<="] * is_ordered)])
        values = self._pick.sample(
            known, min(len(known), self._pick.randint(1, 2) if "is" in operator else 1)
        )
        return {"dimension": name, "operator": operator, "values": list(map(str, values))}

    def _period(self, grain):
        first, last = self._days
        start = Calendar().first_day(grain, first + self._pick.randrange((last - first).days + 1) * DAY)
        length = Interval.read(f"{self._pick.randint(1, 3 if grain == 'year' else 9)} {grain}")
        return f"{start} to {replace(length, count=-length.count).before(start) - DAY}"


def request(question, layer):
    def condition(given):
        *path, entity, name = given["dimension"].split("__")
        column = f"{{{{ Dimension('{entity}__{name}', entity_path={path}) }}}}"
        values = ", ".join("'{}'".format(value.replace("'", "''")) for value in given["values"])
        written = {
            "is": f"{column} IN ({values})",
            "is not": f"({column} NOT IN ({values}) OR {column} IS NULL)",
        }
        return written.get(given["operator"], f"{column} {given['operator']} {values}")

    def group(name):
        if name in GRAINS:
            return f"metric_time__{name}"
        return "__".join(filter(None, [name, layer.dimensions[name].grain]))

    period = question.get("period")
    start, end = map(datetime.fromisoformat, period.split(" to ")) if period else (None, None)
    return list(map(group, question["by"])), MetricFlowQueryRequest.create(
        metric_names=question["metrics"],
        group_by_names=list(map(group, question["by"])),
        where_constraints=list(map(condition, question["filters"])),
        time_constraint_start=start,
        time_constraint_end=end,
    )


def label(name, cell):
    if isinstance(cell, date):
        return Calendar().label(name if name in GRAINS else "day", date(cell.year, cell.month, cell.day))
    return f"{cell:.12g}" if isinstance(cell, float) else str(cell)


def figures(rows, by):
    """Map groups to figures. No figure is as good as zero, and so is a division by zero."""

    def number(cell):
        return float(cell) if cell is not None and math.isfinite(cell) else 0

    return {tuple(map(label, by, row)): list(map(number, row[len(by) :])) for row in rows}


def differences(ours, theirs, tolerances):
    for group in ours.keys() | theirs.keys():
        pairs = zip(
            *(each.get(group, [0] * len(tolerances)) for each in (ours, theirs)), tolerances, strict=True
        )
        if not all(math.isclose(a, b, rel_tol=tolerance, abs_tol=1e-9) for a, b, tolerance in pairs):
            yield f"{group}: {ours.get(group)}, where MetricFlow has {theirs.get(group)}"


def timed(clock, function, *arguments):
    started = clock()
    result = function(*arguments)
    return clock() - started, result


class Comparison:
    def __init__(self, manifest, database, approximate):
        lookup = SemanticManifestLookup(parse_manifest_from_dbt_generated_manifest(manifest.read_text()))
        self.engine = MetricFlowEngine(lookup, Client())
        self.analyst = Analyst(Layer(manifest, "duckdb"), warehouse_at(f"duckdb:///{database}"))
        self._database = database
        self._approximate = approximate
        self.compiling = []
        self.running = []

    def ask(self, question):
        groups, asked = request(question, self.analyst.layer)
        try:
            their_cpu, explained = timed(time.thread_time, self.engine.explain, asked)
            their_time, (columns, rows) = self._run(explained.sql_statement.sql, [])
        except Exception:  # MetricFlow's errors have no common class
            return "MetricFlow has no answer"
        try:
            answer = self.analyst.answer(question, LOCAL_USER, this_moment())
        except ToolError as error:
            return f"refused: {error}"
        statement = answer.result.statement
        self.compiling.append((timed(time.thread_time, self._compile, answer.query)[0], their_cpu))
        self.running.append((self._run(statement.sql, statement.parameters)[0], their_time, question))
        places = [columns.index(name) for name in (*groups, *question["metrics"])]
        theirs = figures([[row[at] for at in places] for row in rows], question["by"])
        tolerances = [1 if name in self._approximate else 1e-7 for name in question["metrics"]]
        if answer.result.truncated:
            return "cut at the limit of rows"
        if found := sorted(differences(figures(answer.result.rows, question["by"]), theirs, tolerances)):
            print(f"{question}\n  {len(found)} groups differ, such as {found[0]}", flush=True)
            return "differ"
        return "agree"

    def _compile(self, query):
        now = this_moment()
        compiler = Compiler(self.analyst._catalog, LOCAL_USER, now)
        days = (date(2020, 1, 1), now.date()) if compiler.needs_days(query) else None
        return compiler.answer(query, 200, False, days)

    def _run(self, sql, parameters):
        with duckdb.connect(self._database, read_only=True) as connection:
            seconds, rows = timed(time.perf_counter, lambda: connection.execute(sql, parameters).fetchall())
            return seconds, ([column[0] for column in connection.description], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("database", type=Path)
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--days",
        nargs=2,
        type=date.fromisoformat,
        default=[date(2018, 8, 1), date(2020, 9, 30)],
        help="the first and the last day on which a period may start",
    )
    parser.add_argument("--approximate", nargs="*", default=[], help="metrics that MetricFlow only estimates")
    parser.add_argument("--skip", nargs="*", default=[], help="metrics not to ask for")
    given = parser.parse_args()
    logging.getLogger("metricflow").setLevel(logging.CRITICAL)
    comparison = Comparison(given.manifest, given.database, given.approximate)
    questions = Questions(comparison.engine, comparison.analyst, given.seed, given.days)
    outcomes = Counter()
    while outcomes.total() < given.queries:
        question = questions.one()
        if set(given.skip).isdisjoint(question["metrics"]):
            outcomes[comparison.ask(question)] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count:5} {outcome}")
    ours, theirs = (statistics.mean(each) * 1000 for each in zip(*comparison.compiling, strict=True))
    print(f"CPU to compile a query: {ours:.2f} ms, and MetricFlow {theirs:.2f} ms")
    ours, theirs = (sum(each[at] for each in comparison.running) for at in (0, 1))
    print(f"Time to run all the SQL: {ours:.2f} s, and MetricFlow's {theirs:.2f} s")
    ours, theirs, question = max(comparison.running, key=lambda each: each[0] - each[1])
    print(f"Furthest behind: {ours:.3f} s against {theirs:.3f} s, for {question}")
    sys.exit(bool(outcomes["differ"]))


if __name__ == "__main__":
    main()
