"""What Slack and Teams share is tested once, through the Slack door. The people are sample data."""

from contextlib import AsyncExitStack

import pytest

from tests.support.accounts import served
from tests.support.slack import point_at, slack_door
from trunkline import Confirm, Specialist, tool


@pytest.fixture
async def open_site(slack, tmp_path):
    """Open a hub with accounts. Its `member` is a client of a new account, whose Slack user is `in_slack`."""

    async def opened(config=None, **options):
        config = {"database": f"sqlite:///{tmp_path}/hub.db"} | (config or {}) | slack_door(slack)
        site = await stack.enter_async_context(served(config, **options))
        point_at(slack, site.url)

        async def member(name, role="user"):
            client = await site.user(f"{name}@a.example", role=role)
            client.in_slack = slack.add_user(name, f"{name}@a.example")
            return client

        site.member = member
        return site

    async with AsyncExitStack() as stack:
        yield opened


@pytest.fixture
def refunds():
    """An agent whose refunds need approval: a manager's too, over $500. It lists those that it has `paid`."""

    def confirm(amount: int) -> Confirm:
        return Confirm(f"Refund ${amount}.", role="manager" if amount > 500 else None)

    @tool(examples=["Refund $20"], approval=confirm)
    def refund(amount: int) -> str:
        """Pay a refund."""
        agent.paid.append(amount)
        return f"Paid {amount} dollars."

    agent = Specialist("refunds", "Pays refunds.", tools=[refund])
    agent.paid = []
    return agent
