# /// script
# requires-python = ">=3.11"
# dependencies = ["trunkline", "psutil>=7"]
#
# [tool.uv.sources]
# trunkline = { path = "..", editable = true }
# ///
"""CPU for relaying one stream: from an OpenAI-compatible bot, from an A2A agent, and by LiteLLM's proxy.

Each gets the same streaming request, with an API key, at /v1/chat/completions. It names the agent, so
no model is called.
"""

import sys
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import uvloop
from rig.cast import INVENTORY, ONE
from rig.doors import OPENAI
from rig.hubs import launch, peer_spec, spec_of
from rig.measure import Subject
from rig.mocks import mock_process
from rig.report import cell, measuring_parser, middle, print_table

LOADS = {"one": "One at a time", "many": "50 at once", "paced": "50 at once, chunks one by one"}
WITH_KEY = {"auth": None, "limits": {"turns_per_minute": {"key": 0, "user": 0, "tenant": 0}}}
DOOR = replace(OPENAI, request=lambda text: OPENAI.request(text) | {"model": INVENTORY.keyword})


async def measure(loads: list[str], rounds: int, seconds: float) -> dict[tuple[str, str], list[float]]:
    costs = defaultdict(list)
    async with AsyncExitStack() as stack:
        mocks = await stack.enter_async_context(mock_process())
        (url,) = mocks.urls([INVENTORY])
        subjects = {}
        for name, spec, address in [
            ("openai", spec_of("trunkline"), f"{url}/v1"),
            ("a2a", spec_of("trunkline"), url),
            ("litellm", peer_spec("litellm_proxy.py"), f"{url}/v1"),
        ]:
            hub = await stack.enter_async_context(
                launch(replace(spec, config=WITH_KEY), mocks.url, [address])
            )
            # These conversations have one turn each, so the thread that the rig passes is not needed.
            subjects[name] = Subject(
                hub.pid, partial(lambda http, text, *_: DOOR.ask(http, text), hub.http), ONE
            )
            await subjects[name].warm(4 * seconds)
        for number in range(rounds):
            for load in loads:
                async with mocks.paced() if load == "paced" else AsyncExitStack():
                    for name, subject in list(subjects.items())[:: -1 if number % 2 else 1]:
                        work = subject.first_turns(seconds) if load == "one" else subject.at_once(50, seconds)
                        costs[load, name].append(await subject.cost(work))
    return costs


def main() -> int:
    options = measuring_parser(__doc__, LOADS).parse_args()
    costs = uvloop.run(measure(options.only, options.repeat, options.seconds))
    rows = [["CPU ms a stream", "openai", "a2a", "LiteLLM", "openai ÷ a2a", "LiteLLM ÷ openai"]]
    for load in options.only:
        bot, agent, proxy = (middle(costs[load, name]) for name in ("openai", "a2a", "litellm"))
        rows.append([LOADS[load], *map(cell, (bot, agent, proxy, bot / agent, proxy / bot))])
    print_table(rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
