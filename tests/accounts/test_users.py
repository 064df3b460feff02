import asyncio
import json

import pytest
from sqlalchemy import func, select
from typer.testing import CliRunner

from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent, streamed_chat
from tests.support.servers import until
from trunkline.cli.app import app
from trunkline.cli.commands import keys, users  # noqa: F401
from trunkline.core.errors import BadInput, Conflict
from trunkline.store.tables.threads import threads, turns

ANN = "ann@example.com"


def answers(client, status, path="/api/threads"):
    async def check():
        return (await client.get(path)).status_code == status

    return until(check)


async def rows_in(site, table):
    return await site.hub.services.database.read(
        lambda db: db.scalar(select(func.count()).select_from(table))
    )


async def test_a_key_is_shown_once_and_revoking_it_holds_at_once(site):
    ann = await site.user(ANN)
    made = (await ann.post("/api/keys", json={"name": "nightly job"})).json()
    program = site.client(made["key"])
    assert (await program.get("/api/me")).json()["user"]["email"] == ANN

    await ann.delete(f"/api/keys/{made['id']}")

    assert (await program.get("/api/threads")).status_code == 401
    listed = await ann.get("/api/keys")
    assert [(key["name"], bool(key["revoked"])) for key in listed.json()] == [
        ("", False),
        ("nightly job", True),
    ]
    assert made["key"] not in listed.text


async def test_changes_reach_every_replica(database_url):
    async with served({"database": database_url}) as one, served({"database": database_url}) as two:
        boss, ann = await one.user("boss@example.com", role="admin"), await one.user(ANN, role="admin")
        there = two.client(ann.key)
        await answers(there, 200, "/api/users")

        await boss.patch(f"/api/users/{ann.asker.id}", json={"role": "clerk"})
        await answers(there, 403, "/api/users")
        await boss.delete(f"/api/keys/{ann.asker.key_id}")
        await answers(there, 401)


async def test_a_disabled_user_is_shut_out_until_enabled(site):
    boss, ann = await site.user("boss@example.com", role="admin"), await site.user(ANN)
    browser, path = await site.browser(ann), f"/api/users/{ann.asker.id}"

    assert (await boss.patch(path, json={"disabled": True})).json()["disabled"]

    assert [(await each.get("/api/threads")).status_code for each in (ann, browser)] == [401, 401]
    assert (await browser.post("/api/session", json={"email": ANN, "password": PASSWORD})).status_code == 401
    await boss.patch(path, json={"disabled": False})
    assert [(await each.get("/api/threads")).status_code for each in (ann, browser)] == [200, 401]


async def test_an_admin_cannot_lock_themselves_out(quick_site):
    boss = await quick_site.user("boss@example.com", role="admin")
    path = f"/api/users/{boss.asker.id}"
    tries = (
        boss.patch(path, json={"disabled": True}),
        boss.patch(path, json={"role": "user"}),
        boss.delete(path),
    )
    assert [(await each).status_code for each in tries] == [409, 409, 409]
    assert (await boss.patch(path, json={"attributes": {"team": "ops"}})).json()["attributes"] == {
        "team": "ops"
    }


async def test_removing_a_user_stops_and_deletes_their_threads_and_no_others(database_url):
    agent = FakeAgent("slow", ["Working", asyncio.Event()])
    async with served({"database": database_url}, agents=[agent]) as site:
        boss, ann = await site.user("boss@example.com", role="admin"), await site.user(ANN)
        await boss.post("/api/chat", json={"message": "Hello"})
        async with streamed_chat(ann, "Go", agent="slow"):
            await until(lambda: agent.requests)

            assert (await boss.delete(f"/api/users/{ann.asker.id}")).status_code == 204

            await until(lambda: not site.hub.turns.running)
        assert (await ann.get("/api/threads")).status_code == 401
        assert [await rows_in(site, table) for table in (threads, turns)] == [1, 1]
        assert len((await boss.get("/api/keys?all=true")).json()) == 1


