"""What came of the cases on one config, for people and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from trunkline.core.events import Json
from trunkline.core.text import clipped
from trunkline.evaluation.answers.reading import FiledCase
from trunkline.evaluation.answers.trial import Run

SHOWN_CASES = 50


@dataclass(slots=True)
class CaseResult:
    filed: FiledCase
    runs: list[Run] = field(default_factory=list)

    @property
    def passes(self) -> int:
        return sum(run.passed for run in self.runs)

    @property
    def passed(self) -> bool:
        return self.passes == len(self.runs)

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(problem for run in self.runs for problem in run.problems))

    @property
    def shown_run(self) -> Run:
        """The first run that failed, if any did."""
        return min(self.runs, key=lambda run: run.passed)

    @property
    def reply(self) -> str:
        return "".join(self.shown_run.replies[-1:])

    def as_json(self) -> Json:
        return {
            "name": self.filed.name,
            "file": str(self.filed.file),
            "message": self.filed.case.turns[0].message,
            "passed": self.passed,
            "problems": self.problems,
            "passes": self.passes,
            "agents": list(dict.fromkeys(self.shown_run.called)),
            "replies": self.shown_run.replies,
            **totals(self.runs),
        }


def _one_line(text: str) -> str:
    return clipped(" ".join(text.split()), 300)


def totals(runs: Sequence[Run]) -> Json:
    costs = [run.cost for run in runs if run.cost is not None]
    return {
        "input_tokens": sum(run.input_tokens for run in runs),
        "output_tokens": sum(run.output_tokens for run in runs),
        "cost": round(sum(costs), 9) if len(costs) == len(runs) else None,
        "seconds": round(sum(run.seconds for run in runs), 3),
    }


@dataclass
class Report:
    config: str
    model: str | None
    is_live: bool
    currency: str
    results: Sequence[CaseResult]
    judge_tokens: int
    warnings: Sequence[str]

    @property
    def runs(self) -> list[Run]:
        return [run for result in self.results for run in result.runs]

    @property
    def repeats(self) -> int:
        return len(self.results[0].runs)

    @property
    def failed(self) -> list[CaseResult]:
        return [result for result in self.results if not result.passed]

    @property
    def accuracy(self) -> float:
        """The share of all runs that passed."""
        return sum(result.passes for result in self.results) / len(self.runs)

    def as_json(self) -> Json:
        return {
            "config": self.config,
            "model": self.model,
            "live": self.is_live,
            "total": len(self.results),
            "failed": len(self.failed),
            "repeats": self.repeats,
            "accuracy": self.accuracy,
            **totals(self.runs),
            "currency": self.currency,
            "judge_tokens": self.judge_tokens,
            "warnings": self.warnings,
            "cases": [result.as_json() for result in self.results],
        }

    def lines(self) -> Iterator[str]:
        failed = self.failed
        for result in failed[:SHOWN_CASES]:
            share = f", passed {result.passes} of {self.repeats} runs" if self.repeats > 1 else ""
            yield f"FAILED {result.filed.name} ({result.filed.file}{share})"
            if result.filed.case.name:  # Otherwise the message stands for the name.
                yield f"  Asked: {_one_line(result.filed.case.turns[0].message)}"
            yield from (f"  {problem}" for problem in result.problems)
            yield f"  Reply: {_one_line(result.reply)}\n" if result.reply else ""
        if len(failed) > SHOWN_CASES:
            yield f"{len(failed) - SHOWN_CASES:,} more failed. --json and --junit list them all.\n"
        how = f"{'live' if self.is_live else 'replayed'}, with {self.model or 'no language model'}"
        yield f"Passed {len(self.results) - len(failed):,} of {len(self.results):,} cases ({how})."
        if self.repeats > 1:
            noisy = sum(result.passes > 0 for result in failed)
            yield f"Of all runs, {self.accuracy:.1%} passed. Cases that passed only sometimes: {noisy:,}."
        yield self._usage()

    def _usage(self) -> str:
        spent = totals(self.runs)
        parts = [f"Time: {spent['seconds'] / len(self.runs):.2f} s a case."]
        if spent["input_tokens"]:
            parts.append(f"Tokens: {spent['input_tokens']:,} in, {spent['output_tokens']:,} out.")
        if spent["cost"]:
            parts.append(f"Cost: {spent['cost']:,.4f} {self.currency}.")
        if self.judge_tokens:
            parts.append(f"The judge used {self.judge_tokens:,} tokens more.")
        return " ".join(parts)
