import sqlite3
from contextlib import closing

import pytest

from trunkline import Asker, Hub
from trunkline.demo.agents import analytics
from trunkline.demo.sample import prepare_data
from trunkline.demo.sample.people import USERS

STAFF = {
    user.team or user.role: Asker(user.email, role=user.role, attributes=user.attributes) for user in USERS
}


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    return prepare_data(tmp_path_factory.mktemp("a shop"))


@pytest.fixture
async def ask(database, matcher):
    async with Hub(agents=[{"agent": analytics(database), "share": ["identity"]}]) as hub:
        yield lambda text, who="marketing": hub.ask(text, user=STAFF[who])


def select(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        return sorted(map(list, connection.execute(sql)))


def rows(turn):
    assert turn.sources, turn.reply
    return sorted(turn.sources[0].payload["result"]["rows"])


async def test_marketing_and_finance_count_active_customers_differently(ask, database):
    counted = []
    for team, days in (("marketing", 30), ("finance", 90)):
        turn = await ask("How many active customers do we have?", team)
        sql = f"""SELECT COUNT(DISTINCT user_id) FROM orders
                  WHERE julianday() - julianday(placed_at) BETWEEN 0 AND {days}"""
        assert rows(turn) == select(database, sql)
        assert f"ordered in the last {days} days" in turn.reply
        counted.append(rows(turn))
    assert counted[0] < counted[1]


async def test_deliveries_are_counted_by_their_day_and_get_no_caveat(ask, database):
    turn = await ask("How many orders were delivered in the last 7 days?")
    assert rows(turn) == select(
        database, "SELECT COUNT(*) FROM orders WHERE delivered_on > date('now', '-7 days')"
    )
    assert "overdue" not in turn.reply


async def test_orders_out_for_delivery_are_not_taken_for_delivered_ones(ask):
    assert "Orders delivered" not in (await ask("How many orders are out for delivery?")).reply


async def test_returns_by_region_this_month(ask, database):
    sql = """SELECT region, COUNT(order_id) FROM orders LEFT JOIN returns
             ON id = order_id AND requested_on >= date('now', 'start of month') GROUP BY region"""
    assert rows(await ask("Show returns by region this month")) == select(database, sql)


async def test_a_regional_manager_sees_one_region(ask, database):
    sql = "SELECT region, COUNT(*) FROM orders WHERE region = 'west'"
    assert rows(await ask("How many orders by region?", "sales")) == select(database, sql)


async def test_revenue_by_category_adds_up_lines_and_not_order_totals(ask, database):
    sql = """SELECT category, SUM(quantity * l.price_cents) FROM order_lines l, products p, orders o
             WHERE p.id = product_id AND o.id = order_id AND status NOT IN ('cancelled', 'returned')
             GROUP BY 1"""
    found = rows(await ask("Show revenue by category", "admin"))
    assert [[name, round(dollars * 100)] for name, dollars in found] == select(database, sql)


async def test_a_customer_is_told_that_it_is_for_staff(ask):
    turn = await ask("What was our revenue last month?", "customer")
    assert "only for the role staff" in turn.reply
    assert not turn.sources


async def test_every_example_on_the_card_is_answered(ask, database):
    for example in analytics(database).card.skills[0].examples:
        assert (await ask(example)).sources, example


async def test_the_worst_selling_product_may_have_sold_nothing(ask, database):
    turn = await ask("What was the worst-selling product yesterday?")
    found = turn.sources[0].payload["result"]["rows"]
    assert (found[0][1], [[len(found)]]) == (0, select(database, "SELECT COUNT(*) FROM products"))
    assert (await ask("What is the best-selling product?")).sources[0].payload["result"]["rows"][0][1] > 0
    assert not (await ask("Show revenue by seller")).sources
