"""Writing a hub's cases to a folder."""

from pathlib import Path
from urllib.parse import quote

import typer

from trunkline.cli.clients import RemoteClient
from trunkline.core.errors import BadInput

HEADING = b"# Written by `trunkline cases export`. To change it for good, edit the case in the console.\n"


async def export_cases(client: RemoteClient, folder: Path, prune: bool) -> None:
    """Nothing is written until every case has been read."""
    listed = (await client.call("GET", "/api/cases"))["cases"]
    readable = [quote(case["turn_id"], safe="") for case in listed if case["content"] != "hidden"]
    files = {
        folder / f"turn-{turn_id}.yaml": (await client.call("GET", f"/api/cases/{turn_id}"))["file"]
        for turn_id in readable
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path, text in files.items():
            path.write_bytes(HEADING + text.encode())
        others = sorted(set(folder.glob("turn-*.yaml")) - set(files))
        stale = [path for path in others if path.read_bytes().startswith(HEADING.rstrip())]
        for path in stale if prune else ():
            path.unlink()
    except OSError as error:
        raise BadInput(f"Cannot write to {folder}: {error.strerror}.") from None

    typer.echo(f"Cases written to {folder}: {len(files)}")
    if hidden := len(listed) - len(readable):
        typer.echo(f"Left out, since the content policy hides their turns: {hidden}")
    if unchecked := sum(case["checks_anything"] is False for case in listed):
        typer.echo(
            f"Cases that check nothing yet: {unchecked}. Say in the console what should have happened."
        )
    for path in stale:
        typer.echo(
            f"{path} is no longer on the hub. " + ("It is deleted." if prune else "--prune deletes it.")
        )
