"""Matchers for tests. The real embedding model is downloaded once and then read from its cache."""

import asyncio
from dataclasses import dataclass, field

import pytest

from trunkline.core.cards import Skill
from trunkline.matching.matcher import Matcher


@pytest.fixture(scope="session")
def matcher():
    matcher = Matcher()
    # A loop of its own, since asyncio.run would unset the one that a running test uses.
    loop = asyncio.new_event_loop()
    loop.run_until_complete(matcher.prepare())
    loop.close()
    if matcher.notice:
        pytest.skip(matcher.notice)
    return matcher


@dataclass(eq=False)
class Known:
    """An agent or a tool, as matching sees it."""

    name: str
    skills: tuple[Skill, ...] = field(repr=False)


def known(name, *skills):
    return Known(name, tuple(Skill(title, about, tuple(examples)) for title, about, *examples in skills))


def shop():
    """A small sample fleet."""
    return [
        known(
            "assortment",
            (
                "get_product",
                "A product's SKU and category, and which stores carry it.",
                "Which stores sell the desk lamp?",
                "Is the kettle still in the range?",
            ),
            ("get_catalog", "List the products on sale.", "Show me the catalogue", "What do you sell?"),
        ),
        known(
            "supply",
            (
                "get_stock",
                "Units in stock, per store.",
                "How many kettles are in stock?",
                "Is the desk lamp available?",
            ),
            ("get_shipments", "What is on its way to a store.", "Which shipments are due this week?"),
        ),
        known(
            "orders",
            (
                "track_order",
                "Where an order is now.",
                "Where is my order?",
                "Has my parcel shipped?",
                "Track order 1042",
            ),
            ("cancel_order", "Cancel an order that has not shipped.", "Cancel my last order"),
            (
                "start_return",
                "Return a delivered order.",
                "I want to send these shoes back",
                "Return my order",
            ),
        ),
        known(
            "discovery",
            (
                "search_products",
                "Find and recommend products.",
                "Find headphones under $200",
                "Suggest a light tent",
                "I am looking for a laptop",
            ),
            (
                "compare_products",
                "Compare products side by side.",
                "Compare the two blenders",
                "Which is better, this phone or that one?",
            ),
        ),
        known(
            "reviews",
            (
                "get_reviews",
                "What customers say about a product.",
                "What do people think of the blender?",
                "Show reviews of the tent",
            ),
        ),
    ]
