"""The shop's specialists, and its assistant's instructions and tools."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from trunkline import Asker, ConfigError, Prompts, Skill, Specialist, semantic_layer
from trunkline.demo.sample import database_path
from trunkline.demo.sample.carrier import SAMPLE_KEY
from trunkline.demo.sample.catalog import product_words
from trunkline.demo.sample.people import USERS
from trunkline.demo.shop import Shop
from trunkline.demo.tools import (
    assistant,
    cart,
    discovery,
    inventory,
    orders,
    pricing,
    retail,
    returns,
    reviews,
    shared,
    triage,
)

_PROMPTS = Path(__file__).with_name("prompts")

ASSISTANT_PROMPTS = _PROMPTS / "assistant.yaml"
ASSISTANT_TOOLS = (assistant.get_policy,)
KEYLESS_TOOLS = (*ASSISTANT_TOOLS, assistant.acknowledge_complaint)
"""With no language model, the words of sympathy have to come from a tool."""
TRIAGE_ENVIRONMENT = {triage.CARRIER_KEY: SAMPLE_KEY}
"""For the process that serves triage, and for no other."""


@dataclass(frozen=True)
class _DemoAgent:
    description: str
    tools: list[Any]
    instructions: str = ""
    """By default, those in prompts/NAME.yaml."""
    skills: tuple[Skill, ...] = ()


# A shared tool has its examples on one card only, so that a hub knows where to send such questions.
# The other specialists list its bare `function`.
_PLANS = {
    "product-discovery": _DemoAgent(
        "Finds, recommends, describes and compares the products of the online shop.",
        [
            discovery.search_products,
            discovery.semantic_search,
            discovery.get_product_details,
            discovery.compare_products,
            discovery.find_similar_products,
            discovery.get_trending_products,
            shared.get_purchase_history,
            shared.get_user_profile.function,
            shared.check_stock.function,
            shared.get_warehouse_availability.function,
            shared.get_price_history.function,
        ],
        # Tags bring it a message that names a product and fits no agent's examples.
        skills=(Skill("Catalogue", "The products on offer.", tags=product_words()),),
    ),
    "order-management": _DemoAgent(
        "Tracks, cancels and redirects the user's orders, handles returns and refunds, and edits their cart.",
        [
            orders.get_order_tracking,
            orders.get_user_orders,
            orders.get_order_details,
            orders.cancel_order,
            orders.modify_order,
            returns.check_return_eligibility,
            returns.initiate_return,
            returns.process_refund,
            returns.get_return_status,
            cart.get_cart,
            cart.add_to_cart,
            cart.remove_from_cart,
            cart.update_cart_quantity,
            cart.apply_coupon_to_cart,
            cart.set_shipping_address,
            cart.set_billing_address,
            cart.set_billing_same_as_shipping,
            shared.get_user_profile,
        ],
    ),
    "pricing-promotions": _DemoAgent(
        "Knows deals, coupons, bundles, loyalty tiers and price histories, and finds a cart's best price.",
        [
            pricing.get_active_deals,
            pricing.validate_coupon,
            pricing.optimize_cart,
            pricing.check_bundle_eligibility,
            pricing.get_loyalty_tier,
            pricing.calculate_loyalty_discount,
            pricing.get_loyalty_benefits,
            shared.get_price_history,
            shared.get_user_profile.function,
            shared.get_purchase_history.function,
        ],
    ),
    "review-sentiment": _DemoAgent(
        "Reads and sums up customers' reviews, spots fake ones, and drafts sellers' replies.",
        [
            reviews.analyze_sentiment,
            reviews.get_product_reviews,
            reviews.search_reviews,
            reviews.get_sentiment_by_topic,
            reviews.get_sentiment_trend,
            reviews.compare_product_reviews,
            reviews.detect_fake_reviews,
            reviews.draft_seller_response,
            shared.get_user_profile.function,
            shared.get_purchase_history.function,
        ],
    ),
    "inventory-fulfillment": _DemoAgent(
        "Knows what is in stock online and when more is due, takes backorders, and estimates shipping.",
        [
            shared.check_stock,
            shared.get_warehouse_availability,
            inventory.get_restock_schedule,
            inventory.place_backorder,
            inventory.estimate_shipping,
            inventory.compare_carriers,
            inventory.calculate_fulfillment_plan,
            inventory.get_tracking_status,
            shared.get_user_profile.function,
        ],
    ),
    "assortment": _DemoAgent(
        "Knows which physical stores carry a product, its SKU, and the stores' active range.",
        [retail.get_product, retail.get_active_catalog],
        "Say briefly what the stores carry, from your tools alone. You do not know their stock.",
    ),
    "supply-chain": _DemoAgent(
        "Knows each physical store's stock of a product, and the shipments on their way to the stores.",
        [retail.get_stock, retail.get_shipments],
        "Give the stores' stock and shipments briefly, from your tools alone.",
    ),
    "triage": _DemoAgent(
        "Investigates late orders step by step: scans, stock and carrier. For staff only.",
        [triage.investigate_order, triage.find_late_orders],
        "You investigate late orders for the shop's staff. Give the cause first, then the evidence, and name "
        "any check that could not be made. If you have no tools, say that triage is for staff only.",
    ),
}
SPECIALISTS = tuple(_PLANS)
"""The shop's five, the stores' two, and triage, which a hub should offer only to staff who name it."""


def about_user(asker: Asker) -> dict[str, object]:
    """Facts for a language model, which save it a tool call."""
    name = next((user.name for user in USERS if user.email == asker.email), None)
    return {"name": name, "role": asker.role, **asker.attributes}


def analytics(database: Path) -> Specialist:
    return semantic_layer(Path(__file__).with_name("analytics.yaml"), f"sqlite:///{quote(str(database))}")


def specialist(name: str, folder: Path) -> Specialist:
    """One of `SPECIALISTS`, over the data that `prepare_data` put in a folder."""
    if name not in _PLANS:
        raise ConfigError(f"The shop has no specialist named {name!r}. Choose from: {', '.join(_PLANS)}.")
    plan = _PLANS[name]

    @asynccontextmanager
    async def open_shop() -> AsyncIterator[Shop]:
        with closing(Shop(database_path(folder))) as shop:
            if discovery.semantic_search in plan.tools:
                await shop.matcher.prepare()
                await asyncio.to_thread(discovery.embed_catalog, shop)
            yield shop

    return Specialist(
        name,
        plan.description,
        instructions=plan.instructions or Prompts.load(_PROMPTS / f"{name}.yaml"),
        tools=plan.tools,
        skills=plan.skills,
        facts=[about_user],
        lifespan=open_shop,
    )
