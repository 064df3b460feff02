"""Approvals and questions."""

from copy import deepcopy
from dataclasses import replace

from tests.doors.agents import Orders
from tests.doors.messaging.steps import mention, read_by, settled
from tests.support.servers import until
from tests.support.slack import shown


async def test_only_the_askers_click_decides_and_a_double_click_decides_once(slack, open_site, refunds):
    site = await open_site(agents=[refunds])
    ann, bob = (await site.member("ann")).in_slack, (await site.member("bob", "admin")).in_slack
    await slack.say(ann, mention("@refunds Refund $20"), slack.add_channel(ann, bob))
    prompt = await shown(slack, ann, "Approve")
    as_sent = deepcopy(prompt)

    await slack.click(bob, as_sent, "Approve")
    assert (await shown(slack, bob, "for someone else")).only_for == bob
    assert refunds.paid == []
    await slack.click(ann, as_sent, "Approve")
    await slack.click(ann, prompt, "Decline")
    await shown(slack, ann, "already decided")
    await shown(slack, ann, "Paid 20")
    await settled(site.hub)

    assert refunds.paid == [20]
    assert read_by(slack, ann).count("Paid 20") == 1
    assert not prompt.buttons


async def test_a_manager_is_asked_and_everyone_learns_the_outcome_once(
    slack, open_site, refunds, database_url
):
    site = await open_site({"database": database_url}, agents=[refunds])
    ann = (await site.member("ann", "manager")).in_slack
    mia, max_ = [(await site.member(name, "manager")).in_slack for name in ("mia", "max")]
    await slack.say(ann, mention("@refunds Refund $900"), slack.add_channel(ann, mia))
    await slack.click(ann, await shown(slack, ann, "Approve"), "Approve")
    await shown(slack, ann, "Withdraw")
    asked, also_asked = [await shown(slack, each, "ann@a.example asks") for each in (mia, max_)]

    await slack.click(ann, replace(asked, channel=slack.direct(ann)), "Approve")
    await shown(slack, ann, "for someone else")
    await slack.click(mia, asked, "Approve")
    await shown(slack, ann, "Paid 900")
    await settled(site.hub)

    assert refunds.paid == [900]
    assert ["Paid 900" in it.text for it in slack.seen_by(ann, slack.direct(ann))].count(True) == 1
    assert "mia@a.example" not in read_by(slack, ann)  # The notification would name her.
    for prompt in (asked, also_asked):
        assert "was done" in prompt.text
        assert not prompt.buttons
    assert "Paid 900" not in read_by(slack, mia)


async def test_admins_see_that_an_approver_could_not_be_told(slack, open_site, refunds):
    site = await open_site(agents=[refunds])
    ann, admin = (await site.member("ann")).in_slack, await site.user("boss@a.example", role="admin")
    await site.user("mia@a.example", role="manager")

    await slack.say(ann, "@refunds Refund $900")
    await slack.click(ann, await shown(slack, ann, "Approve"), "Approve")

    async def failures():
        listed = (await admin.get("/api/deliveries")).text
        return "mia@a.example" in listed and listed

    assert "cannot be found in Slack" in await until(failures)


async def test_the_buttons_go_when_it_is_decided_or_withdrawn_elsewhere(slack, open_site, refunds):
    site = await open_site(agents=[refunds])
    ann, mia = await site.member("ann"), (await site.member("mia", "manager")).in_slack
    await slack.say(ann.in_slack, "@refunds Refund $900")
    prompt = await shown(slack, ann.in_slack, "Approve")
    [approval] = await site.hub.decisions.waiting(ann.asker)

    await site.hub.decide(approval["id"], True, user=ann.asker)
    asked = await shown(slack, mia, "Approve")
    await slack.click(ann.in_slack, await shown(slack, ann.in_slack, "Withdraw"), "Withdraw")
    await shown(slack, mia, "Withdrawn")
    await settled(site.hub)

    assert (prompt.buttons, asked.buttons, refunds.paid) == ({}, {}, [])


async def test_a_question_is_answered_once_by_its_asker(slack, open_site):
    site = await open_site(agents=[orders := Orders()])
    ann, bob = (await site.member("ann")).in_slack, (await site.member("bob")).in_slack
    await slack.say(ann, mention("@orders Cancel it"), slack.add_channel(ann, bob))
    question = await shown(slack, ann, "Send")
    as_sent = deepcopy(question)

    await slack.click(bob, as_sent, "Send", typed="13")
    await shown(slack, bob, "for someone else")
    await slack.click(ann, question, "Send", typed="17")
    await slack.click(ann, as_sent, "Send", typed="18")
    await shown(slack, ann, "already answered")
    await shown(slack, ann, "Cancelled 17.")

    assert orders.heard == [["Cancel it", "17"]]
    assert not question.buttons
