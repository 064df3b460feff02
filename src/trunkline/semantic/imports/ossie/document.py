"""A document's datasets as tables, its relationships as joins, and its fields as dimensions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from sqlglot import exp

from trunkline.config.yaml_files import YamlFile
from trunkline.core.events import Json
from trunkline.semantic.imports.ossie.metrics import Datasets, split_metric
from trunkline.semantic.imports.result import Foreign, Imported, Unsupported, folded, parse
from trunkline.semantic.shapes import GRAINS

_TIME_TYPES = ("Date", "DateTime", "DateTimeTz")
_TIME_NAME = re.compile(r"(^|_)(at|date|timestamp)$", re.I)
_CALENDAR_NAME = re.compile(r"(^|_)(dates?|calendar|days?|time)(_|$)", re.I)


class _Context(Foreign):
    synonyms: list[str] = Field(default_factory=list)
    examples: list[str] = Field(default_factory=list)


class _Named(Foreign):
    name: str
    description: str = ""
    ai_context: Annotated[_Context, BeforeValidator(lambda it: it if isinstance(it, dict) else {})] = (
        _Context()
    )


class _Spelling(Foreign):
    dialect: str = "ANSI_SQL"
    expression: str


class _Expression(Foreign):
    dialects: list[_Spelling]


class _Field(_Named):
    expression: _Expression
    datatype: str = ""
    dimension: dict[str, Any] = Field(default_factory=dict)


class _Dataset(_Named):
    source: str
    primary_key: list[str] = Field(default_factory=list)
    fields: list[_Field] = Field(default_factory=list)


class _Relationship(_Named):
    start: str = Field(alias="from")
    to: str
    from_columns: list[str]
    to_columns: list[str]


class _Model(_Named):
    datasets: list[_Dataset]
    relationships: list[_Relationship] = Field(default_factory=list)
    metrics: list[_Field] = Field(default_factory=list)


class _Document(Foreign):
    semantic_model: Annotated[
        list[_Model], BeforeValidator(lambda it: it if isinstance(it, list) else [it])
    ] = Field(min_length=1)


def read_document(file: YamlFile, dialect: str) -> Imported:
    model, *others = file.parse(_Document).semantic_model
    imported = _Reader(model, dialect).read()
    for other in others:
        imported.left_out[f"model {other.name}"] = "only a document's first semantic model is read."
    return imported


class _Reader:
    def __init__(self, model: _Model, dialect: str) -> None:
        self._model = model
        self._dialect = dialect
        self._imported = Imported()
        self._layer = self._imported.data
        self._datasets = Datasets(dialect, {dataset.name: {} for dataset in model.datasets})
        fields = (field for dataset in model.datasets for field in dataset.fields)
        self._uses = Counter(each.name for each in (*fields, *model.metrics))

    def read(self) -> Imported:
        model = self._model
        self._layer |= {"description": model.description.strip(), "examples": model.ai_context.examples}
        for dataset in model.datasets:
            for field in dataset.fields:
                self._datasets.fields[dataset.name][field.name.lower()] = None
                with self._imported.leaving_out(self._name(dataset, field)):
                    self._datasets.fields[dataset.name][field.name.lower()] = self._tree(field.expression)
            self._layer["tables"][dataset.name] = self._source(dataset.source) | {"columns": {}}
            self._layer["tables"][dataset.name]["key"] = self._columns(dataset.name, dataset.primary_key)
        for relationship in model.relationships:
            with self._imported.leaving_out(f"relationship {relationship.name}"):
                self._add_join(relationship)
        for dataset in model.datasets:
            self._add_dimensions(dataset)
            self._layer["tables"][dataset.name]["time"] = self._time(dataset) or self._calendar_time(dataset)
        for metric in model.metrics:
            with self._imported.leaving_out(metric.name):
                self._layer["metrics"] |= split_metric(
                    metric.name, self._tree(metric.expression), self._datasets
                )
                self._layer["metrics"][metric.name] |= _described(metric)
        return self._imported

    def _tree(self, expression: _Expression) -> exp.Expr:
        """Take the spelling for this database, or else the standard one."""
        spellings = {each.dialect.lower(): each.expression for each in expression.dialects}
        if self._dialect in spellings:
            return parse(spellings[self._dialect], self._dialect)
        if standard := spellings.get("ansi_sql") or spellings.get("ossie_sql_2026"):
            return parse(standard, "")
        raise Unsupported(f"it is written only for {', '.join(each.dialect for each in expression.dialects)}")

    def _source(self, source: str) -> Json:
        if re.match(r"\s*(\(\s*)?(select|with)\s", source, re.I):
            return {"query": source}
        parts = (it.strip('"`') if it[:1] in '"`' else folded(it, self._dialect) for it in source.split("."))
        return {"table": ".".join(parts)}

    def _columns(self, dataset: str, names: Iterable[str]) -> list[str]:
        """Name the columns of a key. A field of that name stands in for a column."""
        columns = []
        for name in names:
            tree = self._datasets.fields[dataset].get(name.lower())
            column = folded(name, self._dialect)
            if tree and tree.name != name:
                self._layer["tables"][dataset]["columns"][column] = self._datasets.sql(tree, dataset)
            columns.append(column)
        return columns

    def _add_join(self, relationship: _Relationship) -> None:
        start = self._datasets.named(relationship.start)
        end = self._datasets.named(relationship.to)
        many = [f"{start}.{column}" for column in self._columns(start, relationship.from_columns)]
        one = [f"{end}.{column}" for column in self._columns(end, relationship.to_columns)]
        self._layer["joins"].append({"name": relationship.name, "many": many, "one": one})
        self._datasets.references.append((start, end, relationship.name))

    def _name(self, dataset: _Dataset, field: _Field) -> str:
        """A field keeps its name, unless something else has it too."""
        is_shared = self._uses[field.name] > 1
        return f"{dataset.name}__{field.name}" if is_shared or field.name in GRAINS else field.name

    def _add_dimensions(self, dataset: _Dataset) -> None:
        leading = [(start, name) for start, end, name in self._datasets.references if end == dataset.name]
        counts = Counter(start for start, _ in leading)
        roles = [name for start, name in leading if counts[start] > 1 or start == dataset.name]
        for field in dataset.fields:
            if tree := self._datasets.fields[dataset.name][field.name.lower()]:
                dimension = {"table": dataset.name, "sql": self._datasets.sql(tree, dataset.name)}
                self._layer["dimensions"][self._name(dataset, field)] = dimension | _described(field)
                for role in roles:
                    self._layer["dimensions"][f"{role}__{field.name}"] = dimension | {"via": [role]}

    def _time(self, dataset: _Dataset, qualified: bool = False) -> str | None:
        """Ossie does not say what a period applies to, so only a dataset with a single time has one."""
        times: Sequence[_Field] = list(filter(_is_time, dataset.fields))
        tree = self._datasets.fields[dataset.name][times[0].name.lower()] if len(times) == 1 else None
        return self._datasets.sql(tree, dataset.name, qualified) if tree else None

    def _calendar_time(self, dataset: _Dataset) -> str | None:
        ends = [end for start, end, _ in self._datasets.references if start == dataset.name]
        calendars = list(filter(_CALENDAR_NAME.search, ends))
        dated = [
            it for name in calendars for it in self._model.datasets if it.name == name and self._time(it)
        ]
        has_own = any(map(_is_time, dataset.fields))
        return self._time(dated[0], qualified=True) if len(dated) == 1 and not has_own else None


def _is_time(field: _Field) -> bool:
    if field.datatype:
        return field.datatype in _TIME_TYPES and field.dimension.get("is_time", True)
    return bool(field.dimension.get("is_time") and _TIME_NAME.search(field.name))


def _described(named: _Named) -> Json:
    return {"description": named.description.strip(), "aliases": named.ai_context.synonyms}
