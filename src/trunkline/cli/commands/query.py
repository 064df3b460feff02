from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import app
from trunkline.core.errors import BadInput


@app.command()
def query(
    layer: Annotated[
        Path, typer.Argument(help="Our YAML, an Apache Ossie document, or dbt's semantic_manifest.json.")
    ],
    database: Annotated[str, typer.Option(metavar="URL", help="Such as duckdb:///shop.duckdb.")],
    arguments: Annotated[
        str, typer.Option(metavar="JSON", help='Such as {"metrics": ["revenue"], "by": ["month"]}.')
    ],
    as_of: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Take this ISO 8601 time as now. By default in the layer's zone."),
    ] = None,
    role: Annotated[
        str | None,
        typer.Option(help="Ask as someone with this role. [default: admin, or with --group, user]"),
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="G", help="Ask as someone in this group. May be repeated.")
    ] = None,
    attribute: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Ask as someone with this attribute. May be repeated."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print columns, rows, sql and text as JSON.")] = False,
) -> None:
    """Run one query of a semantic layer, with no model. A refusal exits 1."""
    from dataclasses import replace

    from trunkline.core.askers import LOCAL_USER
    from trunkline.semantic.answers.analyst import Analyst
    from trunkline.semantic.answers.arguments import calendar_of
    from trunkline.semantic.engines import warehouse_at
    from trunkline.semantic.layer import Layer
    from trunkline.semantic.time.periods import this_moment

    given = _read_arguments(arguments)
    role = role or ("user" if group else "admin")
    asker = replace(LOCAL_USER, role=role, groups=group or (), attributes=_read_attributes(attribute or []))
    warehouse = warehouse_at(database)
    loaded = Layer(layer, warehouse.dialect.name)
    now = _read_time(as_of) if as_of else this_moment()
    now = now.replace(tzinfo=now.tzinfo or calendar_of(loaded).zone)
    answer = Analyst(loaded, warehouse).answer(given, asker, now, whole=True)
    text = f"{answer.figures}\n\n{answer.basis}"
    statement = answer.result.statement
    result = {"columns": statement.columns, "rows": answer.result.rows, "sql": statement.sql, "text": text}
    typer.echo(_as_json(result | {"parameters": statement.parameters}) if json else text)


def _read_arguments(text: str) -> dict[str, object]:
    import orjson

    try:
        given = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"--arguments is not valid JSON: {error}.") from None
    if not isinstance(given, dict):
        raise BadInput('--arguments must be a JSON object, such as {"metrics": ["revenue"]}.')
    return given


def _read_attributes(pairs: list[str]) -> dict[str, list[str]]:
    attributes: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise BadInput(f"Write --attribute as NAME=VALUE, not {pair!r}.")
        attributes.setdefault(name, []).append(value)
    return attributes


def _read_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise BadInput(
            f"Write --as-of as an ISO 8601 time, such as 2026-12-01T09:00Z, not {text!r}."
        ) from None


def _as_json(result: object) -> str:
    import json
    from datetime import date
    from decimal import Decimal

    def plain(value: object) -> object:
        if isinstance(value, Decimal) and value.is_finite():
            return int(value) if value == value.to_integral_value() else float(value)
        return value.isoformat() if isinstance(value, date) else str(value)

    # JSON has no NaN or Infinity, so those become text.
    readable = json.loads(json.dumps(result, default=plain), parse_constant=str)
    return json.dumps(readable, ensure_ascii=False)