async def test_users_are_paged_and_searched(site):
    boss = await site.user("boss@example.com", role="admin")
    for name in ("a%b", "ab", "cd"):
        await boss.post("/api/users", json={"email": f"{name}@example.com"})
    first = (await boss.get("/api/users?limit=3")).json()
    rest = (await boss.get("/api/users", params={"after": first[-1]["id"]})).json()
    assert (len(first), len({user["id"] for user in first + rest})) == (3, 4)
    found = (await boss.get("/api/users", params={"q": "A%"})).json()
    assert [user["email"] for user in found] == ["a%b@example.com"]


@pytest.fixture
def command(tmp_path):
    file = tmp_path / "trunkline.yaml"
    file.write_text('routing: {embeddings: none}\nassistant: {instructions: "${ONLY_FOR_THE_SERVER}"}\n')

    async def run(line):
        arguments = [*line.split(), "--config", str(file)]
        return (await asyncio.to_thread(CliRunner().invoke, app, arguments, catch_exceptions=False)).stdout

    run.file = file
    return run


async def test_the_operator_manages_keys_before_and_while_the_hub_runs(command, monkeypatch):
    [key] = (await command(f"keys create --tenant acme --user {ANN} --role admin")).splitlines()
    monkeypatch.setenv("ONLY_FOR_THE_SERVER", "Be brief.")
    async with served(command.file) as site:
        ann = site.client(key)
        assert (await ann.get("/api/me")).json()["user"].items() >= {
            "tenant": "acme",
            "role": "admin",
        }.items()
        [listed] = json.loads(await command("keys list --json"))
        assert key not in await command("keys list")

        await command(f"keys revoke {listed['id']}")

        await answers(ann, 401)


async def test_making_a_key_never_changes_a_role(command):
    await command(f"keys create --user {ANN} --role clerk")
    with pytest.raises(Conflict, match="already has the role 'clerk'"):
        await command(f"keys create --user {ANN} --role admin")
    with pytest.raises(BadInput, match="email: write it as an e-mail address"):
        await command("keys create --user ann")
    assert (await command(f"keys create --user {ANN}")).startswith("tl_")


async def test_the_operator_adds_changes_and_invites_users(command, monkeypatch):
    old = await command(f"users add --user {ANN} --attribute team=ops --attribute region=west")
    await command(f"users set --user {ANN} --role clerk --attribute team=")
    new = await command(f"users invite --user {ANN}")
    assert (await command("users list")).splitlines()[1].split()[1:] == [
        "default",
        ANN,
        "clerk",
        "-",
        "region=west",
    ]
    monkeypatch.setenv("ONLY_FOR_THE_SERVER", "Be brief.")
    async with served(command.file) as site:
        for link, status in ((old, 404), (new, 204)):
            body = {"token": link.strip().partition("#")[2], "password": PASSWORD}
            assert (await site.client().post("/api/setup", json=body)).status_code == status


async def test_a_repeated_attribute_is_a_list(command):
    await command(f"users add --user {ANN} --attribute region=west --attribute region=east")
    await command(f"users set --user {ANN} --attribute team=ops")
    assert '"attributes":{"region":["west","east"],"team":"ops"}' in await command("users list --json")
    assert "region=west,east team=ops" in await command("users list")


async def test_the_api_stores_lists_within_limits(site):
    boss = await site.user("boss@example.com", role="admin")

    def give(region):
        return boss.patch(f"/api/users/{boss.asker.id}", json={"attributes": {"region": region}})

    await give(["west", " east", "west"])
    assert (await boss.get("/api/me")).json()["user"]["attributes"] == {"region": ["west", "east"]}
    for bad in (
        [""],
        [["west"]],
        ["x" * 201],
        [str(n) for n in range(201)],
        [f"{n:0200}" for n in range(21)],
    ):
        assert (await give(bad)).status_code == 422
