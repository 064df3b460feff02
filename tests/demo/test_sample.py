from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.demo.shop import Data
from trunkline import ConfigError
from trunkline.demo import rules, sample
from trunkline.demo.agents import SPECIALISTS, specialist
from trunkline.demo.sample import prepare_data, writer


def test_the_sample_has_its_stated_size_and_says_that_it_is_invented(data):
    sizes = {name: len(rows) for name, rows in data.everything().items()}
    stated = {"users": 21, "products": 50, "orders": 200, "reviews": 500, "prices": 4500, "stores": 8}
    stated |= {"shipping_rates": 27, "restocks": 10, "coupons": 15, "promotions": 5}
    assert stated.items() <= sizes.items()
    assert data.rows("SELECT count(*) FROM products GROUP BY seller_id") == [(25,), (25,)]
    assert data.rows("PRAGMA foreign_key_check") == []
    assert "invented" in data.value("SELECT notice FROM sample")


def test_histories_run_forwards_and_end_before_today(data):
    assert data.value("SELECT max(happened_at) < date('now') FROM order_events")
    later = "SELECT 1 FROM order_events a JOIN order_events b USING (order_id) WHERE a.id < b.id"
    assert data.rows(f"{later} AND a.happened_at > b.happened_at") == []


def test_only_the_nightly_source_is_overdue(data):
    query = (
        "SELECT name FROM sources WHERE datetime(refreshed_at, max_age_seconds || ' seconds') < datetime()"
    )
    assert data.rows(query) == [("reviews",)]


def test_data_is_kept_until_it_is_reset(data):
    fresh = data.everything()
    data.rows("DELETE FROM cart_lines")
    prepare_data(data.folder)
    assert data.rows("SELECT * FROM cart_lines") == []
    prepare_data(data.folder, reset=True)
    assert data.everything() == fresh


def test_data_made_weeks_ago_opens_as_if_made_today(data, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        for module in (sample, writer):
            patch.setattr(module, "today", lambda: rules.today() - timedelta(45))
        prepare_data(tmp_path / "old")
    old = Data(tmp_path / "old")
    assert old.everything() != data.everything()
    with ThreadPoolExecutor() as pool:
        list(pool.map(prepare_data, [old.folder] * 3))
    assert old.everything() == data.everything()


def test_scale_multiplies_the_data(tmp_path):
    prepare_data(tmp_path, scale=3)
    tables = Data(tmp_path).everything()
    assert [len(tables[name]) for name in ("products", "orders", "reviews")] == [150, 600, 1500]


def test_the_five_specialists_have_49_tools_and_none_takes_a_user(tmp_path):
    five = [specialist(name, tmp_path).tools for name in SPECIALISTS[:5]]
    assert list(map(len, five)) == [11, 18, 10, 10, 9]
    assert len({tool.name for tools in five for tool in tools}) == 49
    parameters = {name for tools in five for tool in tools for name in tool.parameters["properties"]}
    assert not [name for name in parameters if any(word in name for word in ("user", "email", "customer"))]


async def test_a_wrong_name_or_folder_is_explained(tmp_path):
    with pytest.raises(ConfigError, match="Choose from: product-discovery"):
        specialist("products", tmp_path)
    with pytest.raises(ConfigError, match="no shop at"):
        async with specialist("triage", tmp_path).running(model="ollama:unused"):
            pass
