"""One evaluation: putting every case to local matching, and to a language model if there is one."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from trunkline.core.errors import BadInput
from trunkline.evaluation.files import read_cases
from trunkline.evaluation.report import Report
from trunkline.evaluation.trials import RoutableAgent, Trial, TrialResult, leave_each_out, match_locally
from trunkline.matching.matcher import Matcher

if TYPE_CHECKING:
    from trunkline.evaluation.asking import ModelRouter

MODEL_CALLS_AT_ONCE = 4

OnProgress = Callable[[int, int], None]
"""A callback that takes how many cases are done, and how many there are."""


@dataclass
class Evaluation:
    agents: Sequence[RoutableAgent]
    matcher: Matcher
    model: "ModelRouter | None" = None

    async def run(self, cases: Path | None, on_progress: OnProgress) -> Report:
        """Without `cases`, each card example is left out in turn."""
        trials, total = self._trials(cases)
        await self.matcher.prepare()
        on_progress(0, total)
        results: dict[int, TrialResult] = {}
        waiting = enumerate(trials)

        async def work() -> None:
            for position, trial in waiting:
                result = await match_locally(self.matcher, trial)
                if self.model:
                    result = replace(result, chosen=await self.model.choose(trial))
                results[position] = result
                on_progress(len(results), total)

        workers = [asyncio.create_task(work()) for _ in range(MODEL_CALLS_AT_ONCE if self.model else 1)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
        router = self.model.name if self.model else f"{self.matcher.mode} matching"
        return Report([results[position] for position in range(total)], len(self.agents), router)

    def _trials(self, path: Path | None) -> tuple[Iterator[Trial], int]:
        agents = self.agents
        if path:
            names = [(agent.name, agent.name) for agent in agents]
            cases = read_cases(path, names + [(agent.card.name, agent.name) for agent in agents])
            return (Trial(case, agents) for case in cases), len(cases)
        total = sum(len(skill.examples) for agent in agents for skill in agent.card.skills)
        if not total:
            fix = "Add some, or give your own with --cases FILE."
            raise BadInput(f"No card has an example to leave out. {fix}")
        return leave_each_out(agents), total
