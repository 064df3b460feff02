from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import ModelOption, app


@app.command()
def demo(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    data: Annotated[
        Path, typer.Option(metavar="DIR", file_okay=False, help="Where it keeps its data.")
    ] = Path("shop-data"),
    model: ModelOption = None,
    services: Annotated[
        bool, typer.Option("--services", help="Run every agent as a service of its own.")
    ] = False,
    reset: Annotated[bool, typer.Option("--reset", help="Start again from fresh sample data.")] = False,
) -> None:
    """Run a sample shop with nine agents. It needs no key."""
    from trunkline.cli.shop import run_shop
    from trunkline.doors.logs import start_logging
    from trunkline.net.listening import listen, run

    start_logging(quiet=True)
    with listen("127.0.0.1", port) as listener:
        run(run_shop(listener, data.absolute(), model, services, reset))
