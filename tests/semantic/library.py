"""An invented lending library: loans and fines both refer to members, and a loan has several books."""

import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg

from trunkline import Asker, Request, ScriptedModel, semantic_layer
from trunkline.models.scripted import call

LAYER = """\
name: library
roles: [staff]
examples: ["How many loans were overdue in the last 7 days?"]
tables:
  members: {key: id}
  loans:
    key: id
    time: lent_at
    freshness: {query: SELECT MAX(at) FROM refreshes, max_age_seconds: 3600}
  items: {table: loan_items, time: loans.lent_at}
  books: {key: id}
  fines: {time: charged_on}
joins:
  - {many: loans.member_id, one: members.id}
  - {many: fines.member_id, one: members.id}
  - {many: items.loan_id, one: loans.id}
  - {many: items.book_id, one: books.id}
dimensions:
  branch: {table: members}
  member: {table: members, sql: name}
  state: {table: loans}
  fee: {table: loans}
  genre: {table: books}
metrics:
  loans: {table: loans}
  fees: {table: loans, aggregate: sum, sql: fee, unit: $}
  average_fee: {table: loans, aggregate: average, sql: fee}
  copies: {table: items, aggregate: sum, sql: copies, aliases: [books lent]}
  fines: {table: fines, aggregate: sum, sql: amount, where: "note LIKE 'late%' OR note = 'lost :( ?'"}
  members: {table: members}
  titles: {table: books}
  fines_per_loan: {ratio: [fines, loans]}
  active_members: {table: loans, aggregate: count_distinct, sql: member_id, definition: active member}
definitions:
  active member:
    - {when: {team: outreach}, means: borrowed within 10 days, within_days: 10}
    - {when: {team: finance}, means: paid a fee within 90 days, within_days: 90, where: fee > 0}
row_filters:
  - columns: members.branch
    equals: branch
    unless: {team: [outreach, finance, audit], branch: null}
    open_tables: [books]
"""

SCHEMA = """
CREATE TABLE members (id INTEGER PRIMARY KEY, name TEXT, branch TEXT);
CREATE TABLE loans (id INTEGER PRIMARY KEY, member_id INTEGER, state TEXT, fee INTEGER, lent_at TIMESTAMP);
CREATE TABLE books (id INTEGER, genre TEXT);
CREATE TABLE loan_items (loan_id INTEGER, book_id INTEGER, copies INTEGER);
CREATE TABLE fines (member_id INTEGER, amount NUMERIC, note TEXT, charged_on DATE);
CREATE TABLE refreshes (at TIMESTAMP)
"""


def staff(**attributes):
    return Asker("-".join(map(str, attributes.values())) or "plain", role="staff", attributes=attributes)


OUTREACH, FINANCE, NORTH = staff(team="outreach"), staff(team="finance"), staff(team="desk", branch="north")


def ago(days):
    return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d %H:%M:%S}"


def _rows():
    pick = random.Random(7)
    branches, states = ["north", "south", "Old Town", None], ["open", "returned", "overdue", None]
    return {
        "members": [(id, f"Member {id}", branches[id % 4]) for id in range(24)],
        "books": [(id, ["crime", "poetry", "travel"][id % 3]) for id in range(9)],
        "loans": [
            (id, pick.randrange(26), pick.choice(states), pick.randrange(4), ago(pick.randrange(120) + 0.5))
            for id in range(90)
        ],
        "loan_items": [(pick.randrange(90), pick.randrange(9), pick.randint(1, 3)) for _ in range(250)],
        "fines": [
            (
                id % 12,
                pick.randint(1, 9) / 2,
                pick.choice(["late again", "lost :( ?", "waived"]),
                ago(id)[:10],
            )
            for id in range(40)
        ],
        "refreshes": [(ago(2.5),)],
    }


class Database:
    """An empty database, and a layer over it."""

    def __init__(self, url, folder, layer=LAYER):
        self.url, self.path, self.layer = url, folder / "layer.yaml", layer
        self.is_sqlite = url.startswith("sqlite")

    def table(self, definition, rows):
        values = ", ".join(f"({', '.join('NULL' if it is None else repr(it) for it in row)})" for row in rows)
        inserts = [f"INSERT INTO {definition.split()[0]} VALUES {values}"] if rows else []
        self.sql(f"CREATE TABLE {definition}", *inserts)

    def sql(self, *statements):
        """The rows of the last statement."""
        path = self.url.removeprefix("sqlite:///")
        with closing(sqlite3.connect(path) if self.is_sqlite else psycopg.connect(self.url)) as connection:
            for statement in statements:
                cursor = connection.execute(statement)
            rows = list(map(list, cursor.fetchall())) if cursor.description else []
            connection.commit()
        return rows

    def agent(self, layer=None, model=None):
        self.path.write_text(layer or self.layer, encoding="utf-8")
        return semantic_layer(self.path, self.url, model=model)

    async def query(self, asker=OUTREACH, layer=None, **arguments):
        async with self.agent(layer).running(model=querying(**arguments)) as agent:
            return await agent.answer(Request("A question.", asker))


class Library(Database):
    def __init__(self, url, folder):
        super().__init__(url, folder)
        for definition in SCHEMA.replace("CREATE TABLE", "").split(";"):
            self.table(definition, _rows()[definition.split()[0]])


def only(dimension, *values, operator="is"):
    return [{"dimension": dimension, "operator": operator, "values": list(values)}]


def querying(**arguments):
    """A model that makes this query and repeats its result."""

    def step(request):
        return request.messages[-1].text if request.tool_results else call("query", **arguments)

    return ScriptedModel(step)


def envelope(answer):
    assert answer.sources, answer.text
    return answer.sources[0].payload


def rows(answer):
    return envelope(answer)["result"]["rows"]


def unordered(table):
    def plain(cell):
        return cell if cell is None or isinstance(cell, str) else round(float(cell), 6)

    return sorted(([plain(cell) for cell in row] for row in table), key=repr)
