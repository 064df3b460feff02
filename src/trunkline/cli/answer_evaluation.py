"""The terminal's side of `trunkline eval --answers`."""

import asyncio
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import orjson
import typer

from trunkline.cli.terminal import sanitize
from trunkline.core.errors import BadInput, TrunklineError
from trunkline.evaluation.answers.comparison import Comparison
from trunkline.evaluation.answers.hubs import CaseHub
from trunkline.evaluation.answers.junit import junit_xml
from trunkline.evaluation.answers.reading import YAML_SUFFIXES, read_cases
from trunkline.evaluation.answers.report import Report
from trunkline.evaluation.answers.run import AnswerEvaluation
from trunkline.hub.cases.format import dump_cases


@dataclass(kw_only=True)
class AnswersCommand:
    cases: Path
    config: Path | None
    urls: Sequence[str]
    model: str | None
    live: bool
    compare: Path | None
    judge: str | None
    repeats: int
    concurrency: int
    junit: Path | None
    record: Path | None
    least_accuracy: float
    as_json: bool

    def run(self) -> None:
        self._check_outputs()
        report, *baselines = self._evaluate()
        comparison = Comparison(report, baselines[0]) if baselines else None
        for warning in dict.fromkeys(text for each in (report, *baselines) for text in each.warnings):
            typer.echo(sanitize(warning), err=True)
        if self.as_json:
            compared = {"comparison": comparison.as_json()} if comparison else {}
            typer.echo(orjson.dumps(report.as_json() | compared))
        else:
            typer.echo(sanitize("\n".join([*report.lines(), *(comparison.lines() if comparison else ())])))
        if self.junit:
            _write(self.junit, junit_xml(report))
        if self.record:
            _write_recordings(self.record, report)
        if report.accuracy < self.least_accuracy:
            raise typer.Exit(1)

    def _check_outputs(self) -> None:
        """Find a mistake now, and not after a run that took long and cost money."""
        if self.record and not self.live:
            raise BadInput("--record needs --live, since only real calls can be recorded.")
        if self.record and self.record.suffix.lower() not in YAML_SUFFIXES:
            raise BadInput("--record writes YAML, so give a file whose name ends in .yaml.")
        for path in filter(None, (self.junit, self.record)):
            if path.is_dir() or not os.access(path.parent, os.W_OK):
                raise BadInput(f"Cannot write {path}: give a file in a folder that exists and is writable.")
        if self.record and self.record.exists() and self.record.stat().st_size:
            try:
                read_cases(self.record)
            except TrunklineError as error:
                raise BadInput(f"--record replaces only a file of cases. {error}") from None

    def _evaluate(self) -> list[Report]:
        filed = read_cases(self.cases)
        cases = [each.case for each in filed]
        hubs = [CaseHub(self.config, cases, self.live, self.urls, self.model)]
        if self.compare:
            hubs.append(CaseHub(self.compare, cases, self.live, self.urls, None))
        if not self.live:  # The report tells of each failed call, and no real cause lies behind it.
            logging.getLogger("trunkline.hub.turns.sender").setLevel(logging.ERROR)
        evaluation = AnswerEvaluation(
            filed, hubs, self.judge, self.repeats, self.concurrency, records=self.record is not None
        )
        runs = len(cases) * len(hubs) * self.repeats
        is_hidden = not sys.stderr.isatty()
        with typer.progressbar(length=runs, show_pos=True, file=sys.stderr, hidden=is_hidden) as bar:
            return asyncio.run(evaluation.run(lambda: bar.update(1)))


def _write_recordings(path: Path, report: Report) -> None:
    cases = [result.runs[0].recorded or result.filed.case for result in report.results]
    _write(path, dump_cases(cases).encode())
    kept = sum(case is result.filed.case for case, result in zip(cases, report.results, strict=True))
    rest = " Something failed in the others, so they are written as they were." if kept else ""
    typer.echo(sanitize(f"Recorded {len(cases) - kept:,} of {len(cases):,} cases in {path}.{rest}"), err=True)


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise BadInput(f"Cannot write {path}: {error.strerror}.") from None
