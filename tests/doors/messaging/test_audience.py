"""Whose history an answer draws on, and who reads it."""

import asyncio
import sqlite3
from contextlib import closing
from copy import deepcopy

from tests.doors.messaging.steps import mention, read_by, settled
from tests.support.hubs import FakeAgent
from tests.support.servers import until
from tests.support.slack import shown
from trunkline import ScriptedModel, semantic_layer
from trunkline.core.events import File, Notice, SignIn

LAYER = """
name: sales
tables: {sales: {}}
metrics:
  revenue: {table: sales, aggregate: sum, sql: amount}
row_filters:
  - {columns: [sales.region], equals: region}
"""


def seen(request):
    return " ".join(message.text for message in request.messages)


async def open_channel(slack, site, *members):
    admin = await site.member("boss", "admin")
    channel = slack.add_channel(admin.in_slack, *(member.in_slack for member in members))
    await slack.say(admin.in_slack, mention("open channel"), channel)
    await shown(slack, admin.in_slack, "in public")
    return admin, channel


async def test_each_author_in_a_thread_has_a_history_of_their_own(slack, open_site):
    site = await open_site(model=(model := ScriptedModel(["One.", "Two.", "Three."])))
    ann, bob = (await site.member("ann")).in_slack, (await site.member("bob")).in_slack
    channel = slack.add_channel(ann, bob)

    thread = await slack.say(ann, mention("My word is walnut"), channel)
    await shown(slack, ann, "One.")
    await slack.say(bob, mention("Mine is pecan"), channel, thread_ts=thread)
    await shown(slack, bob, "Two.")
    await slack.say(ann, mention("And now?"), channel, thread_ts=thread)
    await shown(slack, ann, "Three.")

    words = [("walnut" in seen(it), "pecan" in seen(it)) for it in model.requests]
    assert words == [(True, False), (False, True), (True, False)]
    assert "One." not in read_by(slack, bob)


async def test_quick_messages_keep_their_order_and_new_starts_afresh(slack, open_site):
    site = await open_site(model=(model := ScriptedModel(["One.", "Two.", "Three."])))
    ann = (await site.member("ann")).in_slack

    for text in ("walnut", "pecan", "New", "almond"):
        await slack.say(ann, text)
    await until(lambda: len(model.requests) == 3)

    asked = {request.messages[-1].text: seen(request) for request in model.requests}
    assert "walnut" in asked["pecan"]
    assert "walnut" not in asked["almond"]


async def test_only_the_askers_click_shares_and_only_once_and_no_private_notice(slack, open_site):
    reply = ["Sales are 43.", Notice("warning", "For your eyes."), File("sales.csv", "text/csv", b"43")]
    site = await open_site(agents=[FakeAgent("sales", reply)])
    ann, bob = (await site.member("ann")).in_slack, (await site.member("bob")).in_slack
    channel = slack.add_channel(ann, bob)
    await slack.say(ann, mention("@sales total"), channel)
    answer = await shown(slack, ann, "Share in the channel")
    await settled(site.hub)
    assert slack.seen_by(bob) == []
    as_sent = deepcopy(answer)

    await slack.click(bob, as_sent, "Share in the channel")
    await shown(slack, bob, "for someone else")
    await slack.click(ann, answer, "Share in the channel")
    await slack.click(ann, as_sent, "Share in the channel")
    await shown(slack, ann, "already shared")
    await settled(site.hub)

    assert read_by(slack, bob).count("Sales are 43.") == 1
    assert "For your eyes" not in read_by(slack, bob)
    assert "came with a warning" in read_by(slack, bob)
    assert [file.content for it in slack.seen_by(bob) for file in it.files] == [b"43"]
    assert not answer.buttons


async def test_an_answer_that_could_not_be_shared_is_kept(slack, open_site):
    site = await open_site(agents=[FakeAgent("sales", "Sales are 43.")])
    ann = (await site.member("ann")).in_slack
    await slack.say(ann, mention("@sales total"), slack.add_channel(ann))
    answer = await shown(slack, ann, "Share in the channel")
    slack.disabled["chat.postMessage"] = "restricted_action"

    await slack.click(ann, answer, "Share in the channel")

    await shown(slack, ann, "could not post that")
    assert answer.text == "Sales are 43."


