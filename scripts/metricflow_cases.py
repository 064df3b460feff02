"""Checks that the semantic layer gives MetricFlow's answers on each engine.

    python scripts/metricflow_cases.py FOLDER [ENGINE ...]

FOLDER holds dbt's `semantic_manifest.json`, its tables as `seeds/*.csv`, and `cases.jsonl`. Each case has a
`name`, the tool's `arguments`, and MetricFlow's `columns`, `rows` and, with `compare`, `earlier` rows.
An ENGINE is sqlite, postgresql, duckdb, parquet, csv, mariadb, chdb, or the URL of a throwaway MySQL or
Trino server. It exits 1 if an answer differs or is refused.
"""

import argparse
import json
import math
import sys
from decimal import Decimal
from pathlib import Path

import duckdb

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.warehouses import DuckDBStore, Stores, TrinoStore
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import ToolError
from trunkline.semantic.answers.analyst import Analyst
from trunkline.semantic.engines import warehouse_at
from trunkline.semantic.layer import Layer
from trunkline.semantic.time.periods import this_moment

ENGINES = ["sqlite", "postgresql", "duckdb", "parquet", "csv", "mariadb"]
TYPES = {"VARCHAR": "text"}
SPINE = "SELECT DATE '2017-01-01' + CAST(range AS INTEGER) AS {} FROM range(3652)"


def tables(folder, manifest):
    queries = {file.stem: f"FROM read_csv('{file}', sample_size = -1)" for file in folder.glob("seeds/*.csv")}
    for spine in manifest["project_configuration"]["time_spines"]:
        queries.setdefault(spine["node_relation"]["alias"], SPINE.format(spine["primary_column"]["name"]))
    for name, query in queries.items():
        result = duckdb.sql(query)
        types = (TYPES.get(str(kind), str(kind).lower()) for kind in result.types)
        columns = ", ".join(f"{column} {kind}" for column, kind in zip(result.columns, types, strict=True))
        yield name, columns, result.fetchall()


def loaded(stores, engine, folder):
    """Load the seeds where the manifest expects them, and return the database's URL."""
    manifest = json.loads((folder / "semantic_manifest.json").read_text())
    place = manifest["semantic_models"][0]["node_relation"]
    schema = place["schema_name"]
    if engine.startswith("trino:"):
        store = TrinoStore(engine, schema)
    else:
        store = stores.new("duckdb" if engine in ("parquet", "csv") else engine)
    if isinstance(store, DuckDBStore):
        store = DuckDBStore(store.path.parent, place["database"])
    has_schemas = store.name in ("duckdb", "postgresql")
    if has_schemas:
        store.sql(f"CREATE SCHEMA {schema}")
    for name, columns, rows in tables(folder, manifest):
        table = f"{schema}.{name}" if has_schemas else name
        store.sql(f"DROP TABLE IF EXISTS {table}")
        store.table(table, columns, rows)
    return store.exported(engine) if engine in ("parquet", "csv") else store.url


def group(cell, name):
    """Write a group as MetricFlow does, where a month is its first day."""
    if name == "quarter":
        return f"{cell[:4]}-{int(cell[-1]) * 3 - 2:02}-01"
    if name in ("month", "year"):
        return f"{cell}-01-01"[:10]
    if isinstance(cell, int | float | Decimal):
        return float(f"{cell:.12g}")
    return cell and str(cell).removesuffix(" 00:00:00")


def differences(ours, theirs, is_ranked):
    """Both map groups to figures. A group that one lacks counts as empty, and no figure as zero."""
    if is_ranked:  # groups that tie may come in any order
        ours, theirs = ({at: row[:1] for at, row in enumerate(it.values())} for it in (ours, theirs))
    for key in ours.keys() | theirs.keys():
        blank = [0] * len(ours.get(key) or theirs[key])
        # Where MetricFlow divides by zero, we give no figure.
        finite = (it if math.isfinite(it or 0) else None for it in theirs.get(key, blank))
        pairs = zip(ours.get(key, blank), finite, strict=True)
        if not all(math.isclose(a or 0, b or 0, rel_tol=1e-9, abs_tol=1e-9) for a, b in pairs):
            yield f"{key}: {ours.get(key)}, where MetricFlow has {theirs.get(key)}"


def problems(analyst, case):
    arguments = case["arguments"]
    by = arguments.get("by", [])
    width = len(case["columns"])
    try:
        result = analyst.answer(arguments, LOCAL_USER, this_moment()).result
    except ToolError as error:
        return [f"refused: {error}"]
    columns = result.statement.columns
    if columns[:width] != case["columns"]:
        return [f"its columns are {columns}"]

    def ours(names):
        return {tuple(map(group, row, by)): [row[columns.index(it)] for it in names] for row in result.rows}

    def theirs(rows):
        return {tuple(group(it, "") for it in row[: len(by)]): row[len(by) :] for row in rows}

    found = list(differences(ours(arguments["metrics"]), theirs(case["rows"]), "top" in arguments))
    if "earlier" in case:
        earlier = ours([f"{name}_previous" for name in arguments["metrics"]])
        found += differences(earlier, theirs(case["earlier"]), False)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("engines", nargs="*", default=ENGINES)
    parser.add_argument("--cases", type=Path, help="in place of FOLDER/cases.jsonl")
    given = parser.parse_args()
    cases = list(map(json.loads, (given.cases or given.folder / "cases.jsonl").read_text().splitlines()))
    failed = False
    with Stores() as stores:
        for engine in given.engines:
            warehouse = warehouse_at(loaded(stores, engine, given.folder))
            analyst = Analyst(
                Layer(given.folder / "semantic_manifest.json", warehouse.dialect.name), warehouse
            )
            wrong = {case["name"]: found for case in cases if (found := problems(analyst, case))}
            for name, found in wrong.items():
                print(f"  {name}: {found[0]}")
            print(f"{engine.partition(':')[0]}: {len(cases) - len(wrong)} of {len(cases)} agree", flush=True)
            failed |= bool(wrong)
    sys.exit(failed)


if __name__ == "__main__":
    main()
