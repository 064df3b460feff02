"""A restored hub repeats nothing that may have happened after its backup, and finds its key."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.store.test_copies import db
from trunkline import ConfigError, Hub, ScriptedModel, Specialist, tool
from trunkline.core.askers import LOCAL_USER
from trunkline.core.errors import Conflict
from trunkline.models.scripted import call
from trunkline.store.copies import back_up


class Shop:
    def __init__(self, folder):
        self.folder, self.paid = folder, []

    def hub(self, name):
        @tool(approval=True)
        def refund(order: int) -> str:
            """Refund an order."""
            self.paid.append(order)
            return "Refunded."

        database = name if "://" in name else f"sqlite:///{name}"
        (config := self.folder / "trunkline.yaml").write_text(f"database: {database}")
        model = ScriptedModel(lambda request: "Done." if request.tool_results else call("refund", order=7))
        return Hub(config, model=model, agents=[Specialist("refunds", "Refunds orders.", tools=[refund])])

    async def check_void(self, name, approval):
        async with self.hub(name) as restored:
            assert await restored.decisions.waiting(LOCAL_USER) == []
            with pytest.raises(Conflict, match=r"void: a backup was restored.*Check before asking again"):
                await restored.decide(approval.id, True)
        assert self.paid == [7]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


async def test_an_approval_that_was_pending_in_the_backup_is_not_paid_again(shop, postgres, tmp_path):
    async with shop.hub("hub.db") as hub:
        [approval] = (await hub.ask("@refunds order 7")).pending
        back_up(f"sqlite:///{tmp_path}/hub.db", saved := tmp_path / "saved.db")
        await hub.decide(approval.id, True)
    before = saved.read_bytes()
    db(tmp_path, "copy", target := postgres.new_database(), "--from", "saved.db")
    shutil.copy(saved, tmp_path / "restored.db")

    await shop.check_void("restored.db", approval)
    await shop.check_void(target, approval)
    assert saved.read_bytes() == before


async def test_a_copy_by_other_tools_is_made_safe_with_one_command(shop, tmp_path):
    async with shop.hub("hub.db") as hub:
        [approval] = (await hub.ask("@refunds order 7")).pending
    with closing(sqlite3.connect(tmp_path / "hub.db")) as live:
        live.execute("VACUUM INTO ?", [str(tmp_path / "snapshot.db")])
    async with shop.hub("hub.db") as hub:
        await hub.decide(approval.id, True)
    shop.hub("snapshot.db")

    db(tmp_path, "restored")

    await shop.check_void("snapshot.db", approval)


async def test_a_decision_that_was_queued_in_the_backup_is_not_said_to_be_undone(shop, tmp_path):
    gate = asyncio.Event()

    async def held_up(user):
        await gate.wait()
        return []

    async with shop.hub("hub.db") as hub:
        first = await hub.ask("@refunds order 7")
        hub.turns.assistant.facts = [held_up]
        await hub.submit("Hello", thread_id=first.thread_id)
        queued = await hub.decisions.decide(LOCAL_USER, first.pending[0].id, True)
        back_up(f"sqlite:///{tmp_path}/hub.db", tmp_path / "saved.db")
        gate.set()
        await queued.result()

    async with shop.hub("saved.db") as restored:
        turn = await (await restored.turns.attach(LOCAL_USER, queued.turn_id)).result()

    assert (turn.decision["outcome"], turn.pending, shop.paid) == ("unknown", [], [7])


async def test_a_move_keeps_pending_approvals(shop, postgres, tmp_path):
    async with shop.hub("hub.db") as hub:
        [approval] = (await hub.ask("@refunds order 7")).pending
    db(tmp_path, "copy", target := postgres.new_database())
    async with shop.hub(target) as moved:
        await moved.decide(approval.id, True)

    assert shop.paid == [7]


async def test_a_database_without_its_key_gets_no_new_one(shop, tmp_path):
    async with shop.hub("hub.db"):
        pass
    key = (tmp_path / "hub.key").read_text()
    (tmp_path / "hub.key").rename(tmp_path / "kept apart")
    (tmp_path / "unrelated.key").write_text("the key of some other program")

    with pytest.raises(ConfigError, match=r"its key is missing\. Copy the hub's \.key file to .*hub\.key"):
        await shop.hub("hub.db").start()

    assert not (tmp_path / "hub.key").exists()
    (tmp_path / "hub.key").write_text(key)
    async with shop.hub("hub.db") as hub:
        assert (await hub.ask("@refunds order 7")).pending
