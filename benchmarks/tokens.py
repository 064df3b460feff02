# /// script
# requires-python = ">=3.11"
# dependencies = ["trunkline", "psutil>=7"]
#
# [tool.uv.sources]
# trunkline = { path = "..", editable = true }
# ///
"""Bill each hub's model for the same conversations. Exits with 1 if Trunkline errs or forgets."""

import argparse
import sys
from statistics import geometric_mean

import uvloop
from rig.billing import Bill, BillingModel
from rig.chat import chat
from rig.conversations import GOODBYE, Exchange, branch_fleet, conversations, varied_fleet
from rig.hubs import PEERS, Failed, Hub, launch, spec_of
from rig.mocks import serve
from rig.report import add_names, attempt, cell, print_table

FLEETS = {
    "8": ("8 agents", varied_fleet, 8),
    "100": ("100 agents", varied_fleet, 100),
    "branches": ("10 agents in each of 10 districts", branch_fleet, 100),
}
THREADS_BY_LENGTH = {1: 60, 6: 10, 40: 2}


async def play(hub: Hub, model: BillingModel, thread: list[Exchange]) -> None:
    """Hold one conversation. Raise `Failed` if a reply lacks an answer, or a prompt what was said before."""
    thread_id = None
    needed: list[str] = []
    for exchange in thread:
        model.expect(exchange)
        turn = await chat(hub.http, exchange.message, thread_id)
        answers = [answer for _, answer in exchange.parts.values()]
        if not all(map(turn.says, answers or [GOODBYE])):
            raise Failed(f"{exchange.message!r} got {turn.error or turn.reply[:100]!r}")
        if lost := [text for text in needed if text not in model.first_prompt]:
            raise Failed(f"the model was no longer shown {lost[0][:100]!r}")
        thread_id = turn.thread_id
        needed = [thread[0].fact, *answers]


async def units_per_turn(name: str, fleet_name: str, seed: int) -> list[float]:
    _, make_fleet, size = FLEETS[fleet_name]
    fleet = make_fleet(size)
    model = BillingModel()
    units = []
    async with (
        serve(model, fleet) as url,
        launch(spec_of(name), url, [f"{url}/{agent.keyword}" for agent in fleet]) as hub,
    ):
        await play(hub, model, conversations(fleet, 2, 1, seed)[0])  # A busy hub's cache is warm.
        for length, count in THREADS_BY_LENGTH.items():
            model.bill = Bill()
            for thread in conversations(fleet, length, count, seed):
                await play(hub, model, thread)
            units.append(model.bill.units / (length * count))
    return units


async def run(options: argparse.Namespace) -> int:
    names = ["trunkline", *options.peers]
    rows = []
    ratios = []
    has_failed = False
    for fleet in options.only:
        bills = [await attempt(name, units_per_turn(name, fleet, options.seed)) for name in names]
        has_failed |= bills[0] is None
        for at, length in enumerate(THREADS_BY_LENGTH):
            ours, *theirs = (bill and bill[at] for bill in bills)
            cheapest = min(filter(None, theirs), default=None)
            ratios.append(ours and cheapest and ours / cheapest)
            rows.append([FLEETS[fleet][0], str(length), *map(cell, (ours, *theirs, ratios[-1]))])
    print_table([["Fleet", "Turns", *names, "trunkline / cheapest"], *rows])
    if all(ratios):
        print(f"Geometric mean: {geometric_mean(ratios):.3f}")
    return int(has_failed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, "--only", FLEETS)
    add_names(parser, "--peers", [*PEERS, "trunkline"], ("adk-tool", "maf", "pydantic-ai"))
    parser.add_argument("--seed", type=int, default=1)
    return uvloop.run(run(parser.parse_args()))


if __name__ == "__main__":
    sys.exit(main())
