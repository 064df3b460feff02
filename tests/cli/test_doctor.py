import asyncio
import json
import os
import sqlite3
from contextlib import closing

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route
from typer.testing import CliRunner

from tests.support.accounts import served
from tests.support.hubs import TaskAgent
from tests.support.model_server import error, model_server
from tests.support.providers import CLIENT, Okta
from tests.support.servers import free_port, serve_asgi
from trunkline.cli import build

CALL = [("look_up_order", {"order_id": "A-1042"})]
SECRET = "planted-secret-0123456789"


@pytest.fixture(autouse=True)
def no_key(monkeypatch):
    monkeypatch.delenv("TRUNKLINE_SECRET_KEY", raising=False)


@pytest.fixture
def file(tmp_path):
    return tmp_path / "trunkline.yaml"


@pytest.fixture
def doctor(file):
    async def doctor(*options, **config):
        """Run it on this config, or else on the last. The result has its `checks`, by kind."""
        if config:
            file.write_text(json.dumps(config))
        arguments = ["doctor", "--config", str(file), *(options or ["--json"])]
        result = await asyncio.to_thread(CliRunner().invoke, build(), arguments, catch_exceptions=False)
        assert SECRET not in result.output
        if "--json" in arguments:
            report = json.loads(result.stdout)
            assert result.exit_code == (0 if report["ok"] else 1)
            result.checks = {}
            for check in report["checks"]:
                result.checks.setdefault(check["check"], []).append(check)
        return result

    return doctor


def said(check):
    return f"{check['status']}: {check['text']} {check['fix']}"


def guarded_card():
    async def card(request):
        if request.headers.get("authorization") != f"Bearer {SECRET}":
            return JSONResponse({"error": f"bad key: {request.headers.get('authorization')}"}, 401)
        skills = [{"id": "a", "name": "Wages", "description": "Wages", "tags": []}]
        return JSONResponse({"name": "Pay", "url": str(request.base_url), "skills": skills})

    return serve_asgi(Starlette(routes=[Route("/.well-known/agent-card.json", card)]))


async def test_a_sound_setup_passes_with_one_model_request_and_leaves_no_file(doctor, file):
    async with TaskAgent().serving() as worker:
        with model_server([CALL]) as model:
            result = await doctor("--config", str(file), model=model.settings, agents=[worker.url])

    assert result.exit_code == 0 and result.stdout.endswith("No problems found.\n"), result.stdout
    assert "Found an A2A agent: worker." in result.stdout
    assert [request["tools"][0]["function"]["name"] for request in model.requests] == ["look_up_order"]
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("It has shipped.", "did not call the tool"),
        ([("look_up_order", {})], "does not fit the tool"),
        (error(400, "tiny does not support tools"), "--jinja"),
        (error(401, f"Incorrect key {SECRET}"), "`api_key`"),
        (error(500, f"Crashed on {SECRET}"), "Crashed on ***"),
        (error(404), "was not found"),
    ],
)
async def test_a_fallback_does_not_hide_a_models_fault(doctor, reply, expected):
    with model_server(lambda _: reply) as first, model_server([CALL]) as second:
        result = await doctor(model=first.settings | {"api_key": SECRET, "fallbacks": [second.settings]})

    assert [check["status"] for check in result.checks["model"]] == ["problem", "ok"]
    assert expected in said(result.checks["model"][0])


async def test_every_fault_is_reported_in_one_run(doctor):
    nowhere = f"127.0.0.1:{free_port()}"
    result = await doctor(
        database=f"postgresql://hub:{SECRET}@{nowhere}/hub",
        model={"base_url": f"http://{nowhere}/v1", "name": "tiny", "api_key": SECRET},
        middleware=["no_such_guards:mask"],
        agents=[f"http://{nowhere}/{SECRET}?key={SECRET}", {"import": "no_such_agents:agent"}],
    )
    assert {kind: [check["status"] for check in checks] for kind, checks in result.checks.items()} == {
        "config": ["problem"],
        "database": ["problem"],
        "model": ["problem"],
        "agent": ["problem", "problem"],
    }
    assert "Start the agent" in said(result.checks["agent"][0])


async def test_a_mistake_in_the_config_is_a_finding(doctor):
    [check] = (await doctor(modle="x")).checks["config"]
    assert "line 1: modle: unknown key. Did you mean 'model'?" in said(check)


