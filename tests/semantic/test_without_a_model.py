from contextlib import asynccontextmanager

from tests.semantic.library import NORTH, OUTREACH, ago, rows, unordered
from trunkline import Request
from trunkline.models.local import LocalModel

LOANS = "FROM loans LEFT JOIN members ON members.id = member_id"
QUESTIONS = {
    "How many loans were overdue in the last 30 days?": (
        f"SELECT COUNT(*) FROM loans WHERE state = 'overdue' AND lent_at > '{ago(30)}'"
    ),
    "Show fees by branch this year": (
        f"""SELECT branch, SUM(CASE WHEN lent_at >= '{ago(0)[:4]}-01-01' THEN fee ELSE 0 END) {LOANS}
            WHERE branch IS NOT NULL OR lent_at >= '{ago(0)[:4]}-01-01' GROUP BY 1"""
    ),
    "What is the average fee at the Old Town branch?": f"SELECT AVG(fee) {LOANS} WHERE branch = 'Old Town'",
    "loans and fees in north or south per state": (
        f"SELECT state, COUNT(*), SUM(fee) {LOANS} WHERE branch IN ('north', 'south') GROUP BY 1"
    ),
    "Compare loans between north and south": (
        f"SELECT branch, COUNT(*) {LOANS} WHERE branch IN ('north', 'south') GROUP BY 1"
    ),
    "How many loans were lent in the past week?": f"SELECT COUNT(*) FROM loans WHERE lent_at > '{ago(7)}'",
    "How many loans aren't returned?": "SELECT 90 - COUNT(*) FROM loans WHERE state = 'returned'",
    "How many loans with no branch?": f"SELECT COUNT(*) {LOANS} WHERE branch IS NULL",
    "Loans where the state is (none)": "SELECT COUNT(*) FROM loans WHERE state IS NULL",
    "Top 2 genres by books lent": (
        "SELECT genre, SUM(copies) FROM loan_items JOIN books ON id = book_id "
        "GROUP BY 1 ORDER BY 2 DESC LIMIT 2"
    ),
    "How many members are active?": (
        f"SELECT COUNT(DISTINCT member_id) FROM loans WHERE lent_at > '{ago(10)}'"
    ),
}


@asynccontextmanager
async def asking(library, matcher):
    async with library.agent().running(model=LocalModel(matcher)) as agent:
        yield lambda text, asker=OUTREACH, **more: agent.answer(Request(text, asker, **more))


async def test_plain_questions_get_the_right_numbers(library, matcher):
    async with asking(library, matcher) as ask:
        for question, sql in QUESTIONS.items():
            answer = await ask(question)
            assert unordered(rows(answer)) == unordered(library.sql(sql)), question
            assert answer.text.count("Counted: ") == 1


async def test_words_that_were_not_understood_are_named_and_no_number_is_given(library, matcher):
    async with asking(library, matcher) as ask:
        for question, unread in {
            "How many loans in Narnia?": "Narnia",
            "How many loans in the US?": "US",
            "How many loans over Easter?": "over Easter",
            "How many loans of more than $2?": "more $2",
            "How many loans in the last few days?": "last few days",
            "How many loans this month and last month?": "last month",
            "How many books are out on loan?": "books out",
            "Median fees by branch": "Median",
            "How many loans were never renewed?": "never renewed",
        }.items():
            answer = await ask(question)
            assert f"did not understand “{unread}”" in answer.text, question
            assert not answer.sources


async def test_an_unknown_figure_gets_the_nearest(library, matcher):
    async with asking(library, matcher) as ask:
        assert "The nearest are: loans" in (await ask("How many laons were overdue?")).text


async def test_a_hidden_value_is_not_silently_dropped(library, matcher):
    async with asking(library, matcher) as ask:
        assert not (await ask("How many loans in the south?", NORTH)).sources


async def test_a_follow_up_changes_one_part_of_the_question(library, matcher):
    async with asking(library, matcher) as ask:
        first = await ask("How many loans in the north?")
        second = await ask("What about the south?", context_id=first.context_id)
    assert rows(second) == library.sql(f"SELECT COUNT(*) {LOANS} WHERE branch = 'south'")


async def test_a_word_of_grammar_is_not_taken_for_a_value(database):
    database.table(
        "sales (country TEXT, state TEXT, genre TEXT, amount INT)",
        [("NO", "WA", "rock", 1), ("US", "OR", None, 2), ("BY", "WA", "jazz", 4)],
    )
    database.layer = """
tables: {sales: }
dimensions: {country: {table: sales}, state: {table: sales}, genre: {table: sales}}
metrics: {revenue: {table: sales, aggregate: sum, sql: amount}}
"""
    async with database.agent().running() as agent:
        for question, expected in {
            "Revenue with no genre": [[2]],
            "Revenue for rock or jazz": [[5]],
            "Revenue by state": [["WA", 5], ["OR", 2]],
            "Revenue in NO by state": [["WA", 1], ["OR", 0]],
            "Revenue where country is no": [[1]],
        }.items():
            assert rows(await agent.answer(Request(question, NORTH))) == expected, question
