import pytest

from tests.semantic.library import Library


@pytest.fixture
def library(database_url, tmp_path):
    return Library(database_url, tmp_path)
