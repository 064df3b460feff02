import os
from typing import Annotated

import typer

from trunkline.cli.app import ModelOption, app
from trunkline.core.errors import ConfigError


@app.command()
def host(
    specialist: Annotated[
        str, typer.Argument(metavar="MODULE:NAME", help="Such as myshop.reviews:agent, or reviews.py:agent.")
    ],
    port: Annotated[int, typer.Option(help="The port to listen on.")] = 9001,
    address: Annotated[str, typer.Option("--host", help="The address to listen on.")] = "127.0.0.1",
    url: Annotated[
        str | None, typer.Option(help="The URL by which callers reach it. [default: where it listens]")
    ] = None,
    hub: Annotated[str | None, typer.Option(metavar="URL", help="The hub whose calls to accept.")] = None,
    tenants: Annotated[
        list[str] | None,
        typer.Option("--tenant", metavar="NAME", help="Accept only this tenant's users. Repeat it for more."),
    ] = None,
    open: Annotated[
        bool, typer.Option("--open", help="Accept calls with no credentials, from this machine only.")
    ] = False,
    database: Annotated[
        str | None,
        typer.Option(metavar="URL", help="For tasks and approvals. [default: sqlite:///NAME.tasks.db]"),
    ] = None,
    model: ModelOption = None,
    plain: Annotated[
        bool,
        typer.Option("--plain", help="Also serve the plain dialect, to callers with AGENT_SHARED_SECRET."),
    ] = False,
) -> None:
    """Serve a specialist as an A2A agent.

    Example: trunkline host reviews.py:agent --hub http://127.0.0.1:8000
    """
    from starlette.applications import Starlette

    from trunkline.a2a.server.server import CARD_PATH
    from trunkline.config.imports import import_object
    from trunkline.doors.logs import start_logging
    from trunkline.net.listening import is_loopback, listen, run, serve_app, url_of
    from trunkline.specialist.agent import Specialist

    if not is_loopback(address):
        if open:
            raise ConfigError("--open works on loopback only. To listen further, use --hub URL in its place.")
        if not url and address in ("0.0.0.0", "::", ""):
            raise ConfigError("Give --url too: the address by which callers reach this agent, for its card.")
    secret = os.environ.get("AGENT_SHARED_SECRET") if plain else None
    if plain and not (secret or open):
        raise ConfigError("--plain needs the fleet's secret in AGENT_SHARED_SECRET, or --open.")
    found = import_object(specialist)
    if not isinstance(found, Specialist):
        raise ConfigError(f"{specialist} is a {type(found).__name__}, not a Specialist.")
    start_logging()
    listener = listen(address, port)
    url = url or url_of(listener)
    trust = {"open": open, "tenants": tenants, "shared_secret": secret or None}
    service = found.app(url=url, hub=hub, trust=trust, database=database, model=model, plain=plain)

    async def serve() -> None:
        # Entered here, since the server would show a mistake at start-up as a traceback.
        async with service.router.lifespan_context(service):
            typer.echo(f"Serving {found.card.name} at {url} (card: {url.rstrip('/')}{CARD_PATH})")
            if not (hub or open or secret):
                typer.echo("It refuses every call until you add --hub URL, or --open for this machine.")
            await serve_app(Starlette(routes=service.routes), listener, service.state.drain)

    run(serve())
