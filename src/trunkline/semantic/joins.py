"""How one table is reached from another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Column:
    table: str
    name: str


@dataclass(frozen=True, slots=True)
class Hop:
    start: Column
    end: Column
    fans_out: bool = False
    """It goes from one row to many, so the rows before it are repeated."""

    def reversed(self) -> "Hop":
        return Hop(self.end, self.start, not self.fans_out)


Route = tuple[Hop, ...]
Routes = dict[str, Route | None]
"""The route to each table that can be reached, or None where two are equally short."""


def routes_from(table: str, joins: Sequence[Hop]) -> Routes:
    """Find the shortest many-to-one route to each table or, where there is none, one that fans out."""
    routes: Routes = {table: ()}
    _extend(routes, joins)
    _extend(routes, [*joins, *(step.reversed() for step in joins)])
    return routes


def _extend(routes: Routes, steps: Iterable[Hop]) -> None:
    while onward := [step for step in steps if step.start.table in routes and step.end.table not in routes]:
        nearest = min(len(routes[step.start.table] or ()) for step in onward)
        for step in onward:
            before = routes[step.start.table]
            if len(before or ()) == nearest:
                is_tied = step.end.table in routes
                routes[step.end.table] = None if before is None or is_tied else (*before, step)


def fans_out(route: Route) -> bool:
    return any(step.fans_out for step in route)
