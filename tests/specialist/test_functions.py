import threading
from dataclasses import dataclass
from enum import Enum
from typing import Annotated, Literal

import pytest

from trunkline import ConfigError, Context, Decision, Lookup, Option, Request, ToolError, tool

CONTEXT = Context(Request(""), print)
TRAILS = [
    Option(1, "North Ridge Loop"),
    Option(2, "North Shore Path"),
    Option(3, "Fern Gully", ["the ferns"]),
]
trails = Lookup(lambda context, words: TRAILS)
Trail = Annotated[int, trails]


class Pace(Enum):
    SLOW = "slow"
    FAST = "fast"


@dataclass
class Stop:
    title: str
    minutes: int | None = None


def test_a_schema_has_no_titles_references_or_nulls():
    @tool
    def plan(
        stops: list[Stop], kind: Literal["walk"], context: Context, pace: Pace | None = None, laps: int = 1
    ):
        """Plan a walk."""

    stop = {"title": {"type": "string"}, "minutes": {"type": "integer"}}
    assert plan.parameters == {
        "type": "object",
        "properties": {
            "stops": {
                "type": "array",
                "items": {"type": "object", "properties": stop, "required": ["title"]},
            },
            "kind": {"type": "string", "enum": ["walk"]},
            "pace": {"type": "string", "enum": ["slow", "fast"]},
            "laps": {"type": "integer", "default": 1},
        },
        "required": ["stops", "kind"],
    }


@pytest.mark.parametrize(
    "section",
    [
        "Args:\n    km: How\n        far.",
        "Parameters\n----------\nkm : int\n    How far.",
        ":param km: How far.",
    ],
)
def test_every_docstring_style_describes_parameters(section):
    def walk(km: int): ...

    walk.__doc__ = f"Go for\na walk.\n\n{section}"
    assert tool(walk).description == "Go for a walk."
    assert tool(walk).parameters["properties"]["km"]["description"] == "How far."


async def test_parameters_may_have_the_names_that_pydantic_uses():
    @tool
    def echo(schema: str, model_config: str, _hidden: int, copy: bool = True):
        """Echo."""
        return [schema, model_config, _hidden, copy]

    result = await echo.run({"schema": "a", "model_config": "b", "_hidden": 1, "copy": None}, CONTEXT)
    assert result.value == ["a", "b", 1, True]


async def test_a_wrong_argument_is_named():
    @tool
    def walk(km: int):
        """Walk."""

    with pytest.raises(ToolError, match=r"that\. km: "):
        await walk.run({"km": "far"}, CONTEXT)


def untyped(km): ...
def starred(*km: int): ...
def opaque(lock: threading.Thread): ...
def unknown(km: "Missing"): ...  # noqa: F821
def plain(km: int): ...


@pytest.mark.parametrize(
    ("function", "options", "says"),
    [
        (untyped, {}, "km of the tool untyped needs a type"),
        (starred, {}, "passed by name"),
        (opaque, {}, "JSON cannot express"),
        (unknown, {}, "Missing"),
        (plain, {"name": "go walking"}, "Pass name="),
        (plain, {"examples": "Walk"}, "lists of strings"),
        (plain, {"approval": lambda: "Sure?"}, "must take the tool's parameters"),
    ],
)
def test_a_mistake_in_a_tool_names_its_cause(function, options, says):
    function.__doc__ = "Walk."
    with pytest.raises(ConfigError, match=says):
        tool(**options)(function)


@tool
def route(
    start: Trail, via: list[Trail] = (), avoid: Annotated[list[int], trails] = (), end: Trail | None = None
):
    """Plan a route."""
    return [start, via, avoid, end]


async def test_a_model_gives_lookups_as_names_or_ids():
    shown = route.parameters["properties"]
    assert [each.get("items", each)["type"] for each in shown.values()] == ["string"] * 4
    result = await route.run(
        {"start": "fern guly", "via": ["2", 1.0], "avoid": "ferns", "end": "ridge"}, CONTEXT
    )
    assert result.value == [3, [2, 1], [3], 1]


@pytest.mark.parametrize(
    ("given", "says"),
    [("north", r"North Ridge Loop \(1\); North Shore Path \(2\)\.$"), ("99", "matches no start")],
)
async def test_an_unclear_name_is_refused_with_the_candidates(given, says):
    with pytest.raises(ToolError, match=says):
        await route.run({"start": given}, CONTEXT)


async def test_a_write_takes_no_half_fitting_name():
    @tool(writes=True)
    def close(trail: Trail):
        """Close a trail."""

    with pytest.raises(ToolError, match="Fern Gully"):
        await close.run({"trail": "Fern Hill"}, CONTEXT)


async def test_an_approved_value_is_not_looked_up_again():
    options = [Option(1, "Fern Gully")]

    @tool(approval=True)
    def close(trail: Annotated[int, Lookup(lambda context, words: options)]):
        """Close a trail."""
        return trail

    _, held = await close.confirm({"trail": "fern gully"}, CONTEXT)
    assert held == {"trail": 1}
    options[:] = [Option(2, "1")]
    request = Request("", decision=Decision("approval", "", True, CONTEXT.asker))
    assert (await close.run(held, Context(request, print, "approval"))).value == 1
