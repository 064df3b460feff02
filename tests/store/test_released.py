"""What a released hub stored opens whole. The sample data was made by `released/record.py`."""

import json
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import jwt
import pytest
from sqlalchemy import select, text

from tests.fleet.desks import ON_LOOPBACK, ok
from tests.store.released.record import hub_parts, serving_desk
from tests.support.accounts import PASSWORD, served
from tests.support.servers import until
from trunkline import Asker
from trunkline.core.event_json import as_json
from trunkline.core.events import Approval
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.doors.web.answers import shown_answer
from trunkline.doors.web.markdown import render
from trunkline.hub.turns.stored import load_turn
from trunkline.store.copies import copy_database, restore_backup
from trunkline.store.database import Database
from trunkline.store.engine.factory import make_engine
from trunkline.store.tables.accounts import user_spending
from trunkline.store.tables.specialists import actions, memories
from trunkline.store.tables.threads import calls, threads

RELEASED = Path(__file__).with_name("released") / "0001"
KNOWN = json.loads((RELEASED / "known.json").read_text())


@pytest.fixture(autouse=True)
def at_that_time(monkeypatch):
    clock = time.time
    shift = KNOWN["at"] - clock()
    monkeypatch.setattr(time, "time", lambda: clock() + shift)


@pytest.fixture(autouse=True)
async def desk():
    async with serving_desk() as desk:
        yield desk


def unpacked(folder, journal_mode):
    (folder / "hub.key").write_text(KNOWN["key_file"])
    with closing(sqlite3.connect(folder / "hub.db")) as database:
        database.executescript((RELEASED / "hub.sql").read_text())
        database.execute(f"PRAGMA journal_mode={journal_mode}")
    return f"sqlite:///{folder}/hub.db"


@pytest.fixture
def released_url(database_url, tmp_path, monkeypatch):
    source = unpacked(tmp_path, "WAL")
    if database_url != source:
        copy_database(source, database_url)
        monkeypatch.setenv("TRUNKLINE_SECRET_KEY", KNOWN["key_file"])
    return database_url


