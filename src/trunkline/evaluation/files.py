"""Reading the cards and the cases that a user gives."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from trunkline.a2a.client.cards import read_card
from trunkline.a2a.client.values import as_list, clean, normalized
from trunkline.core.cards import Card
from trunkline.core.errors import BadInput
from trunkline.hub.fleet.names import NameIndex

MAX_BYTES = 50 * 2**20
_MESSAGE = re.compile(r"(user)?(message|question|query|text|utterance|prompt|request|input)s?")
_AGENTS = re.compile(r"(expected)?agent(s|name|\d+)?|expected|labels?")
NOBODY = ("", "none", "null", "-", "n/a", "na")
SEPARATORS = re.compile(r"[,;|+\n]")
_TITLE_ROWS = 20

_WrittenCase = tuple[str, Any, list[Any]]
"""A case's place in its file, its message and its agents, before they are checked."""


@dataclass(frozen=True, slots=True)
class Case:
    message: str
    agents: tuple[str, ...]
    """The agents that should get the message. There are none if it is out of scope."""


def read_cards(path: Path) -> list[Card]:
    """Read a JSON list of cards, or one card after another. They need no usable address."""
    cards = []
    for place, written in json_values(path, read_text(path)):
        report = read_card(json.dumps(written).encode(), None)
        if not report.card.name:
            raise BadInput(f"{place}: {' '.join(report.problems)}")
        cards.append(report.card)
    if not cards:
        raise BadInput(f"{path} holds no agent cards.")
    name, count = Counter(card.name for card in cards).most_common(1)[0]
    if count > 1:
        raise BadInput(f"{path}: {count} cards are named {name!r}. Give each a name of its own.")
    return cards


def read_cases(path: Path, agents: Sequence[tuple[str, str]]) -> list[Case]:
    """Read JSON Lines or CSV. `agents` pairs each name that a case may use with the one to report."""
    text = read_text(path)
    exact = dict(reversed(agents))
    loose = NameIndex(agents)

    def named(place: str, written: Any) -> list[str]:
        if not isinstance(written, str):
            raise BadInput(f"{place}: an agent is given by its name, and not as {written!r:.40}.")
        name = written.strip()
        parts = SEPARATORS.split(name)
        if len(parts) > 1 and name not in exact:
            return [found for part in parts for found in named(place, part)]
        if found := exact.get(name) or loose.get(name):
            return [found]
        if name.lower() in NOBODY:
            return []
        nearest = get_close_matches(name, exact, 1)
        examples = ", ".join(map(repr, list(exact)[-5:]))
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"The agents include {examples}."
        raise BadInput(f"{place}: there is no agent named {name!r:.80}. {hint}")

    cases = []
    for place, message, expected in _json_rows(path, text) if is_json(path, text) else csv_rows(path, text):
        if not isinstance(message, str) or not message.strip():
            raise BadInput(f"{place}: the message is empty, or is not text.")
        names = dict.fromkeys(name for written in expected for name in named(place, written))
        cases.append(Case(clean(message), tuple(names)))
    if not cases:
        raise BadInput(f"{path} holds no cases.")
    return cases


def is_json(path: Path, text: str) -> bool:
    return bool(re.match(r"\s*(\{|\[\s*[{\]])", text)) or path.suffix.lower() in (
        ".json",
        ".jsonl",
        ".ndjson",
    )


def read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        fix = 'Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        raise BadInput(f"{path} is not UTF-8 text. {fix}") from None
    if len(text) > MAX_BYTES:
        raise BadInput(f"{path} is over the limit of 50 MB.")
    return text


def json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Yield each value in a file with its place. A list is replaced by its items."""
    decoder = json.JSONDecoder()
    content = re.compile(r"\S")
    start = end = 0
    line = 1
    while found := content.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise BadInput(f"{path}, line {error.lineno}: this is not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            problem = "this JSON is nested too deep, or a number is too long"
            raise BadInput(f"{path}, line {line}: {problem}.") from None
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", item) for number, item in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def find_columns(names: Sequence[str]) -> tuple[int, list[int]] | None:
    """Find the position of the message's column, and the positions of the agents' columns."""
    keys = [normalized(name) for name in names]
    messages = [at for at, key in enumerate(keys) if _MESSAGE.fullmatch(key)]
    agents = [at for at, key in enumerate(keys) if _AGENTS.fullmatch(key)]
    if not messages or not agents:
        return None
    # Beside the columns that are named outright, one called "text" or "label" is something else.
    message = keys.index("message") if "message" in keys else messages[0]
    return message, [at for at in agents if "agent" in keys[at]] or agents[:1]


def _json_rows(path: Path, text: str) -> Iterator[_WrittenCase]:
    for place, case in json_values(path, text):
        columns = find_columns(list(case)) if isinstance(case, dict) else None
        if not columns:
            raise BadInput(f'{place}: a case looks like {{"message": "Where is it?", "agents": ["orders"]}}.')
        values = list(case.values())
        yield place, values[columns[0]], [name for at in columns[1] for name in as_list(values[at])]


def csv_rows(path: Path, text: str) -> Iterator[_WrittenCase]:
    lines = io.StringIO(text).readlines()
    start, delimiter, names, (message, agents) = _header(path, lines)
    width = len(names)
    rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"{path}, line {start + 1}"
    try:
        for row in rows:
            cells = [cell.strip() for cell in row] + [""] * width
            if any(cells[width:]):
                fix = f"Quote a cell that holds {delimiter!r}."
                raise BadInput(f"{place} has more cells than the header. {fix}")
            if any(cells):
                if len(row) == 1:
                    raise BadInput(f"{place} has one cell. For no agent, end it with {delimiter!r}.")
                yield place, cells[message], [cells[at] for at in agents]
            place = f"{path}, line {start + rows.line_num + 1}"
    except csv.Error as error:
        raise BadInput(f"{place}: this is not valid CSV ({error}). Check its quotes.") from None


def other_columns(path: Path, text: str) -> list[str]:
    """Name the columns that `csv_rows` passes over."""
    _start, _delimiter, names, (message, agents) = _header(path, io.StringIO(text).readlines())
    return [name for at, name in enumerate(names) if name.strip() and at not in (message, *agents)]


def _header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[str], tuple[int, list[int]]]:
    """Find the header's line, delimiter, names and columns. A title may stand above it."""
    for number, line in enumerate(lines[:_TITLE_ROWS], 1):
        for delimiter in ",;\t|":
            names = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True), [])
            if columns := find_columns(names):
                return number, delimiter, names, columns
    raise BadInput(f"{path} needs a header row with the columns `message` and `agents`, or JSON Lines.")
