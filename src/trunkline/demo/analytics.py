"""The shop's figures, from a semantic layer."""

from pathlib import Path
from urllib.parse import quote

from trunkline import Specialist, semantic_layer


def analytics(database: Path) -> Specialist:
    url = f"sqlite:///{quote(str(database))}"
    return semantic_layer(Path(__file__).with_name("analytics.yaml"), url)
