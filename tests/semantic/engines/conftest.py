import pytest

from tests.semantic.commands import run_query


@pytest.fixture
def ask(store, tmp_path):
    """Run `trunkline query` with a layer's text on the test's database."""

    def run(layer, *options, **arguments):
        (tmp_path / "layer.yaml").write_text(layer, encoding="utf-8")
        return run_query(tmp_path / "layer.yaml", store.url, *options, **arguments)

    return run