async def test_an_open_channels_answer_uses_nothing_of_the_asker_but_counts_against_them(
    slack, open_site, database_url
):
    sales, payroll = FakeAgent("sales"), FakeAgent("payroll")
    agents = [{"agent": sales, "share": ["identity", "history"]}, {"agent": payroll, "roles": ["hr"]}]
    site = await open_site({"database": database_url}, agents=agents)
    ann, bob, admin = (
        await site.member("ann", "hr"),
        await site.member("bob"),
        await site.member("al", "admin"),
    )
    facts = {"groups": ["finance"], "attributes": {"region": "north"}}
    (await admin.patch(f"/api/users/{ann.asker.id}", json=facts)).raise_for_status()
    channel = slack.add_channel(ann.in_slack, bob.in_slack, admin.in_slack)
    thread = await slack.say(ann.in_slack, mention("@sales my word is walnut"), channel)
    await shown(slack, ann.in_slack, "All is well")

    await slack.say(bob.in_slack, mention("open channel"), channel)
    await shown(slack, bob.in_slack, "Only an admin")
    await slack.say(admin.in_slack, mention("open channel"), channel)
    await shown(slack, bob.in_slack, "in public")
    await slack.say(ann.in_slack, mention("@sales total"), channel, thread_ts=thread)
    await shown(slack, bob.in_slack, "All is well")
    await slack.say(ann.in_slack, mention("@payroll salaries"), channel)
    await shown(slack, bob.in_slack, "no agent named")

    private, public = sales.requests
    assert (private.asker.role, private.asker.groups) == ("hr", ("finance",))
    who = public.asker
    assert (who.email, who.role, who.groups, who.attributes, who.token) == (None, None, (), {}, None)
    assert public.asker.id != private.asker.id
    assert "walnut" not in str(public)
    assert payroll.requests == []
    usage = (await ann.get("/api/usage", params={"by": "agent"})).json()["rows"]
    assert sum(row["calls"] for row in usage) == 2
    by_user = (await admin.get("/api/usage", params={"by": "user"})).json()["rows"]
    assert {row["name"] for row in by_user} == {"ann@a.example"}
    calls = (await admin.get("/api/audit", params={"kind": "delegations"})).json()["entries"]
    assert [call["actor"] for call in calls] == ["ann@a.example"] * 2


async def test_closing_a_channel_keeps_an_answer_under_way_out_of_it(slack, open_site):
    site = await open_site(agents=[sales := FakeAgent("sales", [go_on := asyncio.Event(), "Sales are 43."])])
    ann = await site.member("ann")
    admin, channel = await open_channel(slack, site, ann)
    await slack.say(ann.in_slack, mention("@sales total"), channel)
    await until(lambda: sales.requests)

    assert [it["channel"] for it in (await admin.get("/api/messaging/channels")).json()["channels"]] == [
        channel
    ]
    (await admin.delete(f"/api/messaging/channels/slack/{channel}")).raise_for_status()
    go_on.set()

    await shown(slack, ann.in_slack, "Sales are 43.")
    assert "43" not in read_by(slack, admin.in_slack)
    actions = {entry["action"] for entry in (await admin.get("/api/audit")).json()["entries"]}
    assert {"channel.opened", "channel.closed"} <= actions


async def test_a_channel_that_is_shared_with_outsiders_is_never_open(slack, open_site):
    site = await open_site(agents=[FakeAgent("sales")])
    ann = await site.member("ann")
    admin, channel = await open_channel(slack, site, ann)
    slack.channels[channel].facts["is_ext_shared"] = True

    await slack.say(ann.in_slack, mention("@sales total"), channel)

    assert (await shown(slack, ann.in_slack, "All is well")).only_for == ann.in_slack
    assert (await admin.get("/api/messaging/channels")).json()["channels"] == []


