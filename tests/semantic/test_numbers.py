from collections import Counter

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.semantic.library import LAYER, OUTREACH, ago, envelope, only, querying, rows, unordered
from trunkline import Request
from trunkline.models.scripted import ScriptedModel, call

BRANCH = "(SELECT branch FROM members WHERE id = member_id)"
CASES = {
    "a total": ({"metrics": ["fees"]}, "SELECT SUM(fee) FROM loans"),
    "rows with no parent stay": (
        {"metrics": ["loans", "average_fee"], "by": ["branch"]},
        f"SELECT {BRANCH}, COUNT(*), AVG(fee) FROM loans GROUP BY 1",
    ),
    "a child table does not multiply its parent": (
        {"metrics": ["fees", "copies"]},
        "SELECT (SELECT SUM(fee) FROM loans), (SELECT SUM(copies) FROM loan_items)",
    ),
    "two children do not multiply each other": (
        {"metrics": ["fees", "fines", "members"], "by": ["member"], "filters": only("branch", "north")},
        """SELECT name, (SELECT COALESCE(SUM(fee), 0) FROM loans WHERE member_id = m.id),
           (SELECT COALESCE(SUM(amount), 0) FROM fines WHERE member_id = m.id AND note <> 'waived'), 1
           FROM members m WHERE branch = 'north'""",
    ),
    "a count across a fan-out counts each row once": (
        {"metrics": ["loans"], "filters": only("genre", "crime", "poetry")},
        "SELECT COUNT(*) FROM loans WHERE id IN (SELECT loan_id FROM loan_items WHERE book_id % 3 < 2)",
    ),
    "a ratio": (
        {"metrics": ["fines_per_loan"]},
        "SELECT SUM(amount) / 90.0 FROM fines WHERE note <> 'waived'",
    ),
    "a period, through a join": (
        {"metrics": ["copies"], "by": ["genre"], "period": "last 30 days"},
        f"""SELECT genre, SUM(copies) FROM loan_items, loans, books
            WHERE loans.id = loan_id AND books.id = book_id AND lent_at > '{ago(30)}' GROUP BY genre""",
    ),
    "a day of a date column": (
        {"metrics": ["fines"], "period": f"{ago(9)[:10]} to {ago(2)[:10]}"},
        f"""SELECT SUM(amount) FROM fines
            WHERE note <> 'waived' AND charged_on BETWEEN '{ago(9)[:10]}' AND '{ago(2)[:10]}'""",
    ),
    "excluding a value keeps the rows with none": (
        {"metrics": ["loans"], "filters": only("state", "OPEN", operator="is not")},
        "SELECT 90 - COUNT(*) FROM loans WHERE state = 'open'",
    ),
    "a comparison": (
        {"metrics": ["loans"], "filters": only("fee", "2", operator=">=")},
        "SELECT COUNT(*) FROM loans WHERE fee >= 2",
    ),
    "the lowest few": (
        {"metrics": ["copies"], "by": ["genre"], "top": 2, "lowest_first": True},
        "SELECT genre, SUM(copies) FROM loan_items JOIN books ON id = book_id GROUP BY 1 ORDER BY 2 LIMIT 2",
    ),
}


async def test_numbers_equal_those_of_independently_written_sql(library):
    for name, (arguments, sql) in CASES.items():
        assert unordered(rows(await library.query(**arguments))) == unordered(library.sql(sql)), name


async def test_time_is_grouped_alike_on_both_databases(library):
    times = ["2024-12-29T23:59:59", "2024-12-30 00:00:00", "2025-01-05 12:00:00", "2025-04-01"]
    library.sql(
        "DELETE FROM loans",
        *(f"INSERT INTO loans VALUES ({n}, 1, '', 1, '{t}')" for n, t in enumerate(times)),
    )
    expected = {
        "day": ["2024-12-29", "2024-12-30", "2025-01-05", "2025-04-01"],
        "week": ["2024-12-23", "2024-12-30", "2024-12-30", "2025-03-31"],
        "month": ["2024-12", "2024-12", "2025-01", "2025-04"],
        "quarter": ["2024-Q4", "2024-Q4", "2025-Q1", "2025-Q2"],
        "year": ["2024", "2024", "2025", "2025"],
    }
    for grain, labels in expected.items():
        found = rows(await library.query(metrics=["loans"], by=[grain]))
        assert [(label, count) for label, count in found if count] == list(Counter(labels).items())
        assert len(found) == {"day": 94, "week": 15, "month": 5, "quarter": 3, "year": 2}[grain]
    assert rows(await library.query(metrics=["loans"], period="2024-12-29")) == [[1]]
    assert rows(await library.query(metrics=["loans"], period="Q2 2025")) == [[1]]


