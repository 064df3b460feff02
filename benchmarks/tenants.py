"""Memory, and CPU per turn, with 1,000 of the operator's agents and many tenants.

Run it with: python -m benchmarks.tenants TENANTS [--own] [--roles] [--keyless]
The hub runs in this process with a scripted model, so a turn is mostly routing.
"""

import argparse
import asyncio
import gc
import random
import time

import psutil

from tests.fleet.desks import ON_LOOPBACK, Desk, add
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from trunkline import Asker, ScriptedModel
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.matching.word_lists import ENGLISH_WORDS

AGENTS = 1000
ROLES = 10
ROUNDS = 2


def sample_agents(with_roles):
    chance = random.Random(0)
    known = sorted(ENGLISH_WORDS)
    for number in range(AGENTS):
        examples = [f"Can you {' '.join(chance.sample(known, 6))}?" for _ in range(5)]
        roles = [f"team{number // 2 % ROLES}"] if with_roles and number % 2 else []
        entry = AgentEntry.model_validate({"import": f"sample:desk{number}", "roles": roles})
        yield entry, FakeAgent(f"desk{number}", examples=examples)


async def measure(tenants, own, roles, keyless):
    model = None if keyless else ScriptedModel(lambda _: "Hello.")
    async with Desk().serving() as desk, served(ON_LOOPBACK, model=model) as site:
        hub = site.hub
        await hub.registry.configure(list(sample_agents(roles)))
        await hub.services.matcher.prepare()
        for number in range(tenants if own else 0):
            admin = await site.user("admin@example.com", f"t{number}", "admin")
            await add(admin, desk, examples=[f"Where is parcel {number}?"])
            await admin.aclose()
        users = [Asker("sample", f"t{number}", role=f"team{number % ROLES}") for number in range(tenants)]
        await hub.ask("Can you check my bill?", user=users[0])
        for round_number in range(1, ROUNDS + 1):
            before = time.process_time()
            for number in range(300):
                await hub.ask(f"Can you check bill {number}?", user=users[number % tenants])
                if model:
                    model.requests.clear()
            print(f"Round {round_number}: {(time.process_time() - before) / 300 * 1000:.1f} ms a turn")
        gc.collect()
        print(f"{psutil.Process().memory_info().rss / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenants", type=int)
    parser.add_argument("--own", action="store_true", help="each tenant adds an agent of its own")
    parser.add_argument(
        "--roles", action="store_true", help="half of the agents are each for one of ten roles"
    )
    parser.add_argument("--keyless", action="store_true", help="with no language model")
    asyncio.run(measure(**vars(parser.parse_args())))
