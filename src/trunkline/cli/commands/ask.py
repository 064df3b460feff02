import asyncio
from pathlib import Path
from typing import Annotated, Literal

import typer

from trunkline.cli.app import (
    AgentsOption,
    ConfigOption,
    JsonOption,
    ModelOption,
    SampleUserOption,
    TargetKeyOption,
    UrlOption,
    app,
)

ThreadOption = Annotated[str | None, typer.Option("--thread", metavar="ID", help="A thread to continue.")]
FilesOption = Annotated[
    list[Path] | None, typer.Option("--file", exists=True, dir_okay=False, help="A file to attach.")
]


@app.command()
def ask(
    message: Annotated[list[str], typer.Argument(help="The question.")],
    config: ConfigOption = None,
    agent: AgentsOption = None,
    model: ModelOption = None,
    url: UrlOption = None,
    key: TargetKeyOption = None,
    sample_user: SampleUserOption = None,
    thread: ThreadOption = None,
    file: FilesOption = None,
    json: JsonOption = False,
) -> None:
    """Ask one question. The exit code is 1 if the turn fails.

    With a config file or --agent it runs a hub of its own. Otherwise it asks a running one.
    """
    from trunkline.cli.conversation import Target, ask_once

    target = Target(url, key, config, agent, model, sample_user)
    if not asyncio.run(ask_once(target, " ".join(message), thread, file or (), json)):
        raise typer.Exit(1)


@app.command()
def chat(
    config: ConfigOption = None,
    agent: AgentsOption = None,
    model: ModelOption = None,
    url: UrlOption = None,
    key: TargetKeyOption = None,
    sample_user: SampleUserOption = None,
    thread: ThreadOption = None,
) -> None:
    """Talk to a hub in the terminal. It is found as for `ask`."""
    from trunkline.cli.conversation import Target, converse

    asyncio.run(converse(Target(url, key, config, agent, model, sample_user), thread))


@app.command()
def rate(
    turn_id: Annotated[str, typer.Argument(metavar="TURN", help="The turn's id, as `ask` gives it.")],
    rating: Annotated[Literal["up", "down", "none"], typer.Argument(help="none withdraws your feedback.")],
    comment: Annotated[list[str] | None, typer.Argument(help="Admins see it.")] = None,
    share: Annotated[
        bool | None,
        typer.Option(
            help="Let admins read this answer and the conversation before it. "
            "[default: no; a terminal asks, for down]"
        ),
    ] = None,
    config: ConfigOption = None,
    url: UrlOption = None,
    key: TargetKeyOption = None,
    sample_user: SampleUserOption = None,
) -> None:
    """Rate one of your answers. The hub is found as for `ask`."""
    from trunkline.cli.conversation import Target, rate_once

    target = Target(url, key, config, None, None, sample_user)
    asyncio.run(rate_once(target, turn_id, rating, " ".join(comment or ()), share))
