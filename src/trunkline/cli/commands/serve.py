from typing import Annotated

import typer

from trunkline.cli.app import AgentsOption, ConfigOption, ModelOption, app


@app.command()
def serve(
    config: ConfigOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    agent: AgentsOption = None,
    model: ModelOption = None,
    workers: Annotated[int, typer.Option(min=1, max=256, help="How many processes share the port.")] = 1,
) -> None:
    """Run the hub."""
    from trunkline.doors.app import serve_hub
    from trunkline.doors.logs import start_logging
    from trunkline.hub.config import load_config
    from trunkline.hub.hub import Hub
    from trunkline.net.listening import listen, run

    start_logging()
    hub = Hub(load_config(config), agents=agent or (), model=model)

    async def announce() -> None:
        typer.echo(f"Trunkline is at {hub.public_url}\n{hub.mode}")
        if link := await hub.accounts.setup_link():
            typer.echo(f"Create the first admin at this one-time link: {link}")

    with listen(host, port) as listener:
        if workers == 1:
            run(serve_hub(hub, listener, announce))
        else:
            from trunkline.doors.workers import serve_with_workers

            serve_with_workers(hub, listener, announce, workers)
