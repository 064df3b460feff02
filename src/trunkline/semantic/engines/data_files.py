"""Parquet and CSV files as DuckDB's views."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlglot import exp

log = logging.getLogger(__name__)

_READERS = {".parquet": "read_parquet", ".csv": "read_csv", ".tsv": "read_csv"}


def is_data_file(path: Path) -> bool:
    return _suffix(path) in _READERS


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _text(value: str) -> str:
    return exp.Literal.string(value).sql("duckdb")


@dataclass(frozen=True, slots=True)
class _Table:
    name: str
    pattern: str
    files: list[Path]


class DataFiles:
    """Each file is a table, and so is each folder of files."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._fractional: dict[str, tuple[object, list[str]]] = {}

    def create_views(self, driver: Any, connection: Any) -> None:
        for table in self._tables():
            name = exp.to_identifier(table.name, quoted=True).sql("duckdb")
            try:
                connection.execute(f"CREATE VIEW {name} AS FROM {self._source(connection, table)}")
            except (driver.InvalidInputException, driver.IOException) as error:
                log.warning("%s is left out, since it cannot be read: %r", table.pattern, str(error)[:200])

    def _tables(self) -> Iterator[_Table]:
        for path in sorted(self._path.iterdir()) if self._path.is_dir() else [self._path]:
            name = path.name.partition(".")[0]
            if name and not path.is_dir() and is_data_file(path):
                yield _Table(name, str(path), [path])
            elif name and (files := sorted(filter(is_data_file, path.rglob("*.*")))):
                suffix = "".join(files[0].suffixes[-2:]) if files[0].suffix == ".gz" else files[0].suffix
                yield _Table(name, f"{path}/**/*{suffix}", files)

    def _source(self, connection: Any, table: _Table) -> str:
        reader = _READERS[_suffix(table.files[0])]
        opening = f"{reader}({_text(table.pattern)}, union_by_name = true"
        if reader == "read_parquet":
            return f"{opening})"
        # DuckDB types a column by its first rows, and would round a later 1.5 to a whole number.
        version = [(file, file.stat().st_mtime_ns) for file in table.files]
        if self._fractional.get(table.pattern, [None])[0] != version:
            columns = connection.execute(f"DESCRIBE FROM {opening}, sample_size = -1)").fetchall()
            self._fractional[table.pattern] = (version, [it[0] for it in columns if it[1] == "DOUBLE"])
        types = ", ".join(f"{_text(name)}: 'DOUBLE'" for name in self._fractional[table.pattern][1])
        return f"{opening}, types = {{{types}}})" if types else f"{opening})"
