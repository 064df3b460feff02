import pytest

from tests.semantic.library import Database, Library
from tests.support.warehouses import store, stores  # noqa: F401


@pytest.fixture
def library(database_url, tmp_path):
    return Library(database_url, tmp_path)


@pytest.fixture
def database(database_url, tmp_path):
    return Database(database_url, tmp_path)