async def test_agents_are_read_with_their_credentials_and_their_endpoints_are_tried(doctor):
    down = f"http://127.0.0.1:{free_port()}"
    right = {"type": "bearer", "token": SECRET}
    async with guarded_card() as url:
        agents = [
            {"name": "right", "url": url, "auth": right},
            {"name": "wrong", "url": url, "auth": {"type": "bearer", "token": SECRET + "x"}},
            {"name": "down", "url": url, "endpoint": down, "auth": right, "kind": "a2a"},
            {"name": "apart", "url": url, "endpoint": down, "auth": right},
            {"name": "lost", "url": f"{url}/{SECRET}/mcp"},
            {"name": "off", "url": down, "enabled": False},
        ]
        checks = {check["name"]: check for check in (await doctor(agents=agents)).checks["agent"]}

    problems = [name for name in checks if checks[name]["status"] == "problem"]
    assert problems == ["wrong", "down", "apart", "lost"]
    assert "`kind: a2a`" in said(checks["apart"]) and "`auth`" not in said(checks["apart"])
    assert "`auth`" in said(checks["wrong"]) and down in said(checks["down"])


async def test_a_running_hubs_keys_stay_as_they_are_and_its_tenants_agents_are_checked(
    doctor, file, database_url, monkeypatch
):
    config = {
        "database": database_url,
        "network": {"allow": ["127.0.0.1"]},
        "routing": {"embeddings": "none"},
    }
    assert "It is new" in said((await doctor(**config)).checks["database"][0])
    async with served(file) as site:
        admin = await site.user("ann@example.com", "acme", "admin")
        async with TaskAgent().serving() as worker:
            (await admin.post("/api/agents", json={"url": worker.url})).raise_for_status()
            assert (await doctor()).exit_code == 0
        [agent] = (await doctor()).checks["agent"]
        assert (agent["name"], agent["status"]) == ("worker (tenant acme)", "problem")

        [key_file] = file.parent.glob("*.key")
        with monkeypatch.context() as changed:
            changed.setenv("TRUNKLINE_SECRET_KEY", SECRET)
            assert "another key" in said((await doctor()).checks["database"][0])
            changed.setenv("TRUNKLINE_OLD_SECRET_KEYS", key_file.read_text())
            assert (await doctor()).checks["database"][0]["status"] == "ok"
        assert (await doctor()).checks["database"][0]["status"] == "ok"  # The old key still fits.

        key_file.unlink()
        assert "is missing" in said((await doctor()).checks["database"][0])
        assert not key_file.exists()


@pytest.mark.parametrize(
    ("revision", "oldest", "expected"),
    [
        ("0001", "0001", "warning: It has schema 0001"),
        ("9999", "9999", "newer"),
        ("9999", "0002", "warning: A later release has upgraded it"),
    ],
)
async def test_another_releases_database_is_not_touched(doctor, file, revision, oldest, expected):
    file.write_text("routing: {embeddings: none}")
    async with served(file):
        pass
    path = file.with_name("trunkline.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE trunkline_version SET version_num = ?", [revision])
        database.execute("UPDATE compatibility SET oldest_revision = ?", [oldest])
        database.execute("PRAGMA journal_mode=DELETE")
    before = path.read_bytes()

    assert expected in said((await doctor()).checks["database"][0])
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "expected"), [("no/hub.db", "does not exist"), ("trunkline.yaml", "not a database")]
)
async def test_a_file_that_cannot_be_the_database_is_a_problem(doctor, name, expected):
    result = await doctor(database=f"sqlite:///{name}")
    assert result.exit_code == 1 and expected in said(result.checks["database"][0])


async def test_a_folder_that_could_not_take_the_key_is_a_problem(doctor, file, postgres, monkeypatch):
    access = os.access  # Root may write anywhere, so a folder's mode would not do.
    monkeypatch.setattr(os, "access", lambda path, mode: path != file.parent and access(path, mode))
    result = await doctor(database=postgres.new_database())
    assert "Set TRUNKLINE_SECRET_KEY" in said(result.checks["database"][0])


async def test_an_identity_provider_that_is_down_or_misnamed_is_a_problem(doctor):
    async with Okta().serving() as okta:
        down = CLIENT | {"name": "down", "issuer": f"http://127.0.0.1:{free_port()}"}
        issuers = [{"issuer": issuer, "audience": "hub"} for issuer in (okta.issuer, f"{okta.issuer}x")]
        result = await doctor(auth={"oidc": [CLIENT | {"issuer": okta.issuer}, down], "issuers": issuers})
    for check in ("sign-in", "issuer"):
        assert [each["status"] for each in result.checks[check]] == ["ok", "problem"]
    assert "could not be reached" in said(result.checks["sign-in"][1])
