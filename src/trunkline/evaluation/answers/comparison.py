"""Two configs on the same cases: what got better and worse, and what may be only noise."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Literal

from trunkline.core.events import Json
from trunkline.evaluation.answers.noise import SIGNIFICANCE, Evidence, weigh
from trunkline.evaluation.answers.report import SHOWN_CASES, Report

Verdict = Literal["better", "worse", "same", "noise", "too_few"]

_WORDS: dict[Verdict, str] = {
    "better": "better",
    "worse": "worse",
    "same": "the same",
    "noise": "within the noise",
    "too_few": "too few runs to tell",
}
_ROWS = {
    "passed": ("Runs passed", "{:.1%}"),
    "tokens": ("Tokens a case", "{:,.0f}"),
    "cost": ("Cost a case", "{:.6f}"),
    "seconds": ("Seconds a case", "{:.3f}"),
}


@dataclass(frozen=True, slots=True)
class Measure:
    baseline: float
    value: float
    verdict: Verdict
    p_value: float


@dataclass(frozen=True, slots=True)
class ChangedCase:
    name: str
    file: str
    baseline_passes: int
    passes: int
    verdict: Verdict


class Comparison:
    def __init__(self, report: Report, baseline: Report) -> None:
        self._report = report
        self._baseline = baseline
        pairs = zip(report.results, baseline.results, strict=True)
        self._passes = [(ours.passes, theirs.passes) for ours, theirs in pairs]
        self.measures = {"passed": self._passed(), "tokens": self._spent("tokens")}
        costs = [run.cost for run in (*report.runs, *baseline.runs)]
        if None not in costs and any(costs) and report.currency == baseline.currency:
            self.measures["cost"] = self._spent("cost")
        self.measures["seconds"] = self._spent("seconds")
        self.changed = list(self._changed_cases())

    def _passed(self) -> Measure:
        evidence = weigh(self._passes, self._report.repeats)
        verdict = _verdict(evidence, SIGNIFICANCE)
        if verdict == "same" and not self._could_tell():
            verdict = "too_few"
        return Measure(self._baseline.accuracy, self._report.accuracy, verdict, evidence.p_value)

    def _could_tell(self) -> bool:
        """Tell whether there are runs enough to show a difference, had every one of them changed."""
        repeats = self._report.repeats
        return weigh([(repeats, 0)] * len(self._passes[:10]), repeats).p_value < SIGNIFICANCE

    def _spent(self, name: str) -> Measure:
        """Each pair of runs is won by the side that spent less."""
        ours, theirs = ([getattr(run, name) for run in side.runs] for side in (self._report, self._baseline))
        evidence = weigh([(one < other, other < one) for one, other in zip(ours, theirs, strict=True)], 1)
        verdict = _verdict(evidence, SIGNIFICANCE)
        if verdict in ("better", "worse") and (verdict == "better") != (sum(ours) < sum(theirs)):
            verdict = "noise"  # A few runs outweigh the many that went the other way.
        return Measure(sum(theirs) / len(theirs), sum(ours) / len(ours), verdict, evidence.p_value)

    def _changed_cases(self) -> Iterator[ChangedCase]:
        """Of many cases some differ by chance, so each has to clear a bar that is that many times as high."""
        repeats = self._report.repeats
        tested = sum(0 < ours + theirs < 2 * repeats for ours, theirs in self._passes)
        for result, (ours, theirs) in zip(self._report.results, self._passes, strict=True):
            if ours != theirs:
                verdict = _verdict(weigh([(ours, theirs)], repeats), SIGNIFICANCE / tested)
                yield ChangedCase(result.filed.name, str(result.filed.file), theirs, ours, verdict)

    def as_json(self) -> Json:
        return {
            **{name: asdict(measure) for name, measure in self.measures.items()},
            "changed": list(map(asdict, self.changed)),
            "baseline": self._baseline.as_json(),
        }

    def lines(self) -> Iterator[str]:
        names = (self._baseline.config, self._report.config)
        width = max(12, *map(len, names)) + 2
        yield f"\n{'':16}{names[0]:>{width}}{names[1]:>{width}}"
        for name, measure in self.measures.items():
            label, form = _ROWS[name]
            values = "".join(f"{form.format(value):>{width}}" for value in (measure.baseline, measure.value))
            yield f"{label:16}{values}  {_WORDS[measure.verdict]} (p = {measure.p_value:.2g})"
        worse = [case for case in self.changed if case.passes < case.baseline_passes]
        better = [case for case in self.changed if case.passes > case.baseline_passes]
        for heading, cases in (("Passed less often", worse), ("Passed more often", better)):
            if cases:
                yield f"\n{heading} with {names[1]} ({len(cases):,}):"
            for case in cases[:SHOWN_CASES]:
                change = f"{case.baseline_passes} -> {case.passes} of {self._report.repeats}"
                yield f"  {change}  {case.name}: {_WORDS[case.verdict]}"
        verdicts = [self.measures["passed"].verdict, *(case.verdict for case in self.changed)]
        if "too_few" in verdicts:
            yield "\nTo tell a change from noise, raise --repeats or add cases."


def _verdict(evidence: Evidence, significance: float) -> Verdict:
    if evidence.p_value < significance:
        return "better" if evidence.difference > 0 else "worse"
    if evidence.least_p_value == 1 and not evidence.difference:
        return "same"
    return "noise" if evidence.least_p_value < significance else "too_few"
