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
        bool, typer.Option("--probe", help="Also send up to two test messages, to see what really works.")
    ] = False,
) -> None:
    """Tell what kind of agent is at a URL, and whether it can be used. Exits with 1 if it cannot."""
    from trunkline.connectors import checkup

    report = asyncio.run(checkup.check(target, probe=probe))
    typer.echo(json.dumps(report, indent=2) if as_json else _worded(report))
    raise typer.Exit(0 if report["usable"] else 1)


def _worded(report: dict[str, Any]) -> str:
    rows = [("found", report["found"])] if "found" in report else []
    if report["endpoint"]:
        dialect = f"A2A {report['version']} over {report['binding']}" if report["version"] else "plain"
        dialect = dialect if report["binding"] else report["dialect"]
        rows += [
            ("endpoint", report["endpoint"]),
            ("dialect", dialect + (", streaming" if report["streaming"] else "")),
            ("auth", ", ".join(report["auth"]) or "none declared"),
        ]
        listed = [key for key in ("models", "tools") if report.get(key)] or ["skills"]
        operations = [("tool", f"{name}  {target}") for name, target in report.get("targets", {}).items()]
        rows += operations or [(key, ", ".join(report[key]) or "none") for key in listed]
    if found := report.get("probe"):
        observed = f"answered in {found['dialect']}"
        if "contexts" in found:
            observed += ", streamed" if found["streaming"] else ", did not stream"
            observed += ", kept its context" if found["contexts"] else ", kept no context"
        rows.append(("probe", observed))
    rows += [("problem", text) for text in report["problems"]]
    rows += [("warning", text) for text in report["warnings"]]
    verdict = f"{report['name'] or 'The agent'} {'can' if report['usable'] else 'cannot'} be used."
    return "\n".join([verdict, *(f"  {label:<9} {text}" for label, text in rows)])
