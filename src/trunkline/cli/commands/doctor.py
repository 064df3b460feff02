import asyncio
import json
import logging
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

import typer

from trunkline.cli.app import ConfigOption, JsonOption, app


@app.command()
def doctor(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Check the config, the database, sign-in, the model and each agent. Exits with 1 on a problem.

    Each model gets one short request. Nothing is changed, so the hub may keep running.
    """
    from trunkline.cli.doctor.checks import run_checks
    from trunkline.cli.terminal import sanitize

    logging.getLogger().addHandler(logging.NullHandler())  # The findings say what the log would.
    with redirect_stdout(sys.stderr):  # The operator's own modules may print.
        findings = asyncio.run(run_checks(config))
    problems = sum(finding.status == "problem" for finding in findings)
    if as_json:
        typer.echo(json.dumps({"ok": not problems, "checks": list(map(asdict, findings))}, indent=2))
    else:
        for finding in findings:
            subject = f"{finding.check} {finding.name}".strip()
            typer.echo(f"{finding.status:<8} " + sanitize(" ".join(f"{subject}: {finding.text}".split())))
            if finding.fix:
                typer.echo(f"{'':<8} {finding.fix}")
        typer.echo(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    raise typer.Exit(1 if problems else 0)
