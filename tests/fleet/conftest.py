import pytest

from tests.fleet.desks import ON_LOOPBACK, Desk
from tests.support.accounts import served


@pytest.fixture
async def site():
    async with served(ON_LOOPBACK) as site:
        yield site


@pytest.fixture
async def ann(site):
    return await site.user("ann@a.example", "a", "admin")


@pytest.fixture
async def bob(site):
    return await site.user("bob@a.example", "a")


@pytest.fixture
async def desk():
    async with Desk().serving() as desk:
        yield desk
