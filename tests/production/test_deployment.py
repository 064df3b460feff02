import shlex
from pathlib import Path

import yaml

from trunkline.config.imports import import_object
from trunkline.demo.services import NAMES
from trunkline.hub.config import load_config

ROOT = Path(__file__).parents[2]


def test_the_compose_file_serves_each_of_the_shops_agents_where_its_hub_looks():
    services = yaml.safe_load((ROOT / "compose.yaml").read_bytes())["services"]
    config = load_config(ROOT / "deploy/shop.yaml")

    assert {entry.name for entry in config.agents} == set(NAMES)
    for entry in config.agents:
        _, specialist, *rest = shlex.split(services[entry.name]["command"])
        options = dict(zip(rest[::2], rest[1::2], strict=True))
        assert specialist == f"trunkline.demo.services:{entry.name}"
        assert (options["--url"], options["--hub"]) == (entry.url, config.public_url)
    assert all(callable(import_object(it)) for it in [*config.assistant.tools, *config.assistant.facts])
    mounted = [volume.partition(":")[0] for volume in services["hub"]["volumes"] if volume.startswith("./")]
    assert mounted and all((ROOT / path).is_file() for path in mounted)
