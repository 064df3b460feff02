"""Keys that expire, and what is left of a user who is removed."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import free_port, serve_asgi, until
from trunkline import ScriptedModel, Specialist
from trunkline.hub import outbox
from trunkline.hub.accounts import remote_erasure
from trunkline.specialist.standalone import agent_app

ANN = "ann@example.com"


async def test_a_key_expires_and_makes_none_that_outlasts_it(site):
    ann = await site.user(ANN)
    made = (await ann.post("/api/keys", json={"expires_in_days": 2})).json()
    assert made["expires"] == pytest.approx(made["created"] + 2 * 86_400, abs=600)
    program = site.client(made["key"])
    for body in ({}, {"expires_in_days": 30}):
        assert (await program.post("/api/keys", json=body)).json()["expires"] == made["expires"]
    for days in (0, -1, 10**6):
        assert (await ann.post("/api/keys", json={"expires_in_days": days})).status_code == 422

    brief = site.client(await site.hub.accounts.directory.issue_key("default", ANN, days=1e-9))
    refused = await brief.get("/api/threads")
    assert (refused.status_code, "expired" in refused.text) == (401, True)
    assert (await ann.get("/api/keys")).json()[0]["expires"] is None


async def entries(admin, action):
    log = (await admin.get("/api/audit")).json()["entries"]
    return [entry for entry in log if entry["action"] == action]


async def test_records_keep_the_address_of_a_removed_user(database_url):
    async with served({"database": database_url}, agents=[FakeAgent("Orders", "Shipped.")]) as site:
        boss = await site.user("boss@example.com", role="admin")
        ann = await site.user(ANN)
        await ann.post("/api/chat", json={"message": "@Orders hello"})
        assert (await boss.delete(f"/api/users/{ann.asker.id}")).status_code == 204
        assert [entry["actor"] for entry in await entries(boss, "agent.called")] == [ANN]
        assert [row["name"] for row in (await boss.get("/api/usage?by=user")).json()["rows"]] == [ANN]


class Notes:
    """A specialist in a service of its own, which can be stopped and started again."""

    def __init__(self, folder):
        self.file = folder / "notes.db"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def serving(self, hub_url):
        specialist = Specialist("Notes", "Takes notes.", model=ScriptedModel(lambda _: "Noted."))
        return serve_asgi(
            specialist.app(url=self.url, hub=hub_url, database=f"sqlite:///{self.file}"), self.port
        )

    def holds(self, word):
        with closing(sqlite3.connect(self.file)) as connection:
            tables = [
                name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            ]
            return any(word in repr(connection.execute(f"SELECT * FROM {it}").fetchall()) for it in tables)


async def tell(site, user, message):
    async def is_ready():
        return all(agent.member.agent for agent in await members())

    async def members():
        return site.hub.registry.listed("default", await site.hub.registry.fleet("default"))

    await until(is_ready)
    assert "Noted." in (await user.post("/api/chat", json={"message": message})).json()["reply"]


async def test_removing_a_user_erases_them_at_specialists_and_names_other_agents(
    tmp_path, database_url, monkeypatch
):
    monkeypatch.setattr(remote_erasure, "WAIT_SECONDS", 60)
    notes = Notes(tmp_path)
    other = agent_app(FakeAgent("Other", "Noted."), database="sqlite://", trust={"open": True})
    async with (
        serve_asgi(other) as other_url,
        served({"database": database_url}, agents=[notes.url, other_url]) as site,
        notes.serving(site.url),
    ):
        boss = await site.user("boss@example.com", role="admin")
        ann = await site.user(ANN)
        await tell(site, ann, "@Notes aardvark")
        await tell(site, ann, "@Other hello")
        await tell(site, boss, "@Notes buffalo")
        assert notes.holds("aardvark")

        [untold] = (await boss.delete(f"/api/users/{ann.asker.id}")).json()["not_told"]
        assert untold["agent"] == "other"
        assert await entries(boss, "user.erased")
        assert (notes.holds("aardvark"), notes.holds("buffalo")) == (False, True)
        [entry] = await entries(boss, "user.not_erased")
        assert entry["subject"] == ANN
        assert (entry["details"]["agent"], entry["details"]["retrying"]) == ("other", False)


async def test_an_agent_is_told_though_the_call_is_past_its_retention(tmp_path, monkeypatch):
    monkeypatch.setattr(remote_erasure, "WAIT_SECONDS", 60)
    notes = Notes(tmp_path)
    retention = {"thread_days": 1e-9, "record_days": 1e-9}
    async with served({"retention": retention}, agents=[notes.url]) as site, notes.serving(site.url):
        boss = await site.user("boss@example.com", role="admin")
        ann = await site.user(ANN)
        await tell(site, ann, "@Notes aardvark")
        await site.hub.accounts.sweep()
        assert (await entries(boss, "agent.called"), notes.holds("aardvark")) == ([], True)

        assert (await boss.delete(f"/api/users/{ann.asker.id}")).status_code == 204
        assert not notes.holds("aardvark")


async def test_an_agent_that_was_down_is_told_later_by_another_replica(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(remote_erasure, "WAIT_SECONDS", 60)
    monkeypatch.setattr(outbox, "LONGEST_RETRY_SECONDS", 0.5)
    notes = Notes(tmp_path)
    config = {"database": database_url}
    async with served(config, agents=[notes.url]) as site:
        ann = await site.user(ANN)
        boss = await site.user("boss@example.com", role="admin")
        async with notes.serving(site.url):
            await tell(site, ann, "@Notes aardvark")
        [untold] = (await boss.delete(f"/api/users/{ann.asker.id}")).json()["not_told"]
        assert (untold["agent"], untold["retrying"]) == ("notes", True)
    assert notes.holds("aardvark")
    monkeypatch.setattr(outbox, "POLL_SECONDS", 0.1)
    async with served(config, agents=[notes.url]) as site, notes.serving(site.url):
        admin = site.client(boss.key)
        await until(lambda: entries(admin, "user.erased"))
        assert not notes.holds("aardvark")


class Postman(outbox.Sender):
    kind = "letter"

    def __init__(self):
        self.attempts = []
        self.ended = {}

    async def send(self, message):
        text = message.payload["text"]
        self.attempts.append(text)
        if text == "slow":
            await asyncio.Event().wait()
        if text == "refused":
            raise outbox.Undeliverable("no such address")
        if text == "flaky" and message.attempt < 3:
            raise OSError

    def record(self, connection, message, outcome):
        if outcome.retry_in is None:
            self.ended[message.payload["text"]] = outcome.problem


async def test_replicas_share_the_outbox_and_send_only_what_was_committed(database_url, monkeypatch):
    monkeypatch.setattr(outbox, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(outbox, "POLL_SECONDS", 0.05)
    postman = Postman()
    texts = ["slow", "refused", "flaky", *map(str, range(40))]
    async with served({"database": database_url}) as one, served({"database": database_url}) as two:
        services = one.hub.services
        for site in (one, two):
            site.hub.services.outbox.register(postman)

        def post(connection, *letters):
            for text in letters:
                services.outbox.add(connection, "letter", "default", {"text": text})

        with pytest.raises(ZeroDivisionError):
            await services.database.write(lambda db: post(db, "undone") or 1 / 0)
        await services.database.write(lambda db: post(db, *texts))
        await until(lambda: len(postman.ended) == len(texts) - 1)
    assert {text: problem for text, problem in postman.ended.items() if problem} == {
        "refused": "no such address"
    }
    assert sorted(text for text in postman.attempts if text != "slow") == sorted(
        [*texts[1:], "flaky", "flaky"]
    )


async def test_a_message_that_is_only_put_off_is_never_given_up(quick_site):
    class Patient(outbox.Sender):
        kind = "patient"
        give_up_seconds = -1

        async def send(self, message):
            if message.attempt == 1:
                raise outbox.Postponed(60)

    services = quick_site.hub.services
    services.outbox.register(Patient())
    message_id = await services.database.write(
        lambda db: services.outbox.add(db, "patient", "default", {}, 60)
    )
    assert await services.outbox.attempt(message_id) == outbox.Outcome(retry_in=60)
    assert await services.outbox.attempt(message_id, 1) == outbox.Outcome()
