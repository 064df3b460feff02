"""What reading another format gives, and how its SQL is taken over."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator
from sqlglot import exp
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers

from trunkline.core.events import Json
from trunkline.semantic.sql import BadSql, parse_sql


class Unsupported(Exception):
    """A definition that cannot be computed rightly. The message is the reason."""


class Foreign(BaseModel):
    """A part of another format. Unknown keys are ignored, and null is the same as no value."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: it for key, it in given.items() if it is not None} if isinstance(given, dict) else given


def _empty_layer() -> Json:
    # As in dbt and in plain SQL, a group with no rows is not listed.
    return {"empty_groups": False, "tables": {}, "joins": [], "dimensions": {}, "metrics": {}}


@dataclass(slots=True)
class Imported:
    data: dict[str, Any] = field(default_factory=_empty_layer)
    """What our own file would hold."""
    left_out: dict[str, str] = field(default_factory=dict)
    accumulated: dict[str, str] = field(default_factory=dict)
    """For each running total, the metric that it adds up."""

    @contextmanager
    def leaving_out(self, name: str) -> Iterator[None]:
        try:
            yield
        except Unsupported as error:
            self.left_out[name] = f"{error}."


def parse(text: str, dialect: str) -> exp.Expr:
    try:
        return parse_sql(text, dialect)
    except BadSql:
        raise Unsupported(f"its SQL cannot be read: {text.strip()[:200]}") from None


def folded(name: str, dialect: str) -> str:
    """Spell a name that has no quotes as the database reads it, since our own SQL quotes every name."""
    if dialect not in ("postgres", "snowflake"):
        return name
    return normalize_identifiers(exp.to_identifier(name, quoted=False), dialect).name


def quoted(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)
