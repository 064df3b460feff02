"""Whole conversations, from Teams through a hub and back. The people are sample data."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing

import pytest

from benchmarks.standins.teams.rules import Refused
from benchmarks.standins.teams.state import CONSENT_TYPE, DIRECTORY_ID
from tests.support.accounts import served
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, TaskAgent, hub_process
from tests.support.providers import CLIENT, Entra
from tests.support.servers import until
from trunkline import Confirm, File, Progress, Specialist, tool
from trunkline.models.scripted import ScriptedModel, ask


@pytest.fixture
async def open_site(teams, tmp_path):
    """Open a hub with accounts. Its `member` is someone who has one, and is in Teams."""

    async def opened(config=None, **options):
        config = {"database": f"sqlite:///{tmp_path}/hub.db", "doors": {"teams": teams.settings}} | (
            config or {}
        )
        site = await stack.enter_async_context(served(config, **options))
        teams.hub_url = site.url

        async def member(name, role="user"):
            user = teams.add_user(name)
            await site.user(user.email, role=role)
            return user

        site.member = member
        return site

    async with AsyncExitStack() as stack:
        yield opened


async def shown(chat, words="", button=None):
    """Wait for a finished message with these words, and this button."""

    def matches(message):
        return message.is_finished and words in message.text and (not button or button in message.buttons)

    return await until(lambda: next(filter(matches, chat.messages), None), 45)


async def test_two_agents_show_their_progress_and_give_one_answer(teams, open_site):
    counted = asyncio.Event()
    stock = FakeAgent("stock", [Progress("Counting"), counted, "We have 12."])
    prices = FakeAgent("prices", "It costs $30.")
    model = ScriptedModel(
        [[ask("stock", "How many?"), ask("prices", "How much?")], "We have 12, at **$30**."]
    )
    site = await open_site(model=model, agents=[stock, prices])
    ana = await site.member("ana")
    chat = teams.chat_with(ana)
    question = teams.message(ana, "Stock and price of the kettle?") | {"localTimezone": "Asia/Tokyo"}

    await teams.deliver(question)
    await teams.deliver(question)  # Teams sends it again if the reply is slow.
    await until(lambda: chat.messages and chat.messages[0].text == "stock: Counting · prices ✓")
    counted.set()

    assert chat.messages == [await shown(chat, "We have 12, at $30.")]
    assert [each.asker.timezone for each in stock.requests] == ["Asia/Tokyo"]
    assert not teams.connector.refusals


async def test_an_action_waits_for_the_asker_and_then_for_a_manager(teams, open_site):
    paid = []

    @tool(examples=["Refund $20"], approval=lambda amount: Confirm(f"Refund ${amount}.", role="manager"))
    def refund(amount: int) -> str:
        """Pay a refund."""
        paid.append(amount)
        return f"Paid {amount} dollars."

    site = await open_site(agents=[Specialist("refunds", "Pays refunds.", tools=[refund])])
    ana = await site.member("ana")
    bo = await site.member("bo", role="manager")
    await teams.say(bo, "help")
    await shown(teams.chat_with(bo))

    await teams.say(ana, "@refunds Refund $900")
    own = await shown(teams.chat_with(ana), "Refund $900.", "Approve")
    await teams.click(ana, own, "Approve")
    request = await shown(teams.chat_with(bo), ana.email, "Approve")
    assert not paid
    await teams.click(bo, request, "Approve")

    await shown(teams.chat_with(ana), "Paid 900 dollars.")
    await until(lambda: not request.buttons)
    assert paid == [900]


def has_stored_task(folder):
    with closing(sqlite3.connect(folder / "trunkline.db")) as database:
        return database.execute("SELECT 1 FROM calls WHERE task_id IS NOT NULL").fetchone()


async def test_the_answer_arrives_once_although_the_hub_is_killed_in_mid_turn(teams, ana, tmp_path):
    chat = teams.chat_with(ana)
    async with TaskAgent().serving() as agent:
        agent.release.clear()
        config = NO_ACCOUNTS | {"agents": [agent.url], "routing": {"embeddings": "none"}}
        config["doors"] = {"teams": teams.settings}
        async with hub_process(tmp_path, config) as hub:
            teams.hub_url = hub.url
            await teams.say(ana, "@worker count the kettles")
            await until(lambda: agent.received and chat.messages, 60)
            await until(lambda: has_stored_task(tmp_path))
            hub.process.kill()
        agent.release.set()

        async with hub_process(tmp_path, config):
            answer = await shown(chat, "Done: count the kettles")

    assert [each for each in chat.messages if each.is_finished] == [answer]
    assert len(agent.received) == 1


async def test_a_channel_sees_an_answer_only_once_it_is_shared(teams, open_site):
    site = await open_site(agents=[stock := FakeAgent("stock", [counted := asyncio.Event(), "We have 12."])])
    ana = await site.member("ana")
    guest = teams.add_user("guest", role="guest")
    await site.user(guest.email)
    channel = teams.add_group(ana, guest)

    thread = await teams.say(ana, "@stock How many?", channel)
    await shown(teams.chat_with(ana), "Asking stock")
    counted.set()
    answer = await shown(teams.chat_with(ana), "We have 12.", "Share in the channel")
    assert answer.text.startswith("About your question in a channel:")
    assert (channel.messages, teams.chat_with(ana).messages) == ([], [answer])
    await teams.click(ana, answer, "Share in the channel")
    shared = await shown(channel, "Shared by ana")
    await teams.say(guest, "@stock How many?", channel, thread)
    await shown(teams.chat_with(guest), button="Sign in")

    assert (channel.messages, shared.thread, len(stock.requests)) == ([shared], thread, 1)
    assert "We have 12." in shared.text


async def test_someone_whose_personal_chat_is_shut_is_told_so_in_the_group(teams, open_site):
    site = await open_site(agents=[FakeAgent("stock", "We have 12.")])
    ana, stranger = await site.member("ana"), teams.add_user("stranger")

    for user in (ana, stranger):
        user.has_app = False
        await teams.say(user, "@stock How many?", channel := teams.add_group(user))
        assert channel.messages == [await shown(channel, "I could not send my reply")]


async def test_a_group_is_answered_in_public_only_while_it_has_no_outsider(teams, open_site):
    site = await open_site(agents=[stock := FakeAgent("stock", [counted := asyncio.Event(), "We have 12."])])
    ana = await site.member("ana", role="admin")
    group = teams.add_group(ana, kind="groupChat")
    await teams.say(ana, "open channel", group)
    await shown(group, "in public")
    await teams.say(ana, "@stock How many?", group)
    await until(lambda: stock.requests)

    group.members.append(teams.add_user("partner", directory_id="33333333-3333-4333-8333-333333333333"))
    counted.set()

    await shown(teams.chat_with(ana), "We have 12.")
    await shown(group, "I now answer each of you here privately.")
    assert not any("12" in message.text for message in group.messages)


async def test_an_account_is_matched_by_its_entra_id_before_any_address(teams, open_site):
    async with Entra().serving() as entra:
        issuer = {"issuer": f"{entra.url}/{DIRECTORY_ID}/v2.0", "audience": CLIENT["client_id"]}
        agent = {"agent": (stock := FakeAgent("stock")), "share": ["identity"]}
        site = await open_site({"auth": {"issuers": [issuer]}}, agents=[agent])
        ana, heir = await site.member("ana"), teams.add_user("a.smith")
        claims = {
            "sub": "s",
            "tid": DIRECTORY_ID,
            "oid": ana.object_id,
            "email": heir.email,
            "xms_edov": True,
        }
        (await site.client(entra.sign(claims)).get("/api/me")).raise_for_status()

        await teams.say(ana, "@stock How many?")
        await shown(teams.chat_with(ana), "All is well")
        # The account's address has passed to someone whom the directory knows by another id.
        await teams.say(heir, "@stock How many?")
        await shown(teams.chat_with(heir), button="Sign in")

    assert [request.asker.email for request in stock.requests] == [heir.email]


@pytest.mark.parametrize(
    "sign",
    [
        {
            "contentType": "text/html",
            "content": '<p>@reports Sum this up</p><attachment id="f1"></attachment>',
        },
        {"contentType": "reference", "name": "orders.csv"},
    ],
    ids=["tag", "reference"],
)
async def test_a_question_is_not_answered_without_the_file_that_teams_withholds(teams, open_site, sign):
    site = await open_site(agents=[agent := FakeAgent("reports")])
    ana = await site.member("ana")

    await teams.say(ana, "@reports Sum this up", teams.add_group(ana), attachments=[sign])

    await shown(teams.chat_with(ana), "files only in a personal chat")
    assert agent.requests == []


async def test_files_go_both_ways(teams, open_site):
    agent = FakeAgent("reports", ["Here it is.", File("Q1: sales.csv", "text/csv", b"region,sales")])
    site = await open_site({"network": {"allow": ["127.0.0.1"]}}, agents=[agent])
    ana = await site.member("ana")
    chat = teams.chat_with(ana)

    await teams.say(ana, "@reports Sum this up", attachments=[teams.file("orders.csv", b"1,2")])
    consent = await until(
        lambda: next((each for each in chat.messages if each.attachment(CONSENT_TYPE)), None)
    )
    await teams.accept_file(ana, consent)

    assert [(file.name, file.content) for file in agent.requests[0].files] == [("orders.csv", b"1,2")]
    assert teams.drive.files["Q1_ sales.csv"] == b"region,sales"
    assert consent not in chat.messages

    consent.attachment(CONSENT_TYPE)["content"]["acceptContext"]["signature"] = "1.wrong"
    await teams.accept_file(ana, consent)
    assert chat.messages[-1].text.startswith("The file was not saved: This link is not valid")

    channel = teams.add_group(ana)
    await teams.say(ana, "@reports And here?", channel)
    await teams.click(ana, await shown(chat, button="Share in the channel"), "Share in the channel")
    (link,) = (await shown(channel, "Q1: sales.csv (127.0.0.1)")).elements("Action.OpenUrl")
    assert (await site.client().get(link["url"])).content == b"region,sales"


async def test_a_long_answer_arrives_whole_and_in_order_through_a_rate_limit(teams, open_site):
    lines = [f"Line {number} {'word ' * 40}ends." for number in range(280)]
    site = await open_site(agents=[FakeAgent("writer", "\n\n".join(lines))])
    ana = await site.member("ana")
    chat = teams.chat_with(ana)
    teams.connector.faults.append(Refused(429, "Throttled", "API calls quota exceeded", retry_after=1))

    await teams.say(ana, "@writer Go on")
    await shown(chat, lines[-1])

    assert [line for message in chat.messages for line in message.text.splitlines()] == lines
