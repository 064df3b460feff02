"""The shop's agents by name, for a config's `import:` or for `trunkline host`.

For example: `SHOP_DATA=./data trunkline host trunkline.demo.services:order-management --hub URL`.
"""

import os
from pathlib import Path

from trunkline import Specialist
from trunkline.demo.agents import SPECIALISTS, specialist
from trunkline.demo.agents import analytics as analytics_over
from trunkline.demo.sample import prepare_data

DATA_VARIABLE = "SHOP_DATA"
NAMES = (*SPECIALISTS, "analytics")


def __getattr__(name: str) -> Specialist:
    if name not in NAMES:
        raise AttributeError(name)
    folder = Path(os.environ.get(DATA_VARIABLE, "shop-data"))
    database = prepare_data(folder)
    return analytics_over(database) if name == "analytics" else specialist(name, folder)
