"""SCIM, as its conformance suite checks it, and as the documentation of Entra and Okta shows it."""

import asyncio
import json

import httpx2
import pytest
from scim2_client.engines.httpx2 import SyncSCIMClient
from scim2_tester import Status, check_server

from tests.specialist.refunds import refunds
from tests.support.accounts import PASSWORD, served
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from trunkline.store.users import change_user

CORE = "urn:ietf:params:scim:schemas:core:2.0:"
ENTERPRISE = "urn:ietf:params:scim:schemas:extension:enterprise:2.0:User"


class Directory:
    """A company's directory, with an admin's key."""

    def __init__(self, admin):
        self.admin = admin

    async def call(self, method, path, body=None, status=None, **params):
        headers = {"Content-Type": "application/scim+json; charset=utf-8"}
        reply = await self.admin.request(method, f"/scim/v2{path}", json=body, params=params, headers=headers)
        assert reply.status_code == status if status else reply.is_success, reply.text
        if reply.content:
            assert reply.headers["content-type"] == "application/scim+json"
            return reply.json()
        return None

    async def add(self, kind, status=201, **attributes):
        return await self.call("POST", f"/{kind}s", {"schemas": [CORE + kind], **attributes}, status)

    async def patch(self, path, *operations, status=None):
        body = {"schemas": ["urn:ietf:params:scim:api:messages:2.0:PatchOp"], "Operations": operations}
        return await self.call("PATCH", path, body, status)

    async def activate(self, user_id, active, status=None):
        operation = {"op": "Replace", "path": "active", "value": str(active)}
        return await self.patch(f"/Users/{user_id}", operation, status=status)

    async def find(self, kind, text):
        return [found["id"] for found in (await self.call("GET", f"/{kind}s", filter=text))["Resources"]]

    async def members(self, group):
        found = await self.call("GET", f"/Groups/{group['id']}")
        return {member["value"] for member in found.get("members", ())}


@pytest.fixture
async def scim(site):
    return Directory(await site.user("sync@example.com", role="admin"))


async def test_the_conformance_suite_finds_nothing(quick_site):
    site = quick_site
    admin = await site.user("sync@example.com", role="admin")

    def check():
        headers = {"Authorization": f"Bearer {admin.key}"}
        with httpx2.Client(
            base_url=f"{site.url}/scim/v2", headers=headers, timeout=60, trust_env=False
        ) as http:
            return check_server(SyncSCIMClient(http), seed=1)

    results = await asyncio.to_thread(check)
    faults = [it for it in results if it.status in (Status.ERROR, Status.CRITICAL, Status.DEVIATION)]
    assert [f"{it.title}: {it.reason}" for it in faults] == []
    assert sum(it.status == Status.SUCCESS for it in results) > 100


async def test_a_user_as_entra_keeps_one(scim):
    assert await scim.find("User", 'userName eq "AB1234"') == []
    given = {
        "userName": "AB1234",
        "externalId": "ann",
        "active": True,
        "emails": [{"primary": True, "type": "work", "value": "Ann@Corp.local"}],
        "meta": {"resourceType": "User"},
        "roles": [],
    }
    custom = "urn:ietf:params:scim:schemas:extension:Custom:2.0:User"
    schemas = [CORE + "User", ENTERPRISE, custom]
    user = await scim.add(
        "User", schemas=schemas, **given, **{custom: {"tag": "x"}, ENTERPRISE: {"manager": "m1"}}
    )
    assert user["emails"] == given["emails"]
    for text in (
        'userName eq "ab1234"',
        'externalId eq "ann"',
        'emails[type eq "work"].value eq "ann@corp.local"',
        'emails.value eq "ANN@corp.local" and externalId eq "ann"',
        f'id eq "{user["id"]}" and userName eq "AB1234"',
        'userName sw "ab" or userName eq "nobody"',
    ):
        assert await scim.find("User", text) == [user["id"]], text
    assert (await scim.add("User", 409, userName="ab1234"))["scimType"] == "uniqueness"
    assert (await scim.add("User", 409, **given | {"userName": "other"}))["scimType"] == "uniqueness"

    changed = await scim.patch(
        f"/Users/{user['id']}",
        {"op": "Replace", "path": 'emails[type eq "work"].value', "value": "anna@corp.local"},
        {"op": "Add", "path": 'phoneNumbers[type eq "mobile"].value', "value": "55555555555"},
        {"op": "Add", "path": 'addresses[type eq "work"].locality', "value": "Oslo"},
        {"op": "Add", "path": f"{ENTERPRISE}:manager", "value": "m2"},
        {"op": "Add", "path": f"{custom}:tag", "value": "y"},
        {"op": "Add", "path": 'roles[primary eq "True"].value', "value": "admin"},
        {"op": "replace", "value": {"name.givenName": "Anna", f"{ENTERPRISE}:employeeNumber": "7"}},
    )
    assert changed["phoneNumbers"] == [{"type": "mobile", "value": "55555555555"}]
    assert changed["name"] == {"givenName": "Anna"}
    assert changed[ENTERPRISE] == {"employeeNumber": "7", "manager": {"value": "m2"}}
    changed = await scim.patch(f"/Users/{user['id']}", {"op": "Remove", "path": f"{ENTERPRISE}:manager"})
    assert changed[ENTERPRISE] == {"employeeNumber": "7"}
    [account] = (await scim.admin.get("/api/users", params={"q": "anna"})).json()
    assert (account["email"], account["role"]) == ("anna@corp.local", "user")

    await scim.call("DELETE", f"/Users/{user['id']}", status=204)
    await scim.call("GET", f"/Users/{user['id']}", status=404)
    assert (await scim.add("User", **given))["id"] != user["id"]


