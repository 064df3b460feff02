"""CPU per call of each demo tool, on the sample data and on a hundred times as much.

A call is timed from a language model's arguments to the result, lookups and the approval check included.
Run it with: python benchmarks/shop_tools.py
"""

import asyncio
import sqlite3
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from trunkline import Asker, Context, Request
from trunkline.core.tools import Tool
from trunkline.demo.agents import SPECIALISTS, specialist
from trunkline.demo.sample import prepare_data
from trunkline.demo.sample.people import DEFAULT_USER
from trunkline.demo.shop import Shop
from trunkline.demo.tools.discovery import embed_catalog

SCALES = (1, 100)
REPEATS = 5
# The gold customer's data, with a role that may use every tool.
ASKER = Asker("benchmark", email=DEFAULT_USER.email, role="admin")
ARGUMENTS = {
    "product": "Aurel Hush 700 Headphones",
    "products": ["Aurel Hush 700 Headphones", "Sonvik Studio Pro Headphones"],
    "order": "Stridon Yoga Mat",
    "query": "wireless headphones for flights",
    "keyword": "battery",
    "code": "SAVE20",
    "quantity": 2,
    "reason": "A mistake",
    "address": "8 Birch Close, Midvale",
    "origin": "east",
    "destination": "west",
}
PARTICULAR = {
    "cancel_order": {"order": "Lumora Desk Lamp"},
    "modify_order": {"order": "Lumora Desk Lamp"},
    "initiate_return": {"order": "Fellmark Trail Rain Jacket"},
    "process_refund": {"order": "Sonvik Roam Speaker"},
    "place_backorder": {"product": "Whirlen Swift Cordless Vacuum"},
}


@contextmanager
def restored_afterwards(path: Path) -> Iterator[None]:
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as copy:
        live.backup(copy)
        yield
        copy.backup(live)


async def milliseconds(tool: Tool, shop: Shop, repeat: int) -> float:
    given: dict[str, Any] = ARGUMENTS | PARTICULAR.get(tool.name, {})
    arguments = {name: value for name, value in given.items() if name in tool.parameters["properties"]}
    if "query" in arguments:
        arguments["query"] += "!" * repeat  # or its embedding would come from a cache
    context = Context(Request("", ASKER), lambda _: None, f"{tool.name} {repeat}", state=shop)
    started = time.process_time()
    await tool.confirm(arguments, context)
    await tool.run(arguments, context)
    return (time.process_time() - started) * 1000


async def measure(scale: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        path = prepare_data(folder, scale=scale)
        tools = {tool.name: tool for agent in SPECIALISTS for tool in specialist(agent, folder).tools}
        times: dict[str, list[float]] = {name: [] for name in tools}
        with closing(Shop(path)) as shop:
            await shop.matcher.prepare()
            embed_catalog(shop)
            for repeat in range(REPEATS):
                with restored_afterwards(path):
                    # An order is redirected before it is cancelled, and a line changed before it is removed.
                    for tool in sorted(
                        tools.values(), key=lambda it: it.name.startswith(("cancel", "remove"))
                    ):
                        times[tool.name].append(await milliseconds(tool, shop, repeat))
    return {name: statistics.median(taken) for name, taken in times.items()}


async def main() -> None:
    small, large = [await measure(scale) for scale in SCALES]
    print(f"{'CPU ms, median of ' + str(REPEATS):32}{'sample':>8}{f'{SCALES[1]}x':>8}")
    for name in sorted(small, key=lambda name: -large[name]):
        print(f"{name:32}{small[name]:8.1f}{large[name]:8.1f}")
    print(
        f"{'median tool':32}{statistics.median(small.values()):8.1f}{statistics.median(large.values()):8.1f}"
    )


if __name__ == "__main__":
    asyncio.run(main())
