import pytest

from tests.production.stage import SECRET
from tests.support.hubs import TaskAgent


@pytest.fixture
async def worker():
    async with TaskAgent().serving() as agent:
        yield agent


@pytest.fixture
def secret_key(monkeypatch):
    for name, value in SECRET.items():
        monkeypatch.setenv(name, value)