async def test_a_guest_who_joins_in_mid_turn_closes_the_channel_and_reads_no_answer(slack, open_site):
    site = await open_site(agents=[sales := FakeAgent("sales", [go_on := asyncio.Event(), "Sales are 43."])])
    ann = await site.member("ann")
    admin, channel = await open_channel(slack, site, ann)
    await slack.say(ann.in_slack, mention("@sales total"), channel)
    await until(lambda: sales.requests)

    slack.channels[channel].members.add(guest := slack.add_user("guest", is_restricted=True))
    go_on.set()

    await shown(slack, ann.in_slack, "Sales are 43.")
    await shown(slack, guest, "I now answer each of you here privately.")
    assert "43" not in read_by(slack, guest)
    await slack.say(admin.in_slack, mention("open channel"), channel)
    await slack.until(
        lambda: [it for it in slack.seen_by(admin.in_slack) if it.only_for and "guests" in it.text]
    )
    assert (await admin.get("/api/messaging/channels")).json()["channels"] == []


async def test_a_channel_stays_open_when_slack_is_slow_to_describe_it(slack, open_site):
    slack.enterprise_id = "E0OURS"
    site = await open_site(agents=[FakeAgent("sales")])
    ann = await site.member("ann")
    admin, channel = await open_channel(slack, site, ann)
    slack.rate_limit("conversations.info", 1)

    await slack.say(ann.in_slack, mention("@sales total"), channel)

    await shown(slack, admin.in_slack, "All is well")


async def test_approvals_and_sign_ins_stay_private_in_an_open_channel(slack, open_site, refunds):
    crm = FakeAgent("crm", SignIn("Connect your account.", "https://crm.example/connect?who=1"))
    site = await open_site(agents=[refunds, crm])
    ann = await site.member("ann")
    admin, channel = await open_channel(slack, site, ann)
    before = len(slack.seen_by(admin.in_slack))

    await slack.say(ann.in_slack, mention("@refunds Refund $20"), channel)
    await slack.click(ann.in_slack, await shown(slack, ann.in_slack, "Approve"), "Approve")
    await shown(slack, ann.in_slack, "Paid 20")
    await slack.say(ann.in_slack, mention("@crm my leads"), channel)
    await shown(slack, ann.in_slack, "direct message")
    await settled(site.hub)

    assert all("privately" in it.text for it in slack.seen_by(admin.in_slack)[before:])
    # Signing in would tie a personal account to the answers that everyone reads.
    assert "crm.example" not in read_by(slack, ann.in_slack)


async def test_an_open_channel_names_the_asker_to_an_approver_who_cannot_be_them(slack, open_site, refunds):
    site = await open_site(agents=[refunds])
    ann, mia = await site.member("ann", "manager"), await site.member("mia", "manager")
    _, channel = await open_channel(slack, site, ann)

    await slack.say(ann.in_slack, mention("@refunds Refund $900"), channel)
    await slack.click(ann.in_slack, await shown(slack, ann.in_slack, "Approve"), "Approve")
    await shown(slack, mia.in_slack, "ann@a.example asks")

    assert await site.hub.decisions.waiting(ann.asker) == []


async def test_a_row_filter_gives_an_open_channel_none_of_the_askers_rows(slack, open_site, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.executescript("CREATE TABLE sales (region, amount); INSERT INTO sales VALUES ('north', 4343);")
    (tmp_path / "layer.yaml").write_text(LAYER)
    layer = semantic_layer(tmp_path / "layer.yaml", f"sqlite:///{tmp_path}/shop.db")
    site = await open_site(agents=[{"agent": layer, "share": ["identity"]}])
    ann = await site.member("ann")
    admin, channel = await open_channel(slack, site, ann)
    await admin.patch(f"/api/users/{ann.asker.id}", json={"attributes": {"region": "north"}})

    await slack.say(ann.in_slack, "@sales revenue")
    assert "Data source" in (await shown(slack, ann.in_slack, "4,343")).text
    await slack.say(ann.in_slack, mention("@sales revenue"), channel)
    await shown(slack, admin.in_slack, "depends on your region")

    assert "343" not in read_by(slack, ann.in_slack, channel)
