"""The semantic layer's commands, run in this process. A refusal is raised."""

import json

from typer.testing import CliRunner

from trunkline.cli import build


def run(*words):
    result = CliRunner().invoke(build(), list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_query(layer, url, *options, **arguments):
    return json.loads(
        run("query", layer, "--database", url, "--arguments", json.dumps(arguments), "--json", *options)
    )
