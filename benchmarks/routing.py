"""The CPU that local matching takes for a message. It needs a quiet machine.

Run it with: python benchmarks/routing.py CARDS.json CASES.jsonl
"""

import argparse
import asyncio
import time
from collections import Counter
from pathlib import Path

from trunkline.evaluation.files import read_cards, read_cases
from trunkline.evaluation.trials import RoutableAgent
from trunkline.matching.matcher import Matcher
from trunkline.matching.semantic import meanings_of

# The jobs take turns, so that a change in the machine's load falls on all of them.
BLOCK = 100


async def measure(cards: Path, cases: Path) -> None:
    agents = [RoutableAgent(card.name, card) for card in read_cards(cards)]
    messages = [case.message for case in read_cases(cases, [(agent.name, agent.name) for agent in agents])]
    matcher = Matcher()
    await matcher.prepare()
    if not (encoder := matcher.encoder):
        raise SystemExit(matcher.notice)
    index, by_words = matcher.index(agents), Matcher(None).index(agents)
    await asyncio.gather(index.rank("hello"), by_words.rank("hello"))

    async def embed(message: str) -> None:
        encoder.encode(message)

    jobs = {
        "The embedding model alone": embed,
        "Deciding on the shortcut": index.certain,
        "Choosing agents": index.choose,
        "Choosing by words alone": by_words.choose,
    }
    spent = Counter[str]()
    for start in range(0, len(messages), BLOCK):
        for name, job in jobs.items():
            meanings_of(encoder).recent.cache_clear()
            before = time.process_time_ns()
            for message in messages[start : start + BLOCK]:
                await job(message)
            spent[name] += time.process_time_ns() - before
    for name, nanoseconds in spent.items():
        print(f"{name:28}{nanoseconds / len(messages) / 1e6:.2f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure the CPU that local matching takes for a message.")
    parser.add_argument("cards", type=Path, help="a JSON list of agent cards")
    parser.add_argument("cases", type=Path, help="cases, as for trunkline eval")
    asyncio.run(measure(**vars(parser.parse_args())))
