"""The manifest, the doctor's check, and hubs without the door or its SDK."""

import asyncio
import json
import subprocess
import sys
from io import BytesIO
from zipfile import ZipFile

import jsonschema
import pytest
import yaml
from PIL import Image

from benchmarks.standins.teams.state import CLIENT_ID
from tests.support.node import NODE_FOLDER
from trunkline.cli.doctor.checks import run_checks

SCHEMAS = NODE_FOLDER / "node_modules/@microsoft/app-manifest/build/json-schemas/teams"
WITHOUT_SDK = "import sys; sys.modules['microsoft_teams'] = None; from trunkline.cli import main; main()"


@pytest.fixture
def configure(teams, tmp_path):
    def write(**changes):
        config = {"public_url": "https://hub.example.com", "doors": {"teams": teams.settings | changes}}
        (tmp_path / "trunkline.yaml").write_text(yaml.safe_dump(config | {"routing": {"embeddings": "none"}}))
        return tmp_path / "trunkline.yaml"

    return write


async def python(folder, *arguments):
    command = [sys.executable, *arguments]
    return await asyncio.to_thread(subprocess.run, command, cwd=folder, capture_output=True, text=True)


@pytest.mark.usefixtures("node")
async def test_the_package_keeps_to_microsofts_schema_and_needs_no_sdk(configure, tmp_path):
    configure()

    printed = await python(tmp_path, "-c", WITHOUT_SDK, "teams", "manifest")
    await python(tmp_path, "-c", WITHOUT_SDK, "teams", "manifest", "--zip", "app.zip")

    manifest = json.loads(printed.stdout)
    schema = SCHEMAS / f"v{manifest['manifestVersion']}" / "MicrosoftTeams.schema.json"
    jsonschema.Draft4Validator(json.loads(schema.read_text())).validate(manifest)
    assert manifest["bots"][0]["botId"] == CLIENT_ID
    with ZipFile(tmp_path / "app.zip") as package:
        assert json.loads(package.read("manifest.json")) == manifest
        icons = {kind: Image.open(BytesIO(package.read(name))) for kind, name in manifest["icons"].items()}
    assert (icons["color"].size, icons["outline"].size) == ((192, 192), (32, 32))
    assert icons["outline"].getpixel((0, 0))[3] == 0


async def test_the_doctor_checks_the_credentials(configure):
    async def finding(**changes):
        return next(each for each in await run_checks(configure(**changes)) if each.name == "teams")

    assert (await finding()).status == "ok"
    wrong = await finding(client_secret="the-secrets-id")
    assert (wrong.status, wrong.text) == ("problem", "The token request was refused (invalid_client).")


async def test_a_door_without_its_sdk_names_the_extra(configure, tmp_path):
    configure()

    for command in (["serve", "--port", "0"], ["doctor"]):
        result = await python(tmp_path, "-c", WITHOUT_SDK, *command)

        assert result.returncode == 1
        assert "doors.teams needs the teams extra" in result.stdout + result.stderr


async def test_a_hub_without_the_door_imports_none_of_its_sdk(tmp_path):
    code = """
import asyncio, sys, trunkline, trunkline.cli
async def main():
    trunkline.cli.build()
    app = trunkline.create_app(trunkline.Hub({"routing": {"embeddings": "none"}}))
    async with app.router.lifespan_context(app):
        await app.state.hub.ask("Hello")
asyncio.run(main())
print([name for name in sys.modules if name.startswith(("microsoft_teams", "msal", "trunkline.doors.teams"))])
"""
    assert (await python(tmp_path, "-c", code)).stdout == "[]\n"
