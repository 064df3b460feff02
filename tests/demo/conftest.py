from contextlib import AsyncExitStack

import pytest

from tests.demo.shop import Data, Desk
from trunkline.demo.sample import prepare_data


@pytest.fixture
def data(tmp_path):
    prepare_data(tmp_path)
    return Data(tmp_path)


@pytest.fixture
async def desk(data):
    async with AsyncExitStack() as stack:
        yield Desk(data.folder, stack)