async def test_what_has_no_right_answer_gets_a_reason_and_no_number(library):
    for arguments, reason in [
        ({"metrics": ["fees"], "by": ["genre"]}, "would mislead. By genre I have: copies, titles"),
        ({"metrics": ["average_fee"], "filters": only("genre", "crime")}, "would mislead"),
        ({"metrics": ["loans"], "filters": only("genre", "crime", operator="is not")}, "would mislead"),
        ({"metrics": ["members"], "period": "this month"}, "no dates for members"),
        ({"metrics": ["active_members"], "by": ["month"]}, "counted over 10 days"),
        ({"metrics": ["loans"], "period": "last 7 days except Sunday"}, "cannot read the period"),
        ({"metrics": ["loans"], "filters": only("branch", "nort")}, "Did you mean 'north'?"),
        (
            {"metrics": ["loans"], "filters": only("state", "x'); DROP TABLE loans; --")},
            "No row that you may see",
        ),
        ({"metrics": ["mean_fee"]}, "The nearest are: fees, average_fee"),
        ({"metrics": ["loans"], "sql": "SELECT 1"}, "cannot take that"),
    ]:
        answer = await library.query(**arguments)
        assert reason in answer.text
        assert not answer.sources


async def test_groups_that_overlap_are_said_not_to_add_up(library):
    assert "do not add up" in (await library.query(metrics=["loans"], by=["genre"])).text


async def test_a_key_that_comes_to_repeat_stops_the_answer(library):
    async with library.agent().running(model=querying(metrics=["copies"], by=["genre"])) as agent:
        library.sql("INSERT INTO books VALUES (1, 'poetry')")
        answer = await agent.answer(Request("Copies?", OUTREACH))
    assert "books.id now holds a value twice" in answer.text
    assert not answer.sources


async def test_a_value_is_found_among_more_than_can_be_listed(library):
    library.sql("INSERT INTO members VALUES " + ", ".join(f"({n}, 'Guest {n}', '')" for n in range(100, 700)))
    assert rows(await library.query(metrics=["members"], filters=only("member", "guest 650"))) == [[1]]


async def test_the_envelope_lets_a_reader_check_the_number(library):
    answer = await library.query(metrics=["loans"], filters=only("branch", "old town"))
    cited = envelope(answer)

    assert cited["query"]["parameters"] == ["Old Town"]
    assert library.sql(cited["query"]["text"].replace("$1", "'Old Town'")) == rows(answer)
    loans, members = cited["lineage"]
    assert (loans["source"], loans["as_of"][:10], loans["max_age_seconds"]) == ("loans", ago(2.5)[:10], 3600)
    assert members == {"source": "members"}
    assert "Counted: loans, where branch is Old Town, over all time." in answer.text


async def test_freshness_that_cannot_be_read_is_unknown_and_the_answer_arrives(library):
    async with library.agent().running(model=querying(metrics=["loans"])) as agent:
        library.sql("DROP TABLE refreshes")
        answer = await agent.answer(Request("Loans?", OUTREACH))
    assert rows(answer) == [[90]]
    assert "as_of" not in envelope(answer)["lineage"][0]


async def test_a_result_that_was_cut_says_so(library):
    answer = await library.query(layer=LAYER + "limits: {rows: 5}", metrics=["members"], by=["member"], top=9)
    assert len(rows(answer)) == 5
    assert envelope(answer)["result"]["truncated"]
    assert "cut at its limit of 5 rows" in answer.text


async def test_a_slow_query_is_stopped(library):
    library.sql(
        "CREATE VIEW endless AS SELECT a.fee FROM loans a, loans b, loans c, loans d, loans e, loans f"
    )
    layer = "tables: {endless: }\nmetrics: {total: {table: endless}}\nlimits: {seconds: 0.5}"
    assert "stopped at its limit of 0.5 s" in (await library.query(layer=layer, metrics=["total"])).text


async def test_values_from_the_database_stay_text(library):
    library.sql("UPDATE books SET genre = '[a](http://b) | <i>'")
    assert r"| \[a\](http://b) \| \<i\> | 9 |" in (await library.query(metrics=["titles"], by=["genre"])).text


async def test_what_was_counted_is_said_whatever_the_model_says(library):
    model = ScriptedModel([call("query", metrics=["loans"], filters=only("state", "open")), "Plenty."])
    async with library.agent().running(model=model) as agent:
        answer = await agent.answer(Request("All loans?", OUTREACH))
    assert answer.text == "Plenty.\n\nCounted: loans, where state is open, over all time."


async def test_the_query_has_a_span_under_its_tool_with_no_values(library, monkeypatch):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr("trunkline.core.tracing._tracer", provider.get_tracer("test"))

    answer = await library.query(metrics=["loans"], filters=only("branch", "north"))

    spans = {span.attributes.get("db.query.text", span.name): span for span in exporter.get_finished_spans()}
    query = spans[envelope(answer)["query"]["text"]]
    assert query.parent.span_id == spans["execute_tool query"].context.span_id
    assert "north" not in str(dict(query.attributes))
