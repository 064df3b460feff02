"""Searching and exporting the audit log."""

import csv
import io

from tests.support.accounts import served
from tests.support.hubs import FakeAgent


async def test_a_search_matches_people_actions_and_times_in_one_tenant(database_url):
    async with served({"database": database_url}, agents=[FakeAgent("shop")]) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await site.user("bob@b.example", tenant="other")
        await bob.post("/api/chat", json={"message": "@shop Hello"})

        async def found(**search):
            entries = (await ann.get("/api/audit", params=search)).json()["entries"]
            return sorted(entry["action"] for entry in entries)

        assert await found(person="Bob@") == ["agent.called", "key.created", "user.added"]
        assert await found(action="agent", since="2001-01-01") == ["agent.called"]
        assert await found(person="%") == await found(until="2001-01-01") == []
        assert await found(since="9999-12-31") == []
        for search in ({"since": "soon"}, {"person": "\0"}):
            assert (await ann.get("/api/audit", params=search)).status_code in (400, 422)
        [used] = (await bob.get("/api/usage?by=key")).json()["rows"]
        assert used["label"] == f"Unnamed key …{bob.key[-4:]} (bob@a.example)"


async def test_an_address_finds_what_others_did_with_that_persons_data_even_after_their_removal():
    async with served(agents=[FakeAgent("shop")]) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        turn = (await bob.post("/api/chat", json={"message": "@shop Hello"})).json()
        await ann.patch("/api/tenant", json={"inspect_content": True})
        await ann.get(f"/api/inspect/turns/{turn['turn_id']}")
        await ann.delete(f"/api/keys/{bob.asker.key_id}")
        await ann.delete(f"/api/users/{bob.asker.id}")

        entries = (await ann.get("/api/audit?person=bob@a.example")).json()["entries"]
        assert {"turn.read", "key.revoked"} <= {entry["action"] for entry in entries}


async def test_an_export_has_every_page_and_no_formula(monkeypatch):
    monkeypatch.setattr("trunkline.hub.accounts.audit_export.PAGE", 2)
    async with served() as site:
        ann = await site.user("ann@a.example", role="admin")
        for name in ("=1+1", "+1", "-1", "@SUM(1)", 'a;"=1'):
            await ann.post("/api/keys", json={"name": name})

        export = await ann.get("/api/audit/export?action=key.created")

        rows = csv.DictReader(io.StringIO(export.content.decode("utf-8-sig")))
        names = {row["key"].partition(" …")[0] for row in rows}
        assert names == {"'=1+1", "'+1", "'-1", "'@SUM(1)", "a;'\"=1", "Unnamed key"}
        bob = await site.user("bob@a.example")
        assert (await bob.get("/api/audit/export")).status_code == 403
