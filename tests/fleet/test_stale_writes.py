"""A write that says what it was based on never undoes a newer one."""

import asyncio

from tests.support.accounts import served
from tests.web.administering import LOOPBACK, add, parcels


async def test_of_two_writes_that_are_based_on_one_version_the_second_is_refused(database_url):
    async with parcels() as (url, *_), served(LOOPBACK | {"database": database_url}) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await add(ann, url)
        forms = {
            f"/api/users/{bob.asker.id}": lambda word: {"attributes": {"team": word}},
            "/api/agents/parcels": lambda word: {"examples": [word]},
            "/api/tenant": lambda word: {"instructions": word},
        }
        for path, form in forms.items():
            seen = {"If-Match": (await ann.get(path)).headers["ETag"]}
            replies = await asyncio.gather(*(ann.patch(path, json=form(w), headers=seen) for w in "ab"))
            [saved] = [reply for reply in replies if reply.is_success]
            assert (await ann.patch(path, json=form("c"), headers=seen)).status_code == 412
            assert (await ann.get(path)).headers["ETag"] == saved.headers["ETag"]

            weak = {"If-Match": f"W/{saved.headers['ETag']}"}
            for headers in (weak, {"If-Match": "*"}, {}):
                assert (await ann.patch(path, json=form("d"), headers=headers)).is_success


async def test_a_stale_budget_is_refused(database_url):
    async with served({"database": database_url}) as site:
        ann = await site.user("ann@a.example", role="admin")
        seen = {"If-Match": (await ann.get("/api/budget")).headers["ETag"]}
        replies = await asyncio.gather(
            *(ann.put("/api/budget", json={"tokens": n}, headers=seen) for n in (5, 6))
        )
        assert sorted(reply.status_code for reply in replies) == [200, 412]
        [saved] = [reply.json()["own"] for reply in replies if reply.is_success]
        assert (await ann.get("/api/budget")).json()["own"] == saved


async def test_what_has_changed_since_it_was_seen_is_not_removed(database_url):
    async with parcels() as (url, *_), served(LOOPBACK | {"database": database_url}) as site:
        ann = await site.user("ann@a.example", role="admin")
        bob = await site.user("bob@a.example")
        await add(ann, url)
        changes = {
            f"/api/users/{bob.asker.id}": {"role": "staff"},
            "/api/agents/parcels": {"roles": ["staff"]},
        }
        for path, change in changes.items():
            seen = (await ann.get(path)).headers["ETag"]
            current = (await ann.patch(path, json=change)).headers["ETag"]
            assert (await ann.delete(path, headers={"If-Match": seen})).status_code == 412
            assert (await ann.delete(path, headers={"If-Match": current})).status_code == 204
