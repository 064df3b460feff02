import asyncio
import json

import pytest
from typer.testing import CliRunner

from tests.fleet.desks import ask
from trunkline.cli import build


@pytest.fixture
def run(site, ann):
    def run(*arguments, typed=None, **env):
        command = ["agents", *arguments, "--url", site.url]
        return asyncio.to_thread(
            CliRunner().invoke, build(), command, typed, env | {"TRUNKLINE_KEY": ann.key}
        )

    return run


async def test_an_agent_is_added_edited_approved_and_removed(run, ann, desk):
    options = ("--auth", "bearer", "--set", "share=identity,history", "--set", "examples=Late, or lost?")
    added = await run("add", desk.url, *options, TRUNKLINE_AGENT_SECRET="planted")
    assert added.output.startswith("Added parcel-desk.")
    assert "Tracking" in added.output
    await ask(ann)
    assert desk.calls[-1].headers["Authorization"] == "Bearer planted"

    await run("edit", "parcel-desk", "--secret", "auth.token", "--set", "slow=true", typed="piped\r\n")
    await ask(ann)
    assert desk.calls[-1].headers["Authorization"] == "Bearer piped"
    settings = json.loads((await run("list", "--json")).output)[0]["settings"]
    assert (settings["share"], settings["examples"]) == (["identity", "history"], ["Late, or lost?"])

    desk.endpoint = f"{desk.url}/moved"
    assert desk.endpoint in (await run("refresh", "parcel-desk")).output
    assert (await run("approve", "parcel-desk", typed="n\n")).exit_code == 1
    assert "A changed card waits." in (await run("list")).output
    assert "Approved parcel-desk." in (await run("approve", "parcel-desk", typed="y\n")).output

    assert (await run("remove", "parcel-desk")).output == "Removed parcel-desk.\n"
    assert "There are no agents." in (await run("list")).output


async def test_a_mistake_is_named_and_no_secret_is_repeated(run, desk):
    for options, cause in [
        (("--set", "auto_rout=false"), "Did you mean 'auto_route'?"),
        (("--set", "planted"), "KEY=VALUE"),
        (("--auth", "bearer"), "No value came for auth.token"),
        (("--auth", "bearer", "--secret", "auth.token=planted"), "environment variable"),
    ]:
        said = str((await run("add", desk.url, *options)).exception)
        assert cause in said
        assert "planted" not in said
