import pytest

from trunkline.demo import rules
from trunkline.demo.tools.assistant import get_policy


@pytest.mark.parametrize(
    ("cents", "tier"),
    [(0, "bronze"), (999_99, "bronze"), (1000_00, "silver"), (2999_99, "silver"), (3000_00, "gold")],
)
def test_a_tier_starts_at_its_threshold(cents, tier):
    assert rules.tier_for(cents).name == tier


def test_free_shipping_depends_on_the_tier():
    assert [(tier.ships_free(74_99), tier.ships_free(75_00)) for tier in rules.TIERS] == [
        (False, False), (False, True), (True, True),
    ]  # fmt: skip


def test_each_hop_adds_to_price_and_time():
    assert [service.rate("west", "east") for service in rules.SERVICES] == [
        (9_99, 7, 9), (20_99, 4, 5), (39_99, 1, 3),
    ]  # fmt: skip


def test_stock_and_deal_thresholds_are_inclusive():
    assert list(map(rules.stock_level, (0, 10, 11))) == ["sold out", "low", "in stock"]
    assert rules.is_good_deal(95_00, 100_00) and not rules.is_good_deal(95_01, 100_00)


def test_review_bands_trends_and_risks_split_where_stated():
    assert list(map(rules.verdict, (1.49, 1.5, 2.5, 3.5, 4.49, 4.5))) == [
        "very negative", "negative", "mixed", "positive", "positive", "very positive",
    ]  # fmt: skip
    assert [rules.trend(4, later) for later in (3.79, 3.8, 4.2, 4.21)] == [
        "declining", "steady", "steady", "improving",
    ]  # fmt: skip
    assert [rules.fake_review_risk(n, 100) for n in (10, 11, 30, 31)] == ["low", "medium", "medium", "high"]


def test_stock_praise_is_suspect_only_when_short():
    assert rules.suspicion(4, "Must buy".ljust(99, "!"), verified=True, flagged=False)
    assert not rules.suspicion(4, "Must buy".ljust(100, "!"), verified=True, flagged=False)


def test_the_policies_quote_the_rules():
    text = get_policy()
    for fact in ("within 30 days", "5–7 business days", "$500.00", "express $14.99", "$3,000.00: 10% off"):
        assert fact in text
