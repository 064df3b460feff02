"""The options and tables that the benchmarks share."""

import argparse
import sys
from collections.abc import Awaitable, Collection, Iterable
from statistics import median
from typing import TypeVar

from rig.hubs import Failed

T = TypeVar("T")


def add_names(
    parser: argparse.ArgumentParser, option: str, known: Collection[str], default: Iterable[str] = ()
) -> None:
    def names(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"unknown: {', '.join(sorted(unknown))}")
        return text.split(",")

    parser.add_argument(option, type=names, default=[*(default or known)], help=f"any of: {', '.join(known)}")


def measuring_parser(description: str | None, parts: Collection[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add_names(parser, "--only", parts)
    parser.add_argument("--repeat", type=int, default=1, help="rounds to take the median of")
    parser.add_argument("--seconds", type=float, default=0.8, help="length of each timed phase")
    return parser


async def attempt(name: str, measuring: Awaitable[T]) -> T | None:
    """The measurement, or None if the hub failed."""
    print(name, file=sys.stderr)
    try:
        return await measuring
    except Failed as failure:
        print(f"  FAILED: {failure}", file=sys.stderr)
        return None


def middle(rounds: Iterable[float | None]) -> float | None:
    """One failed round voids the figure."""
    rounds = list(rounds)
    return None if None in rounds else median(rounds)


def cell(value: float | None) -> str:
    return "failed" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def print_table(rows: list[list[str]]) -> None:
    """Print aligned Markdown. The first row is the heading."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
        print(f"| {' | '.join(map(str.ljust, row, widths))} |")
    print()
