import pytest

from tests.semantic.library import LAYER, rows
from trunkline import ConfigError, semantic_layer

# What to replace, with what, and what the message then says of that line.
MISTAKES = [
    ("aggregate: sum, sql: fee", "agregate: sum, sql: fee", "Did you mean 'aggregate'?"),
    ("titles: {table: books}", "titles: {table: book}", "Did you mean 'books'?"),
    ("ratio: [fines, loans]", "ratio: [fine, loans]", "Did you mean 'fines'?"),
    ("aggregate: sum, sql: fee", "sql: fee", "Say how to `aggregate` it"),
    ("sum, sql: fee", "sum, sql: fees", "Did you mean 'fee'?"),
    ("sum, sql: fee", "sum, sql: SUM(fee)", "the value of one row"),
    ("sum, sql: fee", "sum, sql: fee +", "not valid"),
    ("sum, sql: fee", "sum, sql: items.copies", "it cannot use items"),
    ("sum, sql: fee", "sum, sql: (SELECT MAX(fee) FROM loans)", "would escape the row filters"),
    ("where: fee > 0", "where: fie > 0", "fie"),
    ("state: {table: loans}", "status: {table: loans}", "Did you mean 'state'?"),
    ("time: charged_on", "time: amount", ""),
    ("table: loan_items", "table: loan_item", "Give its name in the database"),
    ("many: fines.member_id", "many: member_id", "write it as table.column"),
    ("many: fines.member_id, one: members.id", "many: loans.id, one: members.id", "under another name"),
    ("one: books.id", "one: books.genre", "holds a value twice"),
    ("SELECT MAX(at) FROM refreshes", "DELETE FROM refreshes", "must be a SELECT"),
    ("branch: null", "brnach: null", "only branch may be null"),
    ("open_tables: [books]", "open_tables: [books, members]", "is filtered by `columns`"),
    ("columns: members.branch", "columns: loans.state", "list it under `open_tables`"),
]


async def test_a_mistake_names_its_line_and_the_fix(library):
    for right, wrong, fix in MISTAKES:
        line = LAYER[: LAYER.index(right)].count("\n") + 1
        with pytest.raises(ConfigError) as caught:
            await library.query(layer=LAYER.replace(right, wrong, 1))
        assert f"layer.yaml, line {line}: " in str(caught.value), wrong
        assert fix in str(caught.value)


async def test_a_file_saved_on_windows_gives_the_same_numbers(library):
    assert rows(await library.query(layer="\ufeff" + LAYER.replace("\n", "\r\n"), metrics=["loans"])) == [
        [90]
    ]


async def test_two_equally_short_routes_are_never_guessed_between(library):
    layer = """
tables: {items: {table: loan_items}, a: {table: loans}, b: {table: loans}, members: }
joins:
  - {many: items.loan_id, one: a.id}
  - {many: items.book_id, one: b.id}
  - {many: a.member_id, one: members.id}
  - {many: b.member_id, one: members.id}
dimensions: {branch: {table: members}}
metrics: {items: {table: items}}
"""
    answer = await library.query(layer=layer, metrics=["items"], by=["branch"])
    assert "no single chain of joins" in answer.text


async def test_a_missing_database_is_named_and_not_created(tmp_path):
    (tmp_path / "layer.yaml").write_text(LAYER)
    agent = semantic_layer(tmp_path / "layer.yaml", f"sqlite:///{tmp_path}/absent.db")
    with pytest.raises(ConfigError, match=r"Cannot read the database .*absent\.db"):
        async with agent.running(model="ollama:unused"):
            pass
    assert not (tmp_path / "absent.db").exists()
