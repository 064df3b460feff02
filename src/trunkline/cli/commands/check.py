import asyncio
import json
from typing import Annotated, Any

import typer

from trunkline.cli.app import JsonOption, app


@app.command()
def check(
    target: Annotated[
        str, typer.Argument(metavar="URL-or-FILE", help="An agent's URL, or a card in a file.")
    ],
    as_json: JsonOption = False,
    probe: Annotated[
        bool, typer.Option("--probe", help="Also send two test messages, to see what really works.")
    ] = False,
) -> None:
    """Tell whether an agent can be used, and what is wrong with its card. Exits with 1 if it cannot."""
    from trunkline.a2a.client import checkup

    report = asyncio.run(checkup.check(target, probe=probe))
    typer.echo(json.dumps(report, indent=2) if as_json else _worded(report))
    raise typer.Exit(0 if report["usable"] else 1)


def _worded(report: dict[str, Any]) -> str:
    rows = []
    if report["endpoint"]:
        dialect = f"A2A {report['version']} over {report['binding']}" if report["version"] else "plain"
        rows += [
            ("endpoint", report["endpoint"]),
            ("dialect", dialect + (", streaming" if report["streaming"] else "")),
            ("auth", ", ".join(report["auth"]) or "none declared"),
            ("skills", ", ".join(report["skills"]) or "none"),
        ]
    if found := report.get("probe"):
        streamed = "streamed" if found["streaming"] else "did not stream"
        kept = "kept its context" if found["contexts"] else "kept no context"
        rows.append(("probe", f"answered in {found['dialect']}, {streamed}, {kept}"))
    rows += [("problem", text) for text in report["problems"]]
    rows += [("warning", text) for text in report["warnings"]]
    verdict = f"{report['name'] or 'The agent'} {'can' if report['usable'] else 'cannot'} be used."
    return "\n".join([verdict, *(f"  {label:<9} {text}" for label, text in rows)])
