import asyncio
from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import (
    AgentsOption,
    ConfigOption,
    JsonOption,
    ModelOption,
    TargetKeyOption,
    UrlOption,
    app,
)

ThreadOption = Annotated[str | None, typer.Option("--thread", metavar="ID", help="A thread to continue.")]
SampleUserOption = Annotated[
    str | None, typer.Option("--as", metavar="EMAIL", help="A sample user of the demo.")
]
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