def only_as_in(earlier, now):
    """Today's answer, less the fields that were added since."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        return {name: only_as_in(earlier[name], now[name]) for name in earlier.keys() & now.keys()}
    if isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now):
        return list(map(only_as_in, earlier, now))
    return now


async def test_the_api_answers_as_it_did(released_url):
    async with served(ON_LOOPBACK | {"database": released_url}, **hub_parts([])) as site:
        admin = site.client(KNOWN["api_key"])
        for path, earlier in KNOWN["answers"].items():
            assert only_as_in(earlier, ok(await admin.get(f"/api/{path}"))) == earlier, path


async def test_it_publishes_and_signs_with_the_key_that_it_had(released_url):
    async with served(ON_LOOPBACK | {"database": released_url}, **hub_parts([])) as site:
        published = ok(await site.client().get("/.well-known/jwks.json"))
        token = site.hub.services.keyring.sign(Asker("ann"), issuer="https://hub.example", audience="desk")

    # The order of the fields counts too, since the hub's id is a hash of the document.
    assert json.dumps(published) == json.dumps(KNOWN["jwks"])
    key = jwt.PyJWKSet.from_dict(KNOWN["jwks"])[jwt.get_unverified_header(token)["kid"]]
    assert jwt.decode(token, key, audience="desk", options={"verify_iat": False, "verify_exp": False})["sub"]


async def test_its_turns_open_as_answers_and_notices(released_url):
    found = set()
    async with served(ON_LOOPBACK | {"database": released_url}, **hub_parts([])) as site:
        admin = site.client(KNOWN["api_key"])
        for thread in KNOWN["answers"]["threads"]:
            path = f"threads/{thread['thread_id']}"
            earlier = [each for each in KNOWN["answers"][path]["messages"] if each["role"] == "assistant"]
            on_page = ok(await admin.get(f"/web/{path}"))["turns"]
            for message, shown in zip(earlier, on_page, strict=True):
                turn = ok(await admin.get(f"/api/turns/{message['turn_id']}"))
                texts = [turn["answer"], *(notice["text"] for notice in turn["notices"])]
                assert turn["reply"] == message["text"] == "\n\n".join(filter(None, texts))
                assert shown["answer"]["html"] == render(turn["answer"])
                found |= {notice["kind"] for notice in turn["notices"]}
    assert found == {"file", "question", "approval"}


def test_the_sentences_that_the_sample_lacks_are_notices_too():
    told = {
        "failure": "bank did not finish: it hung. The outcome is unconfirmed, so check before asking again.",
        "sign_in": "mail needs you to sign in. Please do. <https://mail.example.com>",
        "background": "reports is working on this in the background. Its answer will appear in this thread.",
        "caveat": "The figures are based on a sample.",
        "approval": '**Waiting for approval by staff:** Refund $900.\n\n`refund {"amount":900}`\n\n'
        "The outcome will appear here.",
        "stopped": "Stopped.",
    }
    result = {
        "outcome": "stopped",
        "calls": [{"agent": "reports", "outcome": "background"}],
        "sources": [{"uri": DATA_CONTEXT, "payload": {}}],
        "pending": [as_json(Approval("id", "refund", {"amount": 900}, "", "Refund $900.", 0, "staff"))],
        "sign_ins": [{"text": "Please do.", "url": "https://mail.example.com", "agent": "mail"}],
        "failures": [{"kind": "timeout", "text": "it hung", "agent": "bank"}],
        "questions": [],
        "files": [],
    }
    reply = "\n\n".join(["It is 17.", *told.values()])
    stored = json.dumps(result | {"thread_id": "thread", "turn_id": "turn"})
    turn = load_turn(SimpleNamespace(reply=reply, result=stored))

    assert (turn.answer, turn.reply) == ("It is 17.", reply)
    assert {notice.kind: notice.text for notice in turn.notices} == told
    assert shown_answer(turn, 0)["html"] == render(
        "\n\n".join(["It is 17.", told["background"], told["caveat"], "Stopped."])
    )


async def test_passwords_files_agents_and_waiting_work_go_on(released_url, desk):
    parts = hub_parts(paid := [])
    async with served(ON_LOOPBACK | {"database": released_url}, **parts) as site:
        admin = site.client(KNOWN["api_key"])
        ok(
            await site.client().post(
                "/api/session", json={"email": "admin@example.com", "password": PASSWORD}
            )
        )
        ok(await admin.post("/api/chat", json={"message": "@parcel-desk and now?"}))
        assert desk.calls[0].headers["Authorization"] == "Bearer a sample token for the desk"

        [thread] = ok(await admin.get("/api/threads", params={"q": "überweisung meine"}))
        asked, answered, *_ = ok(await admin.get(f"/api/threads/{thread['thread_id']}"))["messages"]
        assert (await admin.get(f"/api/files/{asked['files'][0]['id']}")).content == b"17"
        assert (await admin.get(f"/api/files/{answered['files'][0]['id']}")).content == bytes(range(256))
        ok(await admin.post("/api/chat", json={"message": "@sizes large", "thread_id": thread["thread_id"]}))
        assert parts["agents"][1].requests[0].task_id == "task"

        [waiting] = ok(await admin.get("/api/approvals"))
        ok(await admin.post(f"/api/approvals/{waiting['id']}", json={"approve": True}))
        assert paid == [(7, "Zu klein")]


def texts_left(site):
    """Of calls, and what agents keep, which that release stored without the name of a thread."""
    queries = (select(calls).where(calls.c.request != ""), select(memories), select(actions))
    return site.hub.services.database.read(lambda db: [row for each in queries for row in db.execute(each)])


async def test_deleting_its_threads_reaches_what_agents_kept(released_url):
    async with served(ON_LOOPBACK | {"database": released_url}, **hub_parts([])) as site:
        assert len(await texts_left(site)) == 10
        for thread in await site.hub.services.database.read(lambda db: db.execute(select(threads)).all()):
            owner = Asker(thread.user_id, thread.tenant)
            await site.hub.threads.delete(owner, thread.id, withdraw=True)
        assert await texts_left(site) == []


async def test_text_that_its_deletions_left_behind_is_erased(tmp_path):
    url = unpacked(tmp_path, "WAL")
    with closing(sqlite3.connect(tmp_path / "hub.db")) as database:
        database.executescript("PRAGMA foreign_keys=ON; DELETE FROM threads")

    async with served(ON_LOOPBACK | {"database": url}, **hub_parts([])) as site:

        async def is_erased():
            return not await texts_left(site)

        await until(is_erased)


async def test_its_backup_restores_with_pending_approvals_void(database_url, tmp_path, monkeypatch):
    if database_url != unpacked(tmp_path, "DELETE"):
        restore_backup(tmp_path / "hub.db", database_url)
        monkeypatch.setenv("TRUNKLINE_SECRET_KEY", KNOWN["key_file"])
    async with served(ON_LOOPBACK | {"database": database_url}, **hub_parts([])) as site:
        admin = site.client(KNOWN["api_key"])
        assert len(ok(await admin.get("/api/threads"))) == len(KNOWN["answers"]["threads"])
        assert ok(await admin.get("/api/approvals")) == []


async def test_its_users_have_no_groups_until_they_are_given_some(released_url):
    async with served(ON_LOOPBACK | {"database": released_url}, **hub_parts([])) as site:
        admin = site.client(KNOWN["api_key"])
        for user in ok(await admin.get("/api/users")):
            changed = ok(await admin.patch(f"/api/users/{user['id']}", json={"groups": ["finance"]}))
            assert (user["groups"], changed) == ([], user | {"groups": ["finance"]})


async def test_what_its_users_spent_this_month_counts_towards_their_budgets(released_url):
    with make_engine(released_url).begin() as connection:
        # The sample has no tokens, and no month can begin after this time.
        rows = connection.execute(
            text("UPDATE usage SET input_tokens = 5, output_tokens = 2, at = 1e11")
        ).rowcount
    async with Database(released_url) as database:
        totals = await database.read(lambda db: db.scalars(select(user_spending.c.tokens)).all())
    assert sum(totals) == 7 * rows > 0
