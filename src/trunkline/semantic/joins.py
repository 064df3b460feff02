"""How one table is reached from another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Column:
    table: str
    name: str


@dataclass(frozen=True, slots=True)
class Key:
    """The columns of one table that one side of a join uses, or that tell its rows apart."""

    table: str
    names: tuple[str, ...]

    @property
    def columns(self) -> list[Column]:
        return [Column(self.table, name) for name in self.names]

    def __str__(self) -> str:
        return " with ".join(f"{self.table}.{name}" for name in self.names)


@dataclass(frozen=True, slots=True)
class Hop:
    start: Key
    end: Key
    name: str = ""
    fans_out: bool = False
    """It goes from one row to many, so the rows before it are repeated."""

    def reversed(self) -> "Hop":
        return Hop(self.end, self.start, self.name, not self.fans_out)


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


def route_via(table: str, names: Sequence[str], target: str, joins: Sequence[Hop]) -> Route | None:
    """Follow the joins of these names. As in MetricFlow, one join before them may go unnamed."""

    def followed(start: str, rest: Sequence[str | None]) -> list[Route]:
        if not rest:
            return [()] if start == target else []
        steps = [step for step in joins if step.start.table == start and rest[0] in (step.name, None)]
        return [(step, *onward) for step in steps for onward in followed(step.end.table, rest[1:])]

    found = followed(table, names)
    is_own_name = any(step.name == names[0] and step.end.table == table for step in joins)
    if not found and (is_own_name or len(names) == 1):
        found = followed(table, names[1:])
    found = found or followed(table, [None, *names])
    return found[0] if len(found) == 1 else None


def fans_out(route: Route) -> bool:
    return any(step.fans_out for step in route)
