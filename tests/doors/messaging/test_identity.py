"""Who a platform's user is to the hub."""

import re

import pytest

from tests.doors.messaging.steps import mention, read_by, rows, settled
from tests.support.hubs import NO_ACCOUNTS, FakeAgent
from tests.support.slack import shown


def told_who(agent):
    return {"agent": agent, "share": ["identity"]}


async def sign_in_link(slack, user, channel=None):
    before = set(slack.messages)
    await slack.say(user, mention("@orders hello"), channel)

    def offered():
        return next((it for key, it in slack.messages.items() if key not in before and it.buttons), None)

    return (await slack.until(offered)).buttons["Sign in"]["url"]


async def test_a_member_is_matched_by_address_until_the_account_is_disabled_or_removed(slack, open_site):
    site = await open_site(agents=[told_who(orders := FakeAgent("orders"))])
    ann, admin = await site.member("ann"), await site.member("boss", "admin")
    slack.users[ann.in_slack] |= {"tz": "Asia/Tokyo", "locale": "en-GB"}

    await slack.say(ann.in_slack, "@orders Where is my parcel?")
    await shown(slack, ann.in_slack, "All is well")
    user = orders.requests[0].asker
    assert (user.email, user.timezone, user.locale) == ("ann@a.example", "Asia/Tokyo", "en-GB")
    await settled(site.hub)
    assert [it["title"] for it in (await ann.get("/api/threads")).json()] == ["@orders Where is my parcel?"]

    (await admin.patch(f"/api/users/{ann.asker.id}", json={"disabled": True})).raise_for_status()
    await slack.say(ann.in_slack, "@orders again")
    await shown(slack, ann.in_slack, "disabled")

    (await admin.delete(f"/api/users/{ann.asker.id}")).raise_for_status()
    assert await rows(site.hub, "SELECT * FROM messaging_links") == []
    assert await rows(site.hub, "SELECT * FROM messaging_conversations") == []
    await sign_in_link(slack, ann.in_slack)
    assert len(orders.requests) == 1


@pytest.mark.parametrize(
    "facts", [{"is_restricted": True}, {"team_id": "T0OTHER"}, {"is_email_confirmed": False}], ids=str
)
async def test_an_address_that_nobody_vouches_for_gets_only_a_private_link(slack, open_site, facts):
    site = await open_site(agents=[told_who(orders := FakeAgent("orders"))])
    ann = await site.member("ann")
    impostor = slack.add_user("impostor", "ann@a.example", **facts)
    channel = slack.add_channel(ann.in_slack, impostor)

    await sign_in_link(slack, impostor, channel)

    assert (orders.requests, slack.seen_by(ann.in_slack)) == ([], [])


async def test_a_link_needs_a_session_and_a_confirmation_and_works_once(slack, open_site):
    site = await open_site(agents=[told_who(orders := FakeAgent("orders"))])
    account = await site.user("ann@old.example")
    browser = await site.browser(account)
    rival = await site.browser(await site.user("eve@rival.example", "rival"))
    ann = slack.add_user("ann", "ann@a.example")
    link = await sign_in_link(slack, ann)

    assert (await account.post(link)).headers["location"].startswith("/signin?next=")
    assert (await rival.post(link)).status_code == 403
    assert (await browser.post(link, headers={"Sec-Fetch-Site": "cross-site"})).status_code == 403
    page = (await browser.get(link)).text
    assert "ann@a.example" in page
    assert "ann@old.example" in page
    assert (await account.get("/api/messaging/links")).json() == {"links": []}

    assert "is linked" in (await browser.post(link)).text
    assert (await browser.post(link)).status_code == 404
    await slack.say(ann, "@orders hello")
    await shown(slack, ann, "All is well")
    assert orders.requests[0].asker.email == "ann@old.example"

    forwarded = await sign_in_link(slack, slack.add_user("mallory", "mallory@a.example"))
    assert "already linked" in (await browser.post(forwarded)).text


async def test_a_guest_who_forwards_a_link_gains_nothing_without_the_code(slack, open_site):
    site = await open_site(agents=[told_who(orders := FakeAgent("orders"))])
    browser = await site.browser(await site.user("ann@a.example"))
    guest, other = (slack.add_user(name, is_restricted=True) for name in ("guest", "other"))
    link = await sign_in_link(slack, guest)

    assert "does not vouch" in (await browser.get(link)).text
    code = re.search(r"<h1>(\d+)</h1>", (await browser.post(link)).text)[1]
    await sign_in_link(slack, guest)
    await slack.say(other, code)
    await shown(slack, other, "Sign in")
    assert orders.requests == []

    await slack.say(guest, code)
    await shown(slack, guest, "linked to ann@a.example")
    await slack.say(guest, "@orders hello")
    await shown(slack, guest, "All is well")


async def test_after_unlinking_a_matching_address_no_longer_counts(slack, open_site):
    site = await open_site(agents=[told_who(orders := FakeAgent("orders"))])
    ann, bob, admin = await site.member("ann"), await site.member("bob"), await site.member("boss", "admin")
    await slack.say(ann.in_slack, "unlink")
    await shown(slack, ann.in_slack, "is unlinked")
    await slack.say(bob.in_slack, "help")
    await shown(slack, bob.in_slack, "Ask me anything")

    [link] = (await admin.get("/api/messaging/links")).json()["links"]
    path = f"/api/messaging/links/slack/{link['person']}"
    assert [(await who.delete(path)).status_code for who in (ann, admin)] == [404, 204]

    for who in (ann, bob):
        await sign_in_link(slack, who.in_slack)
    assert orders.requests == []
    actions = [entry["action"] for entry in (await admin.get("/api/audit")).json()["entries"]]
    assert (actions.count("messaging.linked"), actions.count("messaging.unlinked")) == (2, 2)


async def test_without_accounts_members_are_separate_plain_users_and_guests_stay_out(slack, open_site):
    await open_site(NO_ACCOUNTS, agents=[told_who(orders := FakeAgent("orders"))])
    ann, bob, guest = slack.add_user("ann"), slack.add_user("bob"), slack.add_user("gus", is_restricted=True)

    for user, words in ((ann, "All is well"), (bob, "All is well"), (guest, "Only full members")):
        await slack.say(user, "@orders hello")
        await shown(slack, user, words)

    users = {(request.asker.id, request.asker.role) for request in orders.requests}
    assert [role for _, role in users] == ["user", "user"]
    assert "Sign in" not in read_by(slack, guest)