async def test_a_user_as_okta_keeps_one(site, scim):
    user = await scim.add(
        "User", userName="bo@okta.local", groups=[], password=PASSWORD, name={"middleName": ""}
    )
    assert user["active"] is True
    [row] = await site.hub.services.database.read(
        lambda db: db.exec_driver_sql("SELECT * FROM users").all()[1:]
    )
    assert PASSWORD not in repr(row)
    replaced = await scim.call("PUT", f"/Users/{user['id']}", user | {"title": "Buyer", "groups": []})
    assert replaced["title"] == "Buyer"
    off = await scim.patch(f"/Users/{user['id']}", {"op": "replace", "value": {"active": False}})
    assert off["active"] is False
    silent = {"schemas": user["schemas"], "userName": user["userName"]}
    assert (await scim.call("PUT", f"/Users/{user['id']}", silent))["active"] is False

    for number in range(3):
        await scim.add("User", userName=f"u{number}")
    pages = [await scim.call("GET", "/Users", startIndex=start, count=2) for start in (1, 3, 5, 10**30)]
    assert [(page["totalResults"], page["itemsPerPage"]) for page in pages] == [
        (5, 2),
        (5, 2),
        (5, 1),
        (5, 0),
    ]
    assert len({user["id"] for page in pages for user in page["Resources"]}) == 5


async def test_members_come_and_go_in_every_dialect(site, scim):
    ann = await site.user("ann@example.com")
    a = ann.asker.id
    b, c = [(await scim.add("User", userName=name))["id"] for name in "bc"]
    entra = [CORE + "Group", "http://schemas.microsoft.com/2006/11/ResourceManagement/ADSCIM/2.0/Group"]
    group = await scim.add("Group", schemas=entra, displayName="Finance", externalId="f", members=[])
    path = f"/Groups/{group['id']}"
    await scim.add("Group", 409, displayName="Finance")
    everyone = {
        "op": "Add",
        "path": "members",
        "value": [{"$ref": None, "value": it} for it in (a, b, c, "gone")],
    }
    for operation, left in (
        ({"op": "Remove", "path": "members", "value": [{"$ref": None, "value": a}]}, {b, c}),
        ({"op": "remove", "path": "members", "value": [{"value": b, "display": "b"}]}, {a, c}),
        ({"op": "remove", "path": f'members[value eq "{c}"]'}, {a, b}),
        ({"op": "remove", "path": 'members[value eq "gone"]'}, {a, b, c}),
        ({"op": "remove", "path": "members", "value": []}, {a, b, c}),
        ({"op": "remove", "path": "members"}, set()),
        ({"op": "replace", "path": "members", "value": [{"value": b, "display": "b"}]}, {b}),
        ({"op": "replace", "value": {"id": group["id"], "displayName": "admin"}}, {a, b, c}),
    ):
        await scim.patch(path, everyone, status=204)
        await scim.patch(path, operation, status=204)
        assert await scim.members(group) == left, operation

    me = (await ann.get("/api/me")).json()["user"]
    assert (me["groups"], me["role"]) == (["admin"], "user")
    await Directory(ann).call("GET", "/Users", status=403)
    assert await scim.find("Group", f'id eq "{group["id"]}" and members[value eq "{a}"]') == [group["id"]]
    assert await scim.find("Group", f'displayName eq "admin" and members eq "{a}"') == [group["id"]]
    assert "members" not in await scim.call("GET", path, excludedAttributes="members")
    await scim.call("DELETE", path, status=204)
    assert (await ann.get("/api/me")).json()["user"]["groups"] == []


