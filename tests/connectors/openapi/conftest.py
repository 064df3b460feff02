import pytest

from tests.connectors.openapi.apis import obey
from tests.fleet.desks import ON_LOOPBACK
from tests.support.accounts import served
from trunkline.models.scripted import ScriptedModel


@pytest.fixture
async def site():
    async with served(ON_LOOPBACK, model=ScriptedModel(obey)) as site:
        yield site
