"""Time zones, weeks and fiscal years on each engine, against Python's own calendar."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

# Every half hour around two changes of the clocks and a new year, and one time in each week of two years.
EDGES = [
    datetime(2024, 3, 9, tzinfo=UTC),
    datetime(2024, 10, 5, tzinfo=UTC),
    datetime(2024, 12, 30, tzinfo=UTC),
]
TIMES = [edge + timedelta(minutes=30 * step) for edge in EDGES for step in range(150)]
TIMES += [datetime(2023, 6, 1, tzinfo=UTC) + timedelta(hours=161 * step) for step in range(110)]
LAYER = """
tables: {t: }
metrics: {zoned: {table: t, time: zoned}, plain: {table: t, time: plain}, dated: {table: t, time: dated}}
"""
METRICS = ["zoned", "plain", "dated"]


@pytest.fixture
def times(store):
    rows = [(time, time.replace(tzinfo=None), time.date()) for time in TIMES]
    store.table("t", "zoned timestamptz, plain timestamp, dated date", rows)


def expected(zone, label):
    """A date has no zone, so it stays where it is."""
    local = Counter(label(time.astimezone(ZoneInfo(zone)).date()) for time in TIMES)
    stored = Counter(label(time.date()) for time in TIMES)
    return [[name, local[name], local[name], stored[name]] for name in sorted({*local, *stored} - {None})]


def filled(answer):
    return [row for row in answer["rows"] if any(row[1:])]


@pytest.mark.parametrize("zone", ["UTC", "America/New_York", "Australia/Lord_Howe"])
def test_days_begin_at_local_midnight(times, ask, zone):
    layer = f"{LAYER}timezone: {zone}"
    assert filled(ask(layer, metrics=METRICS, by=["day"])) == expected(zone, str)
    for day in ("2024-03-10", "2024-10-06"):
        [[_, *counts]] = expected(zone, lambda it, day=day: day if str(it) == day else None)
        assert ask(layer, metrics=METRICS, period=day)["rows"] == [counts]
        assert ask(layer, metrics=METRICS, period=day, by=["day"])["rows"] == [[day, *counts]]


def test_yesterday_is_the_companys(times, ask):
    answer = ask(
        f"{LAYER}timezone: Asia/Tokyo", "--as-of", "2024-03-10T16:00Z", metrics=["zoned"], period="yesterday"
    )
    assert answer["rows"] == [[48]]
    assert "on 2024-03-10 (Asia/Tokyo, by zoned)" in answer["text"]


def test_weeks_and_fiscal_years_begin_where_the_layer_says(times, ask):
    layer = f"{LAYER}timezone: America/Los_Angeles\nweek_starts: sunday\nfiscal_year_starts: february"
    labels = {
        "week": lambda day: str(day - timedelta(days=day.isoweekday() % 7)),
        "month": lambda day: f"{day:%Y-%m}",
        "quarter": lambda day: f"{day.year}-Q{(day.month + 2) // 3}",
        "year": lambda day: str(day.year),
        "fiscal_year": lambda day: f"FY{day.year + (day.month > 1)}",
        "fiscal_quarter": lambda day: f"FY{day.year + (day.month > 1)}-Q{' 411122233344'[day.month]}",
    }
    for grain, label in labels.items():
        assert filled(ask(layer, metrics=METRICS, by=[grain])) == expected("America/Los_Angeles", label), (
            grain
        )


def test_a_long_series_has_every_day(store, ask):
    store.table("t", "zoned date, plain date, dated date", [(date(2000, 1, 1),) * 3])
    rows = ask(LAYER, metrics=["dated"], by=["month"], period="1990 to 2024")["rows"]
    assert (len(rows), rows[0], rows[120], rows[-1]) == (420, ["1990-01", 0], ["2000-01", 1], ["2024-12", 0])


def test_the_end_of_a_month_is_compared_with_the_end_of_a_shorter_one(store, ask):
    days = [date(2023, 1, 31), date(2023, 2, 28), date(2023, 3, 31), date(2023, 3, 31)]
    store.table("t", "zoned date, plain date, dated date", [(day,) * 3 for day in days])
    answer = ask(LAYER, metrics=["dated"], by=["month"], period="2023-02", compare="previous period")
    assert answer["rows"] == [["2023-02", 1, 1, 0, 0]]


def test_times_that_are_stored_as_text(store, ask):
    store.table(
        "t",
        "zoned text, plain text, dated text",
        [("2024-01-05T23:30:00Z", "2024-01-05 23:30:00", "2024-01-05"), ("", "", "")],
    )
    answer = ask(
        f"{LAYER}timezone: Europe/Berlin", metrics=METRICS, by=["day"], period="2024-01-05 to 2024-01-06"
    )
    assert answer["rows"] == [["2024-01-05", 0, 0, 1], ["2024-01-06", 1, 1, 0]]


def test_an_offset_in_the_earlier_period_may_read_a_day_that_the_later_month_lacks(store, ask):
    store.table("t", "sold_on date", [(date(2023, 12, 30),)])
    layer = """
tables: {t: {time: sold_on}}
metrics: {n: {table: t}, week_ago: {formula: a, inputs: {a: {metric: n, offset: 1 week}}}}
"""
    answer = ask(
        layer, metrics=["week_ago"], by=["day"], period="2024-02 to 2024-03", compare="previous period"
    )
    assert [row[0] for row in answer["rows"] if row[2]] == ["2024-03-06"]