async def test_changes_at_once_all_hold(scim):
    replies = await asyncio.gather(
        *(
            scim.admin.post("/scim/v2/Users", json={"schemas": [CORE + "User"], "userName": n})
            for n in "aaabcd"
        )
    )
    assert sorted(reply.status_code for reply in replies) == [201] * 4 + [409] * 2
    ids = {reply.json()["id"] for reply in replies if reply.is_success}
    group = await scim.add("Group", displayName="it")
    adding = [{"op": "add", "path": "members", "value": [{"value": each}]} for each in ids]
    await asyncio.gather(*(scim.patch(f"/Groups/{group['id']}", operation) for operation in adding))
    assert await scim.members(group) == ids


async def test_deactivating_ends_sessions_and_keys_for_good(site, scim):
    ann = await site.user("ann@example.com")
    browser = await site.browser(ann)
    # The directory knows her by another name, and gets the account that she has.
    user = await scim.add("User", userName="A1", emails=[{"value": "ann@example.com"}])
    assert user["id"] == ann.asker.id
    assert [(await each.get("/api/threads")).status_code for each in (ann, browser)] == [200, 200]
    for active in (False, True):
        assert (await scim.activate(user["id"], active))["active"] is active
        assert [(await each.get("/api/threads")).status_code for each in (ann, browser)] == [401, 401]
    await scim.admin.patch(f"/api/users/{user['id']}", json={"disabled": True})
    assert (await scim.patch(f"/Users/{user['id']}", {"op": "add", "path": "title", "value": "x"}))[
        "active"
    ] is False


async def test_only_an_admin_enables_a_user_whom_an_admin_disabled(site, scim):
    ann = await site.user("ann@example.com")
    path = f"/Users/{ann.asker.id}"
    await scim.admin.patch(f"/api/users/{ann.asker.id}", json={"disabled": True})

    taken_over = await scim.add("User", userName="ab12", emails=[{"value": "ann@example.com"}], active=True)
    assert (taken_over["id"], taken_over["active"]) == (ann.asker.id, False)
    assert (await scim.activate(ann.asker.id, True))["active"] is False
    assert (await scim.call("PUT", path, taken_over | {"active": True}))["active"] is False
    assert (await scim.patch(path, {"op": "add", "path": "title", "value": "x"}))["active"] is False
    assert (await ann.get("/api/threads")).status_code == 401

    await scim.admin.patch(f"/api/users/{ann.asker.id}", json={"disabled": False})
    assert (await ann.get("/api/threads")).status_code == 200  # No sync has revoked her key.

    await scim.activate(ann.asker.id, False)
    await scim.admin.patch(f"/api/users/{ann.asker.id}", json={"disabled": True})
    assert (await scim.activate(ann.asker.id, True))["active"] is False


@pytest.mark.parametrize("how", ["disabled", "deactivated", "removed", "disabled as the turn ended"])
async def test_nobody_approves_what_someone_asked_for_who_has_left(how, database_url):
    specialist, paid = refunds()
    async with served({"database": database_url}, agents=[specialist]) as site:
        scim = Directory(boss := await site.user("boss@example.com", role="admin"))
        ann = await site.user("ann@example.com")
        turn = (await ann.post("/api/chat", json={"message": "500", "agent": "refunds"})).json()
        await site.hub.decide(turn["pending"][0]["id"], True, user=ann.asker)
        [waiting] = (await boss.get("/api/approvals")).json()

        path = f"/api/users/{ann.asker.id}"
        if how == "disabled":
            await boss.patch(path, json={"disabled": True})
            await boss.patch(path, json={"disabled": False})
        elif how == "deactivated":
            await scim.activate(ann.asker.id, False)
        elif how == "removed":
            await boss.delete(path)
        else:
            await site.hub.services.database.write(lambda db: change_user(db, ann.asker, disabled=True))

        reply = await boss.post(f"/api/approvals/{waiting['id']}", json={"approve": True})
        assert reply.status_code == (404 if how == "removed" else 409), reply.text
        assert paid == []
        if how != "disabled as the turn ended":
            assert (await boss.get("/api/approvals")).json() == []
            assert "approval.withdrawn" in (await boss.get("/api/audit")).text


