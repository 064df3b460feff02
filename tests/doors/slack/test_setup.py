import asyncio
import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from tests.support.slack import slack_door
from trunkline import Hub, create_app
from trunkline.cli import build
from trunkline.core.errors import ConfigError


def test_the_manifest_is_for_socket_mode_unless_it_is_given_an_address():
    def run(*options):
        return CliRunner().invoke(build(), ["slack", "manifest", *options])

    by_socket = json.loads(run().stdout)["settings"]
    by_http = json.loads(run("--url", "https://hub.example.com/").stdout)["settings"]

    assert (by_socket["socket_mode_enabled"], by_http["socket_mode_enabled"]) == (True, False)
    for part in ("event_subscriptions", "interactivity"):
        assert "request_url" not in by_socket[part]
        assert by_http[part]["request_url"] == "https://hub.example.com/slack/events"
    assert "only to an https:// address" in run("--url", "http://hub.example.com").output


async def test_the_doctor_names_a_wrong_token_and_a_missing_scope(slack, tmp_path):
    async def diagnosis(**settings):
        (file := tmp_path / "trunkline.yaml").write_text(json.dumps(slack_door(slack, True, **settings)))
        result = await asyncio.to_thread(CliRunner().invoke, build(), ["doctor", "--config", file, "--json"])
        (check,) = [it for it in json.loads(result.stdout)["checks"] if it["name"] == "slack"]
        return f"{check['status']}: {check['text']}"

    assert await diagnosis() == "ok: The app is installed in Sample, and listens by Socket Mode."
    assert await diagnosis(bot_token="xoxb-old") == "problem: Slack refused auth.test: invalid_auth."
    assert "apps.connections.open: invalid_auth" in await diagnosis(app_token="xapp-old")
    slack.scopes.remove("files:read")
    assert await diagnosis() == "problem: The token lacks files:read (to read attachments)."


async def test_a_door_that_cannot_work_says_what_it_lacks(slack, monkeypatch):
    with pytest.raises(ConfigError, match="set app_token for Socket Mode, or signing_secret"):
        Hub(slack_door(slack, signing_secret=None))

    for name in [name for name in sys.modules if name.startswith(("slack_sdk.", "trunkline.doors.slack."))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "slack_sdk", None)
    with pytest.raises(ConfigError, match=r"doors.slack needs the slack extra. Run: .*slack-sdk"):
        create_app(Hub(slack_door(slack)))


def test_a_hub_without_the_door_imports_none_of_its_sdk():
    program = """
import asyncio, sys
from trunkline import Hub, ScriptedModel, create_app
from trunkline.cli import build
from trunkline.cli.doctor import checks

async def main():
    hub = Hub({"routing": {"embeddings": "none"}}, model=ScriptedModel(["Hello."]))
    app = create_app(hub)
    async with app.router.lifespan_context(app):
        print((await hub.ask("Hi")).reply)

build()
asyncio.run(main())
print([name for name in sys.modules if name.startswith("slack")])
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert run.stdout.split() == ["Hello.", "[]"], run.stderr
