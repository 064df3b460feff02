"""Drafting a layer from a database's tables and foreign keys, for a person to edit."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from sqlglot import exp

from trunkline.core.errors import ConfigError
from trunkline.semantic.engines.expressions import NUMBERS, ValueKind, common_type
from trunkline.semantic.engines.schemas import ForeignKey, foreign_keys, table_names, unique_keys
from trunkline.semantic.engines.warehouse import Connection, QueryFailed, Warehouse
from trunkline.semantic.layer import GRAINS
from trunkline.semantic.startup.samples import SAMPLE_ROWS, kind_of

log = logging.getLogger(__name__)

_SECONDS = 30
_LONGEST_LABEL = 80
_HEADER = """\
# A draft, made from the database's tables and keys. Check each line, since it was guessed from names.
# Delete what nobody should ask about, and add descriptions, aliases, units, roles and row filters.
"""


def _words(*words: str) -> re.Pattern[str]:
    return re.compile(rf"(^|_)({'|'.join(words)})(_|$)")


_ID = re.compile(r"(^|_)(id|sk|key|uuid|guid)$")
_PRIVATE = _words(
    "passw[a-z]*", "pwd", "hash", "salt", "secret", "token", "ssn", "iban", "e_?mail", "phone", "fax"
)
_UNIX_TIME = re.compile(r"(^|_)(at|on|date|timestamp|ts)$")
_FLAG = re.compile(r"(is|has)_")
_NO_AMOUNT = _words(
    "year", "month", "day", "zip", "code", "no", "number$", "version", "lat(itude)?", "lo?ng?(itude)?"
)
_NO_TOTAL = _words(
    "rate", "ratio", "pct", "percent(age)?", "score", "rating", "age", "unit_price", "discount$"
)
_SIDE_TIME = _words(
    "updated", "modified", "deleted", "birth[a-z]*", "expir[a-z]*", "loaded", "last", "end", "due"
)


@dataclass(slots=True)
class _Table:
    source: str
    kinds: dict[str, ValueKind]
    samples: dict[str, list[Any]]
    key: tuple[str, ...] = ()
    links: set[str] = field(default_factory=set)
    """The columns that joins use."""


def draft_layer(warehouse: Warehouse) -> str:
    """Return the YAML of a layer. Only the first rows of each table are read."""
    try:
        with warehouse.connect(_SECONDS) as connection:
            return _Draft(connection).text()
    except QueryFailed as error:
        raise ConfigError(f"Cannot read the database {warehouse}: {error}.") from None


class _Draft:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._dialect = connection.warehouse.dialect.name
        self._tables: dict[str, _Table] = {}
        for source in table_names(connection):
            try:
                self._tables[_unused(_snake(source.rpartition(".")[2]), self._tables)] = self._read(source)
            except QueryFailed as error:
                log.warning("The table %r is left out, since it cannot be read: %s", source, error)
        if not self._tables:
            raise ConfigError(f"{connection.warehouse} has no table that can be read.")
        self._names = {table.source: name for name, table in self._tables.items()}
        self._unique = {(key.table, frozenset(key.columns)): key for key in unique_keys(connection)}
        for key in self._unique.values():
            if key.is_primary and key.table in self._names:
                self._tables[self._names[key.table]].key = key.columns

    def text(self) -> str:
        counted = list(self._tables)
        joins = list(self._joins())
        metrics: dict[str, Any] = {}
        for name in counted:
            metrics[_unused(name, [*metrics, *GRAINS])] = {"table": name}
        for name, metric in self._named(list(self._amounts(counted)), [*metrics, *GRAINS]):
            metrics[name] = metric
        dimensions = dict(self._named(list(self._labels()), [*metrics, *GRAINS]))
        tables = {name: self._described(name, table) for name, table in self._tables.items()}
        sections = {
            "tables": [_entry(*it) for it in tables.items()],
            "joins": joins,
            "dimensions": [_entry(*it) for it in dimensions.items()],
            "metrics": [_entry(*it) for it in metrics.items()],
        }
        written = (
            f"\n{title}:\n" + "".join(f"  {it}\n" for it in lines)
            for title, lines in sections.items()
            if lines
        )
        return _HEADER + "".join(written)

    def _read(self, source: str) -> _Table:
        name = ".".join(map(self._quoted, source.split(".")))
        limit = SAMPLE_ROWS if self._connection.warehouse.limit_saves_work else 0
        result = self._connection.run(f"SELECT * FROM {name} LIMIT {limit}")
        types = dict(result.columns)
        if self._dialect == "sqlite":
            types = dict(self._connection.rows("SELECT name, type FROM pragma_table_info($1)", [source]))
        table = _Table(source, {}, {})
        for at, (column, _) in enumerate(result.columns):
            values = table.samples[column] = [row[at] for row in result.rows if row[at] is not None]
            kind = common_type(types.get(column, ""))[1]
            is_loose = kind == "text" or (self._dialect == "sqlite" and kind != "boolean")
            is_binary = any(isinstance(value, bytes) for value in values)
            table.kinds[column] = "other" if is_binary else kind_of(values) if is_loose and values else kind
        return table

    def _described(self, name: str, table: _Table) -> dict[str, Any]:
        times = [column for column, kind in table.kinds.items() if kind in ("date", "time")]
        time = next((column for column in times if not _SIDE_TIME.search(_snake(column))), None)
        given = {
            "table": table.source != name and table.source,
            "key": _one_or_list(table.key),
            "time": time and self._sql(time),
        }
        return {key: value for key, value in given.items() if value}

    def _joins(self) -> Iterator[str]:
        declared = [
            key
            for key in foreign_keys(self._connection)
            if {key.table, key.target} <= self._names.keys()
            and (key.target, frozenset(key.target_columns)) in self._unique
        ]
        keys = list(dict.fromkeys(declared)) or list(self._guessed_keys())
        uses = Counter((key.table, key.target) for key in keys)
        for key in keys:
            many = self._names[key.table]
            one = self._names[key.target]
            self._tables[many].links.update(key.columns)
            self._tables[one].links.update(key.target_columns)
            if many == one or uses[key.table, key.target] > 1:
                # A table that plays several parts, such as buyer and seller, is listed once for each.
                part = _unused(_ID.sub("", _snake(key.columns[0])) or one, self._tables)
                self._tables[part] = self._tables[one]
                one = part
            sides = {"many": (many, key.columns), "one": (one, key.target_columns)}
            join = {
                side: _one_or_list([f"{name}.{it}" for it in names]) for side, (name, names) in sides.items()
            }
            yield f"- {_flow(join)}" + ("" if declared else "  # guessed from the names")

    def _guessed_keys(self) -> Iterator[ForeignKey]:
        """Most warehouses declare no keys, but customer_id still leads to the table of customers."""
        for name, target in self._tables.items():
            noun = _singular(re.sub(r"^(stg|dim|fct|fact|raw)_", "", name))
            own = next((it for it in target.kinds if _snake(it) in ("id", f"{noun}_id")), None)
            if own is None or len(set(map(str, target.samples[own]))) < len(target.samples[own]):
                continue
            target.key = target.key or (own,)
            for table in self._tables.values():
                for column, kind in table.kinds.items():
                    is_alike = (kind in NUMBERS) == (target.kinds[own] in NUMBERS)
                    if table is not target and _snake(column) == f"{noun}_id" and is_alike:
                        yield ForeignKey(table.source, (column,), target.source, (own,))

    def _columns(self, name: str) -> Iterator[tuple[str, str, ValueKind]]:
        """List the columns that may mean something to a person, with their names in our spelling."""
        table = self._tables[name]
        for column, kind in table.kinds.items():
            word = _snake(column)
            if not (_ID.search(word) or _PRIVATE.search(word) or (column in table.links and kind in NUMBERS)):
                yield column, word, kind

    def _amounts(self, tables: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
        for name in tables:
            for column, word, kind in self._columns(name):
                is_amount = kind in NUMBERS and not (_FLAG.match(word) or _NO_AMOUNT.search(word))
                if is_amount and not _UNIX_TIME.search(word) and column not in self._tables[name].key:
                    aggregate = "average" if _NO_TOTAL.search(word) else "sum"
                    title = f"average_{word}" if aggregate == "average" else word
                    yield title, {"table": name, "aggregate": aggregate, "sql": self._sql(column)}

    def _labels(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for name, table in self._tables.items():
            for column, word, kind in self._columns(name):
                is_label = kind in ("text", "formatted text", "boolean") or _FLAG.match(word)
                is_code = kind in ("integer", "numeric text") and _NO_AMOUNT.search(word)
                if (is_label or is_code) and all(
                    len(str(it)) <= _LONGEST_LABEL for it in table.samples[column]
                ):
                    title = _singular(name) if word in ("name", "title") else word
                    yield title, {"table": name, "sql": self._sql(column)}

    def _named(
        self, items: Sequence[tuple[str, dict[str, Any]]], taken: list[str]
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Put the table's name before a name that several would have."""
        counts = Counter([*taken, *(name for name, _ in items)])
        for name, item in items:
            table = _singular(item["table"])
            ending = _snake(item["sql"]) if name == table else name  # as in customer_name
            own = _unused(name if counts[name] == 1 else f"{table}_{ending}", taken)
            taken.append(own)
            yield own, item

    def _sql(self, column: str) -> str:
        return column if column.isidentifier() else self._quoted(column)

    def _quoted(self, name: str) -> str:
        return exp.to_identifier(name, quoted=True).sql(self._dialect)


def _snake(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower() or "unnamed"


def _singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<![su])s$", "", re.sub(r"ies$", "y", name))


def _unused(name: str, taken: Any) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return next(it for it in (name, *numbered) if it not in taken)


def _one_or_list(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else list(names)


def _flow(value: Any) -> str:
    return yaml.safe_dump(
        value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
    ).strip()


def _entry(name: str, value: dict[str, Any]) -> str:
    return _flow({name: value})[1:-1]