async def test_a_key_reaches_only_its_tenant(site, scim):
    user = await scim.add("User", userName="ann@example.com")
    group = await scim.add("Group", displayName="it")
    other = Directory(await site.user("boss@example.org", "other", "admin"))
    for path, body in ((f"/Users/{user['id']}", user), (f"/Groups/{group['id']}", group)):
        for method in ("GET", "PUT", "DELETE"):
            await other.call(method, path, body if method == "PUT" else None, 404)
        await other.patch(path, {"op": "add", "path": "externalId", "value": "x"}, status=404)
    assert await other.find("User", 'userName eq "ann@example.com"') == []
    assert (await other.call("POST", "/.search", {}))["totalResults"] == 1
    assert (
        await other.members(await other.add("Group", displayName="it", members=[{"value": user["id"]}]))
        == set()
    )
    await other.add("User", userName="ann@example.com")
    await Directory(site.client()).call("GET", "/Users", status=401)


async def test_the_last_admin_is_not_shut_out(site, scim):
    boss = await site.user("boss@example.com", role="admin")
    await site.browser(boss)
    for kept in (scim.admin, boss):
        assert "admin" in (await scim.activate(kept.asker.id, False, 409))["detail"]
        await scim.call("DELETE", f"/Users/{kept.asker.id}", status=409)
        assert (await kept.get("/api/users")).status_code == 200
    await site.browser(await site.user("next@example.com", role="admin"))
    await scim.activate(boss.asker.id, False)


async def test_bad_requests_get_errors_in_scims_shape(scim):
    user = await scim.add("User", userName="ann")
    for name in ("", "a\nb", "x" * 300, "a\0"):
        await scim.add("User", 400, userName=name)
        await scim.add("Group", 400, displayName=name)
    for text in (
        "userName eq",
        "(" * 900 + "id pr" + ")" * 900 + "x",
        "nothing eq 1",
        'userName eq "\\u0000"',
        'userName eq "\\ud800"',
    ):
        assert (await scim.call("GET", "/Users", status=400, filter=text))["scimType"] == "invalidFilter"
    await scim.activate(user["id"], "Perhaps", 400)
    await scim.patch(f"/Users/{user['id']}", {"op": "move", "path": "title"}, status=400)
    await scim.call("POST", "/Users", [], 400)
    await scim.call("GET", "/Users", status=400, count="many")
    await scim.add("User", 413, userName="big", title="x" * 100_000)
    roles = [{"value": str(number)} for number in range(201)]
    await scim.add("User", 413, userName="big", roles=roles)
    adding, removing = {"op": "add", "path": "roles", "value": roles}, {"op": "remove", "path": "roles"}
    await scim.patch(f"/Users/{user['id']}", adding, removing, status=413)
    group = await scim.add("Group", displayName="staff")
    await scim.patch(f"/Groups/{group['id']}", *[{"op": "remove", "path": "members"}] * 21, status=413)
    assert (await scim.call("GET", "/Users"))["totalResults"] == 2


async def test_a_filter_may_escape_any_character(scim):
    for name in ("corp\\ud800", "\N{FOX FACE}"):
        user = await scim.add("User", userName=name)
        assert await scim.find("User", f"userName eq {json.dumps(name)}") == [user["id"]]


async def test_a_user_with_no_address_goes_by_their_user_name(site, scim):
    user = await scim.add("User", userName="AB1234")
    listed = {each["id"]: each for each in (await scim.admin.get("/api/users")).json()}[user["id"]]
    assert (listed["email"], listed["user_name"]) == (None, "ab1234")
    assert (await site.hub.accounts.directory.find("default", "AB1234")).id == user["id"]
    assert (await scim.admin.post(f"/api/users/{user['id']}/link")).status_code == 409


@pytest.mark.parametrize("by_scim", [True, False])
async def test_deactivating_a_user_stops_their_running_turn_and_no_other(database_url, by_scim):
    release = asyncio.Event()
    agent = FakeAgent("Orders", [release, "Shipped."])
    async with served({"database": database_url}, agents=[agent]) as site:
        scim = Directory(await site.user("sync@example.com", role="admin"))
        ann = await site.user("ann@example.com")
        question = {"message": "@Orders hello"}
        hers, other = (asyncio.create_task(it.post("/api/chat", json=question)) for it in (ann, scim.admin))
        await until(lambda: len(agent.requests) == 2)
        if by_scim:
            await scim.activate(ann.asker.id, False)
        else:
            await scim.admin.patch(f"/api/users/{ann.asker.id}", json={"disabled": True})
        assert (await asyncio.wait_for(hers, 20)).json()["outcome"] == "stopped"
        release.set()
        assert "Shipped." in (await other).json()["reply"]
