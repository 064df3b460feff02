import asyncio
from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import LOCAL_HUB, KeyOption, SampleUserOption, UrlOption, app

cases = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(cases, name="cases", help="The test cases that admins have made of turns, on a running hub.")


@cases.command()
def export(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="It is made if it is missing.")],
    url: UrlOption = None,
    key: KeyOption = None,
    sample_user: SampleUserOption = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete the files of cases that the hub no longer gives.")
    ] = False,
) -> None:
    """Write a file for each case, for `trunkline eval --answers`. It takes an admin's key."""
    from trunkline.cli.case_export import export_cases
    from trunkline.cli.clients import RemoteClient
    from trunkline.net.http import Http

    async def run() -> None:
        async with Http() as http:
            await export_cases(RemoteClient(http, url or LOCAL_HUB, key, sample_user), folder, prune)

    asyncio.run(run())
