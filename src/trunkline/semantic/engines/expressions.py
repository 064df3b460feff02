"""An expression of a layer with what it holds, and short ways to build sqlglot nodes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any, Literal

from sqlglot import exp

ValueKind = Literal[
    "integer",
    "decimal",
    "float",
    "boolean",
    "numeric text",
    "formatted text",
    "text",
    "date",
    "time",
    "other",
    "unknown",
]
"""Formatted text, such as $1,200 or 9/1/2024, has an order that its letters do not give."""

NUMBERS = ("integer", "decimal", "float")
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}

_TYPES: list[tuple[str, str, ValueKind]] = [
    (r"u?(tiny|small|medium|big|huge)?int(eger)?\d*", "bigint", "integer"),
    (r"(big)?(decimal|numeric)\d*", "numeric", "decimal"),
    (r"real|float|float32", "real", "float"),
    (r"double( precision)?|float64", "double", "float"),
    (r"bool(ean)?", "boolean", "boolean"),
    (r"date(32)?", "date", "date"),
    (r"timestamp( with time zone|_l?tz)", "timestamptz", "time"),
    (r"timestamp( without time zone|_ntz|_[mn]?s)?|datetime(64)?", "timestamp", "time"),
    (r"text|(fixed)?string|(var)?char|character( varying)?", "text", "text"),
]


@dataclass(frozen=True, slots=True)
class Expression:
    tree: exp.Expr
    """It is safe beside any operator, and names every column's table. Copy it before use."""
    tables: tuple[str, ...]
    kind: ValueKind = "unknown"
    type: str = ""
    """How it is stored: a common name, such as `text` or `timestamptz`, or else the database's own."""
    sampled: bool = False
    """Its table is large, so only the first rows were examined."""


class AnyCase(str):
    """A filter's value whose spelling in the database is not known."""


def common_type(name: str) -> tuple[str, ValueKind]:
    """Return the common name and the kind of a type that a database names."""
    bare = re.sub(r"\([^()]*\)|\)", "", re.sub(r"nullable\(|lowcardinality\(", "", name.lower()))
    found = ((common, kind) for pattern, common, kind in _TYPES if re.fullmatch(pattern, bare))
    return next(found, (name, "other"))


def read_number(value: Any) -> Decimal | None:
    with suppress(InvalidOperation):
        number = Decimal(str(value))
        if number.is_finite() and abs(number.adjusted()) < 300:
            return number
    return None


def literal(value: exp.Expr | str | float) -> exp.Expr:
    if isinstance(value, exp.Expr):
        return value
    return exp.Literal(this=str(value), is_string=isinstance(value, str))


def call(function: str, *arguments: exp.Expr | str | float) -> exp.Expr:
    """Call a function by the database's own name for it, which sqlglot leaves as it is."""
    return exp.Anonymous(this=function, expressions=list(map(literal, arguments)))


def case(condition: exp.Expr, then: exp.Expr, otherwise: exp.Expr | None = None) -> exp.Expr:
    return exp.Case(ifs=[exp.If(this=condition, true=then)], default=otherwise)


def binary(kind: type[exp.Expr], left: exp.Expr | str | float, right: exp.Expr | str | float) -> exp.Expr:
    return kind(this=grouped(literal(left)), expression=grouped(literal(right)))


def grouped(node: exp.Expr) -> exp.Expr:
    """Put brackets around a node if an operator beside it could split it."""
    return exp.Paren(this=node) if isinstance(node, exp.Binary | exp.Predicate | exp.Not) else node
