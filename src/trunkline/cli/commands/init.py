from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import app
from trunkline.core.errors import ConfigError

STARTER = Path(__file__).parent.with_name("starter")
NAMES = ("trunkline.yaml", "units.py")


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path()) -> None:
    """Write a starter config and a first specialist."""
    if taken := [str(folder / name) for name in NAMES if (folder / name).exists()]:
        raise ConfigError(f"{' and '.join(taken)} would be overwritten, so nothing was written.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in NAMES:
            (folder / name).write_bytes((STARTER / name).read_bytes())
    except OSError as error:
        raise ConfigError(f"Cannot write to {folder}: {error.strerror}.") from None
    typer.echo(f"Wrote {' and '.join(str(folder / name) for name in NAMES)}. In that folder, try:")
    typer.echo('  trunkline ask "How far is 12 miles in km?"\n  trunkline serve')
