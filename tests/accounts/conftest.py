import pytest

from tests.support.accounts import served


@pytest.fixture(autouse=True)
def one_key_for_replicas(clean_environment, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "the same for every replica")


@pytest.fixture
async def site(database_url):
    """A hub on each kind of database."""
    async with served({"database": database_url}) as site:
        yield site


@pytest.fixture
async def quick_site():
    async with served() as site:
        yield site
