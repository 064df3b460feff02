import pytest

from tests.doors.agents import Orders
from tests.doors.clients import relaying
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.node import node

__all__ = ["node"]


@pytest.fixture
async def shop():
    """A hub whose model passes each message to `orders`. It also has `refunds`, and a user's `key`."""
    orders = Orders()
    payer, paid = refunds()
    model = relaying()
    async with served(model=model, agents=[orders, payer]) as site:
        site.orders = orders
        site.paid = paid
        site.model = model
        site.ann = await site.user("ann@a.example")
        site.key = site.ann.key
        yield site
