"""Checking a finished turn against what its case expects."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from trunkline.config.settings import suggestion
from trunkline.core.events import Turn
from trunkline.core.text import clipped
from trunkline.hub.cases.format import Expect
from trunkline.hub.figures.numbers import read_numbers
from trunkline.hub.fleet.rosters import Roster

_NO_MARKUP = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"", "*`\\")
SHOWN_FIGURES = 10


def failure_problems(turn: Turn, failed_tools: Sequence[str], is_meant_to_fail: bool) -> list[str]:
    """The assistant's own failure, such as its model's, is never the one that a case means."""
    problems = [f"The turn failed: {failure.text}." for failure in turn.failures if not failure.agent]
    if turn.outcome == "stopped" or not turn.reply.strip():
        problems.append("The turn ended with no answer.")
    failures = [f"The agent {each.agent} failed: {each.text}." for each in turn.failures if each.agent]
    failures += [f"The agent {call.agent} gave no answer." for call in turn.calls if call.outcome == "empty"]
    failures += [f"The tool {name} failed." for name in failed_tools]
    if not is_meant_to_fail:
        return problems + failures
    return problems if problems or failures else ["Nothing failed, although `fails` is set."]


def agent_problems(expected: Sequence[str] | None, called: Sequence[str], roster: Roster) -> Iterator[str]:
    if expected is None:
        return
    wanted = set()
    for name in expected:
        if agent := roster.find(name):
            wanted.add(agent.name)
        else:
            hint = suggestion(name, roster.by_name) if roster.listed else "There are no agents at all."
            yield f"This user has no agent named {name!r}. {hint}"
            return
    if wanted != set(called):
        yield f"Expected a call to {_names(sorted(wanted))}, but it called {_names(called)}."


def reply_problems(expect: Expect, reply: str) -> Iterator[str]:
    for text in expect.contains:
        sought, shown = _as_compared(text, reply)
        # Order 123 is not order 12. What is excluded may be a part, such as the start of a card's number.
        before = r"(?<!\d)" if sought[:1].isdecimal() else ""
        after = r"(?!\d)" if sought[-1:].isdecimal() else ""
        if not re.search(before + re.escape(sought) + after, shown):
            yield f"The reply lacks {text!r}."
    for text in expect.excludes:
        sought, shown = _as_compared(text, reply)
        if sought in shown:
            yield f"The reply holds {text!r}."
    if expect.figures:
        yield from _figure_problems(expect.figures, reply)


def _as_compared(text: str, reply: str) -> tuple[str, str]:
    """A text that has markup of its own, such as a masked number, must be there with it."""
    if any(mark in text for mark in "*`\\"):
        return text.casefold(), reply.casefold()
    return _comparable(text), _comparable(reply)


def _comparable(text: str) -> str:
    """Drop what a reader would not count as a difference: case, spacing, emphasis and kinds of quote."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_NO_MARKUP).split())


def _figure_problems(figures: Sequence[float], reply: str) -> Iterator[str]:
    numbers = list(read_numbers(reply))
    values = [
        -reading.value if number.sign == "-" else reading.value
        for number in numbers
        for reading in number.readings
    ]
    written = dict.fromkeys(clipped(reply[number.start : number.end], 30) for number in numbers)
    for figure in figures:
        if not any(math.isclose(figure, value, rel_tol=1e-13) for value in values):
            has = "; ".join(list(written)[:SHOWN_FIGURES]) or "none"
            yield f"The reply lacks the figure {figure:.15g}. It has {has}."


def _names(names: Sequence[str]) -> str:
    return " and ".join(names) or "no agent"
