import pytest

from tests.production.stage import SECRET
from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent


@pytest.fixture(autouse=True)
def secret_key(monkeypatch):
    for name, value in SECRET.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
async def site(database_url):
    agents = [FakeAgent("orders", "It shipped to Ann@a.example, with 43 items."), refunds()[0]]
    async with served({"database": database_url}, agents=agents) as site:
        yield site


@pytest.fixture
async def ann(site):
    return await site.user("ann@a.example")


@pytest.fixture
async def admin(site):
    return await site.user("boss@a.example", role="admin")
