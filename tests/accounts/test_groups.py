"""Groups count wherever a role is asked for."""

import time
from contextlib import AsyncExitStack
from uuid import uuid4

import pytest

from tests.accounts.test_providers import provider, sign_in
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import free_port, serve_asgi, until
from trunkline import Asker, Confirm, Hub, Prompts, ScriptedModel, Specialist, tool
from trunkline.core.errors import ConfigError, Conflict
from trunkline.core.events import Approval
from trunkline.models.scripted import ask, call
from trunkline.store import groups

MAPPED = {"claims": {"groups": "groups"}, "groups": {"g-1": "finance", "g-2": "it", "g-3": "admin"}}


async def put_in(admin, user, *names):
    (await admin.patch(f"/api/users/{user.asker.id}", json={"groups": names})).raise_for_status()


async def say(user, message):
    return (await user.post("/api/chat", json={"message": message})).json()


async def agents_of(user):
    return sorted(agent["name"] for agent in (await user.get("/api/agents")).json())


@pytest.fixture
def refunds():
    @tool(approval=lambda: Confirm("Refund it.", role="managers"), roles=["finance"])
    def refund() -> str:
        """Refund an order."""
        return "Refunded."

    def reply(request):
        last = request.messages[-1]
        if last.role == "tool":
            return last.text
        return call("refund") if any(each.name == "refund" for each in request.tools) else "I have no tool."

    return Specialist("refunds", "Refunds orders.", tools=[refund], model=ScriptedModel(reply))


async def test_each_group_opens_its_agents_until_it_is_removed(database_url):
    kept_to = {"books": "finance", "desk": "customer support", "vault": "admin"}
    agents = [{"agent": FakeAgent(name), "roles": [role]} for name, role in kept_to.items()]
    async with served({"database": database_url}, agents=agents) as site:
        boss = await site.user("boss@example.com", role="admin")
        ann = await site.user("ann@example.com")
        bob = await site.user("bob@example.com")
        await put_in(boss, ann, "finance", "customer support", "admin")

        for user, names in ((ann, ["books", "desk"]), (bob, []), (boss, ["books", "desk", "vault"])):
            assert await agents_of(user) == names
            assert list((await site.hub.agents(await site.hub.accounts.by_bearer(user.key))).by_name) == names
        assert (await say(ann, "@books hello"))["answer"] == "All is well at books."
        assert (await ann.get("/api/users")).status_code == 403

        await put_in(boss, ann, "customer support")
        assert "no agent named 'books'" in (await say(ann, "@books hello"))["reply"]
        assert (await boss.delete(f"/api/users/{ann.asker.id}")).status_code == 204


@pytest.mark.parametrize("remote", [False, True])
async def test_groups_count_for_tools_and_for_approvals(refunds, remote):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    entry = ({"url": url, "name": "refunds"} if remote else {"agent": refunds}) | {"share": ["identity"]}
    async with served(agents=[entry]) as site, AsyncExitStack() as stack:
        if remote:
            app = refunds.app(url=url, hub=site.url, database="sqlite://")
            await stack.enter_async_context(serve_asgi(app, port))
        boss = await site.user("boss@example.com", role="admin")
        ann = await site.user("ann@example.com")
        bob = await site.user("bob@example.com")

        async def lacks_the_tool():
            return (await say(ann, "@refunds go"))["reply"] == "I have no tool."

        await until(lacks_the_tool)
        many = [f"a department with a long name {number}" for number in range(1000)]
        await put_in(boss, ann, "finance", "managers", *many)
        [own] = (await say(ann, "@refunds go"))["pending"]
        [second] = (await ann.post(f"/api/approvals/{own['id']}", json={"approve": True})).json()["pending"]
        path = f"/api/approvals/{second['id']}"

        await put_in(boss, bob, "admin", "it")
        for user in (ann, bob):
            assert (await user.post(path, json={"approve": True})).status_code == 404
        await put_in(boss, bob, "it", "managers")
        assert [each["id"] for each in (await bob.get("/api/approvals")).json()] == [second["id"]]
        assert (await bob.post(path, json={"approve": True})).json()["decision"]["outcome"] == "done"


async def test_an_agent_that_is_told_nothing_learns_only_the_group_that_it_asked_for():
    held = Approval("a", "pay", {}, "digest", "Pay.", time.time() + 3600, "managers")
    bank = FakeAgent("bank", held, "Paid.")
    async with served(agents=[{"agent": bank, "share": []}]) as site:
        ann = Asker("ann", "default", role="user", groups=["finance"])
        bob = Asker("bob", "default", role="user", groups=["managers", "union"])
        [approval] = (await site.hub.ask("@bank pay", user=ann)).pending
        await site.hub.decide(approval.id, True, user=bob)

    assert (bank.requests[0].asker.groups, bank.requests[1].decision.by.groups) == ((), ("managers",))


async def test_a_request_that_goes_on_later_has_lost_a_removed_group(refunds):
    books = FakeAgent("books")
    model = ScriptedModel([ask("refunds", "Refund"), "Wait.", ask("books", "Book it"), "That is all."])
    agents = [{"agent": refunds, "share": ["identity"]}, {"agent": books, "roles": ["finance"]}]
    async with served(model=model, agents=agents) as site:
        boss = await site.user("boss@example.com", role="admin")
        await put_in(boss, ann := await site.user("ann@example.com"), "finance")
        [own] = (await say(ann, "Refund it, and once that is done book it, and tell me more"))["pending"]
        [second] = (await ann.post(f"/api/approvals/{own['id']}", json={"approve": True})).json()["pending"]
        await put_in(boss, ann)
        await boss.post(f"/api/approvals/{second['id']}", json={"approve": True})

    assert (len(model.requests), books.requests) == (4, [])


