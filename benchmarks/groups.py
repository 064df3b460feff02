"""The hub's CPU per turn with 10,000 users in 500 groups, against a hub with no groups.

Run it with: python -m benchmarks.groups
Each turn comes from the next user, with their own key, and calls a model and one of 20 remote agents.
"""

import asyncio
import random
from contextlib import AsyncExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.support.hubs import TaskAgent, hub_process
from tests.support.model_server import model_server
from trunkline.hub.accounts.directory import add_user, operator
from trunkline.hub.accounts.people import NewUser
from trunkline.store import credentials
from trunkline.store.database import Database

AGENTS = 20
GROUPS = [f"group-{number}" for number in range(500)]
TURNS = 1000
# For each case: how many users there are, how many of them ask, and how many groups each is in.
CASES = {
    "10 users": (10, 10, 0),
    "10 of 10,000 users in 500 groups": (10_000, 10, 10),
    "10,000 users": (10_000, 10_000, 0),
    "10,000 users in 500 groups": (10_000, 10_000, 10),
}


async def sample_keys(url, users, groups_each):
    chance = random.Random(0)

    def add(connection, number):
        new = NewUser(email=f"user{number}@example.com", groups=chance.sample(GROUPS, groups_each))
        return credentials.add_pass(connection, "key", add_user(connection, operator("default"), new).id)[1]

    async with Database(url) as database:
        return [await database.write(partial(add, number=number)) for number in range(users)]


async def start_hub(stack, model, urls, users, asking, groups_each):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    database = f"sqlite:///{folder}/hub.db"
    keys = await sample_keys(database, users, groups_each)
    agents = [{"url": url, "share": ["identity"]} for url in urls]
    if groups_each:
        for number, agent in enumerate(agents[AGENTS // 2 :]):
            agent["roles"] = GROUPS[number * 50 : number * 50 + 50]
    config = {"database": database, "model": model.settings, "agents": agents}
    hub = await stack.enter_async_context(hub_process(folder, config | {"routing": {"embeddings": "none"}}))
    return hub, cycle(keys[:asking])


async def cpu_per_turn(hubs, turns):
    """The hubs take turns, so that a change in the machine's load falls on all alike."""

    def cpu_seconds():
        return [sum(psutil.Process(hub.process.pid).cpu_times()[:2]) for hub, _ in hubs]

    before = cpu_seconds()
    for _ in range(turns):
        for hub, keys in hubs:
            headers = {"Authorization": f"Bearer {next(keys)}"}
            reply = await hub.client.post("/api/chat", json={"message": "Do the work"}, headers=headers)
            assert reply.json()["reply"] == "Done: Do the work", reply.text
    return [(end - start) / turns for start, end in zip(before, cpu_seconds(), strict=True)]


async def measure():
    async with AsyncExitStack() as stack:
        model = stack.enter_context(model_server(lambda _: [("ask_desk0", {"final": True})]))
        agents = [await stack.enter_async_context(TaskAgent(f"desk{n}").serving()) for n in range(AGENTS)]
        urls = [agent.url for agent in agents]
        hubs = [await start_hub(stack, model, urls, *sizes) for sizes in CASES.values()]
        await cpu_per_turn(hubs, TURNS // 5)  # to warm up
        for name, seconds in zip(CASES, await cpu_per_turn(hubs, TURNS), strict=True):
            print(f"{name}: {seconds * 1000:.2f} ms a turn")


if __name__ == "__main__":
    asyncio.run(measure())
