from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from trunkline.semantic.time.calendar import Calendar
from trunkline.semantic.time.periods import find_period

NOW = datetime(2024, 3, 31, 15, 30, tzinfo=UTC)  # a Sunday in a leap year


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("in the last 7 days", "2024-03-24 15:30", "2024-03-31 15:30"),
        ("past two weeks", "2024-03-17 15:30", "2024-03-31 15:30"),
        ("over the last month", "2024-02-29 15:30", "2024-03-31 15:30"),
        ("last month", "2024-02-01", "2024-03-01"),
        ("this week", "2024-03-25", "2024-04-01"),
        ("last quarter", "2023-10-01", "2024-01-01"),
        ("Yesterday", "2024-03-30", "2024-03-31"),
        ("year to date", "2024-01-01", "2025-01-01"),
        ("in May", "2023-05-01", "2023-06-01"),
        ("in August", "2023-08-01", "2023-09-01"),
        ("Feb 2023", "2023-02-01", "2023-03-01"),
        ("on March 3rd, 2022", "2022-03-03", "2022-03-04"),
        ("Q3 2023", "2023-07-01", "2023-10-01"),
        ("in 2022", "2022-01-01", "2023-01-01"),
        ("from January to March 2021", "2021-01-01", "2021-04-01"),
        ("between 2024-01-05 and 2024-01-07", "2024-01-05", "2024-01-08"),
        ("since December", "2023-12-01", None),
        ("after 2023-11", "2023-12-01", None),
        ("before 2020", None, "2020-01-01"),
        ("all time", None, None),
    ],
)
def test_a_period_is_read_as_people_mean_it(words, start, end):
    period = find_period(f"Loans {words}?", NOW, Calendar())
    expected = [side and datetime.fromisoformat(side).replace(tzinfo=UTC) for side in (start, end)]
    assert [period.words, period.start, period.end] == [words, *expected]


@pytest.mark.parametrize(
    "text",
    ["May I see loans?", "fees over 2000", "on 2023-02-30", "2024-02-01 to 2023-01-01", "last 9999 years"],
)
def test_what_is_no_period_is_not_taken_for_one(text):
    assert find_period(text, NOW, Calendar()) is None


AUCKLAND = Calendar(ZoneInfo("Pacific/Auckland"), first_weekday=6, first_fiscal_month=4)


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("yesterday", "2024-03-31", "2024-04-01"),
        ("this week", "2024-03-31", "2024-04-07"),
        ("last month", "2024-03-01", "2024-04-01"),
        ("this fiscal year", "2024-04-01", "2025-04-01"),
        ("FYTD", "2024-04-01", "2025-04-01"),
        ("last fiscal year", "2023-04-01", "2024-04-01"),
        ("the previous financial year", "2023-04-01", "2024-04-01"),
        ("last fiscal quarter", "2024-01-01", "2024-04-01"),
        ("last two fiscal years", "2022-04-01", "2024-04-01"),
        ("in FY23", "2022-04-01", "2023-04-01"),
        ("fiscal year 2023", "2022-04-01", "2023-04-01"),
        ("FY2024-Q3", "2023-10-01", "2024-01-01"),
        ("Q1 of fiscal 2024", "2023-04-01", "2023-07-01"),
        ("fiscal Q2", "2023-07-01", "2023-10-01"),
        ("2023-Q2", "2023-04-01", "2023-07-01"),
        ("FY2022 to FY2023", "2021-04-01", "2023-04-01"),
    ],
)
def test_a_period_is_read_in_the_companys_calendar(words, start, end):
    period = find_period(f"Loans {words}?", NOW, AUCKLAND)
    expected = [datetime.fromisoformat(side).replace(tzinfo=AUCKLAND.zone) for side in (start, end)]
    assert [period.words, period.start, period.end] == [words, *expected]


def test_hours_are_counted_as_they_pass_when_the_clocks_change():
    period = find_period("last 24 hours", NOW, Calendar(ZoneInfo("Europe/Berlin")))
    assert period.end.timestamp() - period.start.timestamp() == 24 * 3600
