import os
from pathlib import Path
from typing import Annotated

import typer

from trunkline.cli.app import app
from trunkline.core.errors import ConfigError

STARTER = Path(__file__).parent.with_name("starter")

_URL_VARIABLE = "ANALYTICS_DATABASE_URL"
_UNITS = "units:agent  # the specialist in units.py, run in the hub's process"
_ANALYTICS = "analytics:agent  # the semantic layer, run in the hub's process\n    share: [identity]"
_AGENT = """\
{imports}from pathlib import Path

from trunkline import semantic_layer

agent = semantic_layer(Path(__file__).with_name("layer.yaml"), {url})
"""


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write them.")] = Path(),
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="Draft a semantic layer from this database's tables.")
    ] = None,
) -> None:
    """Write a starter config and a first specialist."""
    files, steps = _analytics(database) if database else _units()
    if taken := [str(folder / name) for name in files if (folder / name).exists()]:
        raise ConfigError(f"{' and '.join(taken)} would be overwritten, so nothing was written.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"Cannot write to {folder}: {error.strerror}.") from None
    typer.echo(f"Wrote {' and '.join(str(folder / name) for name in files)}. In that folder, try:")
    for step in [*steps, "trunkline serve"]:
        typer.echo(f"  {step}")


def _starter(name: str) -> str:
    return (STARTER / name).read_text(encoding="utf-8")


def _units() -> tuple[dict[str, str], list[str]]:
    files = {name: _starter(name) for name in ("trunkline.yaml", "units.py")}
    return files, ['trunkline ask "How far is 12 miles in km?"']


def _analytics(database: str) -> tuple[dict[str, str], list[str]]:
    import yaml

    from trunkline.semantic.draft import draft_layer
    from trunkline.semantic.engines import warehouse_at

    warehouse = warehouse_at(database)
    layer = draft_layer(warehouse)
    if url := warehouse.public_url():
        agent = _AGENT.format(imports="", url=repr(url))
        steps = []
    else:
        agent = _AGENT.format(imports="import os\n", url=f'os.environ["{_URL_VARIABLE}"]')
        steps = (
            [] if os.environ.get(_URL_VARIABLE) else [f"export {_URL_VARIABLE}=...  # no file holds the URL"]
        )
    config = _starter("trunkline.yaml").replace(_UNITS, _ANALYTICS)
    counted = next(iter(yaml.safe_load(layer)["metrics"])).replace("_", " ")
    files = {"layer.yaml": layer, "analytics.py": agent, "trunkline.yaml": config}
    return files, [*steps, f'trunkline ask "How many {counted}?"']
