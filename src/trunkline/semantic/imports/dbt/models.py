"""Semantic models as tables, their entities as joins, and their dimensions under MetricFlow's names."""

from collections import defaultdict
from collections.abc import Sequence

from sqlglot import exp

from trunkline.core.events import Json
from trunkline.semantic.imports.dbt.manifest import Dimension, Element, Manifest, Model, Relation
from trunkline.semantic.imports.result import Imported, Unsupported, folded, quoted

UNITS = ("day", "week", "month", "quarter", "year")

_UNIQUE = ("primary", "unique")
_CONSTANTS = ("true", "false", "null", "current_date", "current_timestamp")


class Models:
    def __init__(self, manifest: Manifest, imported: Imported, dialect: str) -> None:
        self.dialect = dialect
        self.by_name = {model.name: model for model in manifest.semantic_models}
        self._imported = imported
        self._layer = imported.data
        self._holders: dict[str, list[Model]] = defaultdict(list)
        """For each entity, the models that describe it."""
        for model in self.by_name.values():
            self._layer["tables"][model.name] = {"table": self._source(model.node_relation), "columns": {}}
            own = [it.name for it in model.entities if it.type != "foreign"]
            for entity in dict.fromkeys(filter(None, [model.primary_entity, *own])):
                self._holders[entity].append(model)
        for model in self.by_name.values():
            self._add_joins(model)
        self._add_dimensions()
        self._add_spine(manifest)

    def sql(self, text: str) -> str:
        text = text.strip()
        if not text.isidentifier():
            return text
        return f"({text})" if text.lower() in _CONSTANTS else folded(text, self.dialect)

    def sql_of(self, element: Element) -> str:
        return self.sql(element.expr or element.name)

    def column(self, model: Model, name: str, sql: str) -> str:
        """Name the column that holds an expression, which is computed if the table has none."""
        if sql.isidentifier():
            return sql
        self._layer["tables"][model.name]["columns"][f"{name} value"] = sql
        return f"{name} value"

    def reference(self, links: Sequence[str], name: str, grain: str, own: Model | None) -> str:
        """Name the dimension or entity that a filter uses. One that is not offered is added, hidden."""
        full_name = "__".join([*links, name, *filter(None, [grain])])
        if full_name in self._layer["dimensions"]:
            return full_name
        models = self._holders.get(links[-1], []) if links else [own] if own else []
        found = [(it, each) for it in models for each in (*it.dimensions, *it.entities) if each.name == name]
        found = [pair for pair in found if pair[0] is own and len(links) < 2] or found
        if len(found) != 1:
            raise Unsupported(f"its filter uses {full_name}, which no one semantic model defines")
        [(model, element)] = found
        full_name = full_name if links else f"{model.name}__own__{full_name}"
        self._layer["dimensions"][full_name] = self._dimension(model, element, links, grain) | {
            "hidden": True
        }
        return full_name

    def _source(self, relation: Relation) -> str:
        parts = filter(None, (relation.database, relation.schema_name, relation.alias))
        return self._spelt(relation.relation_name or ".".join(parts))

    def _spelt(self, relation: str) -> str:
        parts = relation.split(".")
        return ".".join(it.strip('"`') if {'"', "`"} & set(it) else folded(it, self.dialect) for it in parts)

    def _add_joins(self, model: Model) -> None:
        for entity in model.entities:
            for other in self._holders.get(entity.name, ()):
                key = next((it for it in other.entities if it.name == entity.name), None)
                if other is model or not key or key.type not in _UNIQUE or _has_versions(other):
                    continue
                shared = [name for name in _partitions(model) if name in _partitions(other)]
                many = self._join_columns(model, entity, shared)
                one = self._join_columns(other, key, shared)
                self._layer["joins"].append({"name": entity.name, "many": many, "one": one})

    def _join_columns(self, model: Model, entity: Element, partitions: Sequence[str]) -> list[str]:
        """MetricFlow also joins on the partitions that two models share."""
        columns = [self.column(model, entity.name, self.sql_of(entity))]
        for name in partitions:
            dimension = _partitions(model)[name]
            sql = self.sql_of(dimension)
            if dimension.type == "time" and dimension.type_params.time_granularity in UNITS:
                sql = quoted(sql, self.dialect) if sql.isidentifier() else sql
                sql = exp.cast(exp.Var(this=sql), "date").sql(self.dialect)
            columns.append(self.column(model, name, sql))
        return [f"{model.name}.{column}" for column in columns]

    def _add_dimensions(self) -> None:
        paths = [([entity], model) for entity, models in self._holders.items() for model in models]
        onward = defaultdict(list)
        for join in self._layer["joins"]:
            onward[_table_of(join["many"])].append(join)
        # MetricFlow matches those partitions with the first model's, which no chain of joins expresses.
        skipping = set()
        for first in self._layer["joins"]:
            middle = self.by_name[_table_of(first["one"])]
            for second in (it for it in onward[middle.name] if it["name"] != first["name"]):
                last = self.by_name[_table_of(second["one"])]
                paths.append(([first["name"], second["name"]], last))
                if _partitions(last).keys() - _partitions(middle).keys():
                    skipping.add((first["name"], second["name"]))
        offered = self._layer["dimensions"]
        tables: dict[str, str] = {}
        for links, model in paths:
            for dimension in model.dimensions:
                name = "__".join([*links, dimension.name])
                with self._imported.leaving_out(name):
                    if tables.setdefault(name, model.name) != model.name:
                        offered.pop(name, None)
                        raise Unsupported(f"both {tables[name]} and {model.name} define it")
                    if tuple(links) in skipping and _partitions(model):
                        raise Unsupported(f"{model.name} has partitions that the model before it lacks")
                    if name not in self._imported.left_out:
                        offered[name] = self._dimension(model, dimension, links)
        for model in filter(_has_versions, self.by_name.values()):
            reason = (
                "its rows are valid for a time (a slowly changing dimension), so only its own metrics use it."
            )
            self._imported.left_out[f"joins to {model.name}"] = reason

    def _dimension(self, model: Model, element: Element, links: Sequence[str], grain: str = "") -> Json:
        if isinstance(element, Dimension) and element.type == "time":
            grain = grain or element.type_params.time_granularity
        if grain and grain not in UNITS:
            raise Unsupported(f"time is told apart by the day at most, and {element.name} is by the {grain}")
        return {
            "table": model.name,
            "sql": self.sql_of(element),
            "via": list(links),
            "grain": grain or None,
            "description": element.description.strip(),
            "aliases": [element.name] if len(links) == 1 else [],
        }

    def _add_spine(self, manifest: Manifest) -> None:
        project = manifest.project_configuration
        daily = sorted(project.time_spines, key=lambda it: it.primary_column.time_granularity != "day")
        spines = [(self._source(it.node_relation), it.primary_column.name) for it in daily]
        spines += (
            (self._spelt(it.location), it.column_name) for it in project.time_spine_table_configurations
        )
        for table, column in spines[:1]:
            self._layer["time_spine"] = {"table": table, "time": self.sql(column)}


def _table_of(columns: Sequence[str]) -> str:
    return columns[0].rpartition(".")[0]


def _partitions(model: Model) -> dict[str, Dimension]:
    return {dimension.name: dimension for dimension in model.dimensions if dimension.is_partition}


def _has_versions(model: Model) -> bool:
    return any(any((it.type_params.validity_params or {}).values()) for it in model.dimensions)