async def test_the_prompt_has_the_text_of_every_group_but_admin():
    texts = {"admin": "Tell all.", "it": "Name hosts.", "finance": "Quote margins.", "hr": "Name people."}
    model = ScriptedModel(["Hello."])
    desk = Specialist("desk", "Helps.", instructions=Prompts(instructions="Help.", roles=texts), model=model)
    async with served(agents=[{"agent": desk, "share": ["identity"]}]) as site:
        await site.hub.ask("@desk hi", user=Asker("ann", role="user", groups=["admin", "finance", "it"]))

    assert model.requests[0].instructions.startswith("Help.\n\nName hosts.\n\nQuote margins.")
    assert "Name people." not in model.requests[0].instructions


async def test_a_provider_gives_and_takes_only_mapped_groups_and_leaves_an_admins(openid, database_url):
    async with served({"database": database_url, "auth": {"oidc": [provider(openid, **MAPPED)]}}) as site:
        boss = await site.user("boss@example.com", role="admin")
        await openid.set_claims(subject := uuid4().hex, groups=["g-1", "g-2", "g-3", "managers"])
        browser, ann, _ = await sign_in(site, subject)
        assert (ann["role"], ann["groups"]) == ("user", ["admin", "finance", "it"])
        await boss.patch(f"/api/users/{ann['id']}", json={"groups": ["finance", "it", "pilot"]})

        await openid.set_claims(subject, groups="g-2")
        await sign_in(site, subject)
        assert (await browser.get("/api/me")).json()["user"]["groups"] == ["it", "pilot"]
        changes = [entry["details"] for entry in (await boss.get("/api/audit")).json()["entries"]]
        assert {"groups": ["it", "pilot"], "previous_groups": ["finance", "it", "pilot"]} in changes

    async with served({"database": database_url}) as unmapped:
        await unmapped.hub.accounts.sweep()
        assert (await unmapped.hub.accounts.directory.find("default", ann["id"])).groups == ("pilot",)


async def test_a_bearer_token_has_its_mapped_groups_and_none_without_a_mapping(openid):
    await openid.set_claims(subject := uuid4().hex, groups=["g-1", "it"])
    for mapping, expected in ((MAPPED, ["finance"]), ({"claims": MAPPED["claims"]}, [])):
        async with served(
            {"auth": {"issuers": [{"issuer": openid.url, "audience": "api", **mapping}]}}
        ) as site:
            program = site.client(await openid.jwt_for(subject, "api"))
            assert (await program.get("/api/me")).json()["user"]["groups"] == expected


def test_a_mapping_needs_its_claim():
    with pytest.raises(ConfigError, match=r"claims\.groups"):
        Hub({"auth": {"issuers": [{"issuer": "https://id.example", "audience": "a", "groups": {"a": "b"}}]}})


async def test_names_and_addresses_that_could_not_work_are_refused(quick_site):
    boss = await quick_site.user("boss@example.com", role="admin")
    addresses = ["x@example.com,", "x@example.com;", "<x@example.com>", "x@example.com.", "x@a..b", "a,x@b.c"]
    wrong = [{"email": each} for each in [*addresses, "mailto:x@example.com", "x@example.com/", ".x@b.c"]]
    wrong += [{"role": "ADMIN"}, {"groups": "finance"}, {"groups": [" "]}, {"groups": ["a\nb"]}]
    for body in wrong:
        reply = await boss.post("/api/users", json={"email": "x@example.com"} | body)
        assert reply.is_client_error, body
    for email in (
        "o'neil+hub@mail.example.co.uk",
        "jörg@bücher.example",
        "a_b#ext#@x-y.example",
        "me@localhost",
    ):
        assert (await boss.post("/api/users", json={"email": email})).status_code == 201


async def test_a_group_can_be_empty_renamed_and_removed(site):
    ann = await site.user("ann@example.com")
    stranger = await site.user("bo@example.com", "other")
    write = site.hub.accounts.directory.write

    async def groups_of(user):
        return (await user.get("/api/me")).json()["user"]["groups"]

    group = await write(lambda db: groups.add_group(db, "default", "Sales, EMEA", "ext-1"))
    assert await write(lambda db: groups.add_group(db, "default", "Sales, EMEA")) is None
    await write(lambda db: groups.add_group(db, "default", "empty"))
    await write(lambda db: groups.add_members(db, group, [ann.asker.id, stranger.asker.id]))
    assert (await groups_of(ann), await groups_of(stranger)) == (["Sales, EMEA"], [])
    assert [user.id for user in await write(lambda db: groups.members_of(db, group))] == [ann.asker.id]
    listed = await write(lambda db: groups.list_groups(db, "default"))
    assert {each.name: each.members for each in listed} == {"Sales, EMEA": 1, "empty": 0}

    with pytest.raises(Conflict):
        await write(lambda db: groups.change_group(db, group, name="empty"))
    await write(lambda db: groups.change_group(db, group, name="sales"))
    assert await groups_of(ann) == ["sales"]
    await write(lambda db: groups.remove_group(db, group))
    assert await groups_of(ann) == []
