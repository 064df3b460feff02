"""Saying where a tool's figures came from."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import orjson

from trunkline.core.events import Json, Source
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.provenance import MAX_BYTES, read_envelope
from trunkline.core.tools import Context

log = logging.getLogger(__name__)

Moment = datetime | date | str | float
SourceAge = tuple[Moment | None, timedelta | float | None]

_RESULT_BYTES = MAX_BYTES // 2
_SQLGLOT_NAMES = {"postgresql": "postgres", "mssql": "tsql", "mariadb": "mysql"}


def cite(
    context: Context,
    sql: str = "",
    *,
    parameters: Sequence[Any] | Mapping[str, Any] = (),
    dialect: str | None = None,
    columns: Sequence[str] = (),
    rows: Iterable[Any] | None = None,
    units: Mapping[str, str] | None = None,
    definitions: Mapping[str, str | tuple[str, str]] | None = None,
    freshness: Mapping[str, SourceAge] | None = None,
    confidence: float | None = None,
    sampled: bool = False,
    truncated: bool = False,
    caveats: Sequence[str] = (),
    flags: Sequence[str] = (),
) -> None:
    """Send the provenance of a tool's figures beside its answer.

    Args:
        context: The tool's own.
        sql: The query that ran. The tables that it reads become the lineage.
        parameters: The values that were bound to it.
        dialect: Such as "sqlite" or "postgresql".
        columns: The result's column names. Rows that have keys need none.
        rows: The result, for the user to see and download.
        units: For a column, a currency sign, "%" for a fraction, or a word. Charts show it.
        definitions: Each term's meaning, or its meaning and whose meaning that is.
        freshness: For a source, when it was refreshed and how old it may get (seconds or a timedelta).
        confidence: From 0 to 1.
        sampled: The figures come from a sample.
        truncated: The query had more rows than these.
        caveats: Anything else that a reader should know.
        flags: Such as "row-filtered".
    """
    certainty = {"score": confidence, "sampled": sampled, "caveats": list(caveats)}
    envelope = {
        "query": {"text": sql, "dialect": dialect, "parameters": parameters or None} if sql else None,
        "semantics": [_meaning(term, given) for term, given in (definitions or {}).items()],
        "lineage": _lineage(_tables_in(sql, dialect), freshness or {}),
        "confidence": certainty,
        "governance": {"flags": list(flags)},
        "result": None if rows is None else _result(columns, rows, units or {}, truncated),
    }
    context.emit(Source(DATA_CONTEXT, read_envelope(_plain(envelope))))


def _meaning(term: str, given: str | tuple[str, str]) -> Json:
    definition, scope = (given, None) if isinstance(given, str) else given
    return {"term": term, "definition": definition, "scope": scope}


def _tables_in(sql: str, dialect: str | None) -> list[str]:
    if not sql:
        return []
    import sqlglot
    from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
    from sqlglot.optimizer.scope import traverse_scope

    name = _SQLGLOT_NAMES.get(dialect or "", dialect)
    known = name if sqlglot.Dialect.get(name or "") else None
    try:
        statements = [normalize_identifiers(tree, known) for tree in sqlglot.parse(sql, known) if tree]
        # A name that is a CTE where it is used resolves to a scope, not to a table.
        scopes = [scope for tree in statements for scope in traverse_scope(tree)]
    except Exception as error:  # whatever the parser makes of it, the query did run
        log.warning("No lineage could be read from a cited query (%s)", type(error).__name__)
        return []
    sources = (source for scope in scopes for source in scope.sources.values())
    tables = (source for source in sources if isinstance(source, sqlglot.exp.Table) and source.name)
    return sorted({".".join(part.name for part in table.parts) for table in tables})


def _lineage(tables: list[str], freshness: Mapping[str, SourceAge]) -> list[Json]:
    """List the sources that `freshness` names, then the tables that it does not name in any form."""
    named = {name.casefold() for name in freshness}
    others = (name for name in tables if named.isdisjoint({name.casefold(), name.casefold().split(".")[-1]}))
    dated = [
        {
            "source": name,
            "as_of": _timestamp(as_of),
            "max_age_seconds": max_age.total_seconds() if isinstance(max_age, timedelta) else max_age,
        }
        for name, (as_of, max_age) in freshness.items()
    ]
    return [*dated, *({"source": name} for name in others)]


def _timestamp(moment: Moment | None) -> str | None:
    """Write a time as RFC 3339, taking one with no zone as UTC. Return None for what is no time."""
    try:
        if isinstance(moment, int | float | Decimal):
            parsed = datetime.fromtimestamp(float(moment), UTC)
        else:
            parsed = datetime.fromisoformat(str(moment))
    except (ValueError, OverflowError, OSError):
        return None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).isoformat(timespec="seconds")


def _result(columns: Sequence[str], rows: Iterable[Any], units: Mapping[str, str], truncated: bool) -> Json:
    """Keep as many rows as fit, since an envelope that is too large would be dropped with its caveats."""
    kept = []
    room = _RESULT_BYTES
    for row in rows:
        if not columns:
            columns = list(row.keys() if hasattr(row, "keys") else getattr(row, "_fields", ()))
        cells = _plain([row.get(name) for name in columns] if isinstance(row, Mapping) else list(row))
        room -= len(orjson.dumps(cells)) + 1
        if room < 0:
            truncated = True
            break
        kept.append(cells)
    listed = [units.get(name, "") for name in columns] if any(units.values()) else None
    return {"columns": list(map(str, columns)), "units": listed, "rows": kept, "truncated": truncated}


def _plain(value: Any) -> Any:
    """Convert to JSON that survives protobuf, which would round a whole number beyond 2**53."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, int | Decimal) and not isinstance(value, bool):
        return float(value) if abs(float(value)) < 2**53 else str(value)
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | float | bool | None) else str(value)
