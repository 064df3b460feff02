import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import orjson
import typer

from trunkline.cli.app import AgentsOption, ConfigOption, JsonOption, ModelOption, app
from trunkline.core.errors import BadInput


@app.command("eval")
def evaluate(
    cards_file: Annotated[
        Path | None,
        typer.Option(
            "--agents", metavar="FILE", help="A JSON list of agent cards. [default: the hub's agents]"
        ),
    ] = None,
    cases: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The cases. --answers also takes a folder. [default: each card example, left out in turn]",
        ),
    ] = None,
    config: ConfigOption = None,
    agents: AgentsOption = None,
    model: ModelOption = None,
    use_model: Annotated[
        bool, typer.Option("--use-model", help="Ask the config's language model, in place of local matching.")
    ] = False,
    min_accuracy: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Fail below this accuracy, such as 0.9 or 90%.")
    ] = None,
    as_json: JsonOption = False,
    answers: Annotated[
        bool, typer.Option("--answers", help="Run whole turns on recorded calls, and check their replies.")
    ] = False,
    live: Annotated[bool, typer.Option("--live", help="Call the real agents and tools.")] = False,
    record: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --live, write the cases with their calls.")
    ] = None,
    compare: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Another config, to run as the baseline.")
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="M", help="The model, or a config, that judges rubrics. [default: the config's]"
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100, help="How often to run each case.")] = 1,
    concurrency: Annotated[int, typer.Option(min=1, max=256, help="How many cases run at once.")] = 4,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
) -> None:
    """Measure how well messages are routed or, with --answers, answered. Only --live calls an agent.

    Example: trunkline eval --cases cases/ --answers --compare old.yaml --repeats 5
    """
    least = _share(min_accuracy) if min_accuracy else None
    if not answers:
        if live or record or compare or judge or junit or repeats > 1:
            raise BadInput("--live, --record, --compare, --judge, --repeats and --junit need --answers.")
        _evaluate_routing(cards_file, cases, config, agents, model, use_model, least or 0, as_json)
        return
    if cases is None or cards_file:
        raise BadInput("--answers needs --cases FILE. It takes the agents from there, or from a config.")
    from trunkline.cli.answer_evaluation import AnswersCommand

    AnswersCommand(
        cases=cases,
        config=config,
        urls=agents or (),
        model=model,
        live=live,
        compare=compare,
        judge=judge,
        repeats=repeats,
        concurrency=concurrency,
        junit=junit,
        record=record,
        least_accuracy=1 if least is None else least,
        as_json=as_json,
    ).run()


def _evaluate_routing(
    cards_file: Path | None,
    cases: Path | None,
    config: Path | None,
    agents: list[str] | None,
    model: str | None,
    use_model: bool,
    least: float,
    as_json: bool,
) -> None:
    from trunkline.evaluation.files import read_cards
    from trunkline.evaluation.report import Report
    from trunkline.evaluation.run import Evaluation
    from trunkline.evaluation.trials import RoutableAgent
    from trunkline.matching.matcher import Matcher

    if cards_file and agents:
        raise BadInput("Give either --agents FILE or --agent URL, and not both.")
    cards = read_cards(cards_file) if cards_file else []

    async def run() -> Report:
        async with AsyncExitStack() as stack:
            if cards and not (config or model or use_model):
                evaluation = Evaluation([RoutableAgent(card.name, card) for card in cards], Matcher())
            else:
                from trunkline.evaluation.hubs import evaluation_of, hub_to_evaluate

                hub = hub_to_evaluate(config, cards, agents or [], model, use_model)
                evaluation = await evaluation_of(await stack.enter_async_context(hub))
            with _progress() as on_progress:
                report = await evaluation.run(cases, on_progress)
        if notice := evaluation.matcher.notice:
            typer.echo(notice, err=True)
        return report

    report = asyncio.run(run())
    typer.echo(orjson.dumps(report.as_json()) if as_json else "\n".join(report.lines()))
    if report.accuracy < least:
        sys.exit(f"The accuracy of {report.accuracy:.2%} is below the minimum of {least:.2%}.")


def _share(written: str) -> float:
    try:
        share = float(written.removesuffix("%"))
    except ValueError:
        share = -1
    share /= 100 if written.endswith("%") or share > 1 else 1
    if not 0 <= share <= 1:
        raise BadInput(f"--min-accuracy takes a share such as 0.9 or 90%, and not {written!r}.")
    return share


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """Show one line that counts up in a terminal, or a line for each tenth in a log."""
    live = sys.stderr.isatty()

    def show(done: int, total: int) -> None:
        if live:
            typer.echo(f"\rRouted {done:,} of {total:,}", err=True, nl=False)
        elif not done or done * 10 // total > (done - 1) * 10 // total:
            typer.echo(f"Routed {done:,} of {total:,}", err=True)

    try:
        yield show
    finally:
        if live:
            typer.echo("\r\x1b[K", err=True, nl=False)
