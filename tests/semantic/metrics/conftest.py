from datetime import UTC, datetime

import pytest

from trunkline.core.askers import LOCAL_USER
from trunkline.semantic.answers.analyst import Analyst
from trunkline.semantic.engines import warehouse_at
from trunkline.semantic.layer import Layer

NOW = datetime(2024, 6, 15, 12, tzinfo=UTC)


class Opened:
    """A layer on its database, on a fixed day."""

    def __init__(self, path, url):
        warehouse = warehouse_at(url)
        self.layer = Layer(path, warehouse.dialect.name)
        self._analyst = Analyst(self.layer, warehouse)

    def answer(self, asker=LOCAL_USER, **arguments):
        return self._analyst.answer(arguments, asker, NOW)

    def rows(self, asker=LOCAL_USER, **arguments):
        return [list(map(_plain, row)) for row in self.answer(asker, **arguments).result.rows]


def _plain(cell):
    return cell if isinstance(cell, str | None) else round(float(cell) + 1e-10, 6)


@pytest.fixture
def opened(tmp_path):
    def open_layer(store, text, name="layer.yaml"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return Opened(tmp_path / name, store.url)

    return open_layer


@pytest.fixture
def duck(stores):
    return stores.new("duckdb")
