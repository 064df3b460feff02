# /// script
# requires-python = ">=3.11"
# dependencies = ["trunkline[postgres,slack,teams]", "psutil>=7"]
#
# [tool.uv.sources]
# trunkline = { path = "..", editable = true }
# ///
"""Run the failure scenarios against hubs and print who passes. Exits with 1 if Trunkline fails one."""

import argparse
import asyncio
import socket
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import uvloop
from rig import embed, mocks, responses, slack, teams
from rig.hubs import PEERS, TRUNKLINE, TRUNKLINES, Failed, Launch, Spec, launch, spec_of
from rig.measure import fetch_embeddings, settle
from rig.model import Model
from rig.report import add_names, print_table
from rig.scenarios import LEFT_OUT, SCENARIOS, TIMEOUT, Probe, Scenario

DOORS: dict[str, Launch] = {
    "api": launch,
    "embed": embed.launch,
    "responses": responses.launch,
    "slack": slack.launch,
    "slack-socket": slack.launch_in_socket_mode,
    "teams": teams.launch,
}


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str

    def __str__(self) -> str:
        return "pass" if self.passed else "FAIL"


Verdicts = dict[str, Verdict]


async def judge(scenario: Scenario, probe: Probe) -> Verdict:
    try:
        return Verdict(True, await scenario.rule(probe))
    except Failed as failure:
        return Verdict(False, str(failure))


async def run_together(spec: Spec, scenarios: list[Scenario], kind: str, door: str) -> Verdicts:
    """Run scenarios at the same time on one hub process, each with agents of its own."""
    casts = {scenario.name: scenario.agents() for scenario in scenarios}
    agents = [agent for cast in casts.values() for agent in cast]
    model = Model(agent.keyword for agent in agents)
    async with AsyncExitStack() as stack:
        base = await stack.enter_async_context(mocks.serve(model, agents))
        urls = [f"{base}/{agent.keyword}" for agent in agents]
        descriptions = {f"{url}/v1": agent.description for url, agent in zip(urls, agents, strict=True)}
        if any(scenario.dead_url for scenario in scenarios):
            dead = stack.enter_context(socket.socket())
            dead.bind(("127.0.0.1", 0))  # held but not listening, so connections are refused
            urls.insert(0, f"http://127.0.0.1:{dead.getsockname()[1]}/offline")
        if kind == "openai":
            bots = [{"url": f"{url}/v1", "description": descriptions.get(f"{url}/v1")} for url in urls]
            spec = replace(spec, config=spec.config | {"agents": bots})
        if kind == "mcp":
            spec = replace(spec, config=spec.config | {"agents": [f"{url}/mcp" for url in urls]})
        if kind == "openapi":
            apis = [{"url": f"{url}/openapi.json", "tools": [url.rpartition("/")[2]]} for url in urls]
            spec = replace(spec, config=spec.config | {"agents": apis})
        try:
            hub = await stack.enter_async_context(DOORS[door](spec, base, urls))
        except Failed as failure:
            return dict.fromkeys(casts, Verdict(False, str(failure)))
        await hub.ask("Hello.")  # keeps lazy imports out of the timed scenarios
        if "routing" in spec.config:  # the shortcut is taken only once the embedding model has loaded
            await settle(hub.pid)
        verdicts = await asyncio.gather(*(judge(s, Probe(hub, model, casts[s.name])) for s in scenarios))
        if spec.command == TRUNKLINE and not all(verdict.passed for verdict in verdicts):
            print(f"The end of the hub's log:\n{hub.log.read_text()[-8000:]}")
        return dict(zip(casts, verdicts, strict=True))


async def run_hub(spec: Spec, scenarios: list[Scenario], kind: str, door: str) -> Verdicts:
    if "routing" in spec.config:
        await fetch_embeddings()
    spec = replace(spec, config=spec.config | {"delegation": {"timeout": TIMEOUT}})
    groups = [[s for s in scenarios if not s.own_hub], *([s] for s in scenarios if s.own_hub)]
    slots, verdicts = asyncio.Semaphore(2), {}

    async def run(group: list[Scenario]) -> None:
        async with slots:
            verdicts.update(await run_together(spec, group, kind, door))

    await asyncio.gather(*(run(group) for group in groups if group))
    return verdicts


def show(results: dict[str, Verdicts], names: list[str]) -> None:
    for hub, verdicts in results.items():
        print(hub)
        for name in names:
            print(f"  {name:18}{verdicts[name]}  {' '.join(verdicts[name].reason.split())[:150]}")
        print()
    rows = [[name, *(str(verdicts[name]) for verdicts in results.values())] for name in names]
    totals = [f"{sum(v.passed for v in verdicts.values())}/{len(names)}" for verdicts in results.values()]
    print_table([["", *results], *rows, ["passed", *totals]])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_names(parser, "--hubs", [*TRUNKLINES, *PEERS], TRUNKLINES)
    add_names(parser, "--only", SCENARIOS)
    parser.add_argument("--kind", choices=LEFT_OUT, default="a2a", help="what the agents speak")
    parser.add_argument("--door", choices=DOORS, default="api", help="where the user asks")
    options = parser.parse_args()
    options.only = [name for name in options.only if name not in LEFT_OUT[options.kind]]
    scenarios = [SCENARIOS[name] for name in options.only]
    results = {
        name: uvloop.run(run_hub(spec_of(name), scenarios, options.kind, options.door))
        for name in options.hubs
    }
    show(results, options.only)
    return int(not all(v.passed for name in TRUNKLINES for v in results.get(name, {}).values()))


if __name__ == "__main__":
    sys.exit(main())
