"""The `trunkline` command. Commands import what they need when they run, so that `--help` stays quick."""

import pkgutil
import sys
from importlib import import_module

import typer

from trunkline.cli import commands
from trunkline.cli.app import app
from trunkline.core.errors import TrunklineError


def build() -> typer.Typer:
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    return app


def main() -> None:
    try:
        build()(prog_name="trunkline")
    except TrunklineError as error:
        sys.exit(f"Error: {error}")
