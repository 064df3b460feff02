"""Running every case, several at once, on one config or on two."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from trunkline.config.settings import checked
from trunkline.core.errors import ConfigError
from trunkline.evaluation.answers.hubs import CaseHub
from trunkline.evaluation.answers.judge import Judge
from trunkline.evaluation.answers.reading import YAML_SUFFIXES, FiledCase
from trunkline.evaluation.answers.report import CaseResult, Report
from trunkline.evaluation.answers.trial import Trial
from trunkline.hub.cases.format import Expect
from trunkline.hub.config import load_config
from trunkline.models.base import Model
from trunkline.models.settings import ModelSettings, build_model


@dataclass
class AnswerEvaluation:
    cases: Sequence[FiledCase]
    hubs: Sequence[CaseHub]
    judge: str | None
    """A model's short name, or a config file. By default, the first hub's model judges for all of them."""
    repeats: int
    concurrency: int
    records: bool

    async def run(self, on_run: Callable[[], None]) -> list[Report]:
        """Return a report for each hub."""
        results = {hub: [CaseResult(filed) for filed in self.cases] for hub in self.hubs}
        waiting = self._in_order()
        async with AsyncExitStack() as stack:
            for hub in self.hubs:
                await stack.enter_async_context(hub)
            judge = Judge(self._judging_model(), self.hubs[0].services.middleware)

            async def work() -> None:
                for hub, at in waiting:
                    trial = Trial(hub, self.cases[at].case, judge, self.records and hub is self.hubs[0])
                    results[hub][at].runs.append(await asyncio.create_task(trial.run()))
                    on_run()

            workers = [asyncio.create_task(work()) for _ in range(self.concurrency)]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
                await asyncio.wait(workers)
        judge_tokens = sum(reply.input_tokens + reply.output_tokens for reply in judge.replies)
        return [
            Report(
                config=hub.label,
                model=hub.services.model.name if hub.has_language_model else None,
                is_live=hub.replay is None,
                currency=hub.config.prices.currency,
                results=results[hub],
                judge_tokens=judge_tokens,
                warnings=[*hub.warnings, *self._unchecked()],
            )
            for hub in self.hubs
        ]

    def _unchecked(self) -> Iterator[str]:
        """Say what a pass might be taken to show, but does not."""
        if labels := dict.fromkeys(label for filed in self.cases for label in filed.labels):
            yield f"These keys or columns are not checked: {', '.join(labels)}. Checks go under `expect`."
        idle = [
            filed.name
            for filed in self.cases
            if all(turn.agents is None and turn.expect == Expect() for turn in filed.case.turns)
        ]
        if idle:
            yield f"Cases that would pass with any answer: {len(idle):,}, such as {idle[0]!r}."

    def _in_order(self) -> Iterator[tuple[CaseHub, int]]:
        """The hubs take turns at going first, so that load and warm caches favour neither."""
        for repeat in range(self.repeats):
            for at in range(len(self.cases)):
                for hub in reversed(self.hubs) if (repeat + at) % 2 else self.hubs:
                    yield hub, at

    def _judging_model(self) -> Model:
        services = self.hubs[0].services
        if self.judge is None:
            return services.model
        if not self.judge.lower().endswith(YAML_SUFFIXES):
            return build_model(checked(ModelSettings, self.judge, "--judge"), services.http)
        if settings := load_config(Path(self.judge), only=["model"]).model:
            return build_model(settings, services.http)
        raise ConfigError(f"--judge: {self.judge} has no `model`.")
