"""Driving the shop's specialists through their public interface."""

import json
import sqlite3
from contextlib import closing

from trunkline import Asker, Decision, Request, ScriptedModel
from trunkline.demo.agents import SPECIALISTS, specialist
from trunkline.demo.sample import database_path
from trunkline.demo.sample.people import USERS
from trunkline.models.scripted import call


def asker(first_name):
    user = next(user for user in USERS if user.name.startswith(first_name))
    return Asker(user.email, "default", user.email, user.role, user.attributes)


ADA, BEN, CLEO = map(asker, ("Ada", "Ben", "Cleo"))
SELLER, STAFF, OTHER_STAFF, ADMIN = map(asker, ("Pia", "Sam", "Rosa", "Uma"))


def dollars(cents):
    return f"${cents / 100:,.2f}"


def _obey(request):
    """A model that makes the call which the message spells out, and then repeats its result."""
    last = request.messages[-1]
    if last.role == "tool":
        return last.text
    tool, arguments = json.loads(last.text)
    return call(tool, **arguments)


class Data:
    """The database, read and written behind the agents' backs."""

    def __init__(self, folder):
        self.folder = folder

    def rows(self, sql, *values):
        with closing(sqlite3.connect(database_path(self.folder))) as db, db:
            return db.execute(sql, values).fetchall()

    def value(self, sql, *values):
        return self.rows(sql, *values)[0][0]

    def product(self, words):
        return self.value("SELECT id FROM products WHERE instr(name, ?)", words)

    def price(self, words):
        return self.value("SELECT price_cents FROM products WHERE instr(name, ?)", words)

    def order(self, words):
        """The number of Ada's order of a product."""
        query = "SELECT id FROM orders JOIN order_lines ON order_id = id WHERE user_id = 1 AND product_id = ?"
        return self.value(query, self.product(words))

    def everything(self):
        tables = self.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {name: self.rows(f"SELECT * FROM {name}") for (name,) in tables}


class Desk(Data):
    def __init__(self, folder, stack):
        super().__init__(folder)
        self._stack, self._running = stack, {}
        self.specialists = {name: specialist(name, folder) for name in SPECIALISTS}
        self.model = ScriptedModel(_obey)

    async def agent_for(self, tool):
        name = next(
            name for name, each in reversed(self.specialists.items()) if tool in (t.name for t in each.tools)
        )
        if name not in self._running:
            running = self.specialists[name].running(model=self.model)
            self._running[name] = await self._stack.enter_async_context(running)
        return self._running[name]

    async def ask(self, tool, user=ADA, **arguments):
        return await (await self.agent_for(tool)).answer(Request(json.dumps([tool, arguments]), user))

    async def result(self, tool, user=ADA, **arguments):
        text = (await self.ask(tool, user, **arguments)).text
        assert text.startswith("{"), text
        return json.loads(text)

    async def summary(self, tool, user=ADA, **arguments):
        return (await self.result(tool, user, **arguments))["summary"]

    async def refusal(self, tool, user=ADA, **arguments):
        before = self.everything()
        answer = await self.ask(tool, user, **arguments)
        assert not answer.approvals and not answer.text.startswith("{") and "internal" not in answer.text
        assert self.everything() == before
        return answer.text

    async def decide(self, held, approve=True, user=ADA, by=None):
        (approval,) = held.approvals
        decision = Decision(approval.id, approval.digest, approve, by or user)
        request = Request("Decided.", user, held.context_id, held.task_id, decision=decision)
        return await (await self.agent_for(approval.tool)).answer(request)

    async def approved(self, tool, user=ADA, **arguments):
        return await self.decide(await self.ask(tool, user, **arguments), user=user)
