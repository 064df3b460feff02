"""Reading cases from a file or a folder, as YAML, JSON or the CSV of routing cases."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

import orjson
import yaml
from pydantic import ValidationError

from trunkline.a2a.client.values import as_list
from trunkline.config.settings import Location, mistakes, path_of, suggestion
from trunkline.config.yaml_files import UniqueKeys, YamlFile, read_yaml
from trunkline.core.errors import BadInput, ConfigError
from trunkline.core.events import Json
from trunkline.core.text import clipped
from trunkline.evaluation.files import (
    NOBODY,
    SEPARATORS,
    csv_rows,
    find_columns,
    is_json,
    json_values,
    other_columns,
    read_text,
)
from trunkline.hub.cases.format import Case, CaseTurn, Expect

YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (*YAML_SUFFIXES, ".json", ".jsonl", ".ndjson", ".csv")

_SHAPE = 'a case looks like {"message": "Where is it?", "expect": {"contains": ["shipped"]}}.'
_KEYS = {*Case.model_fields, *CaseTurn.model_fields}
_SHARED_KEYS = {"user", "asked_at", "history", "facts", "hub"}

Complain = Callable[[Location, str], Exception]
"""Makes the error for a mistake at some place within a value."""
_Labelled = tuple[Case, list[str]]


@dataclass(frozen=True, slots=True)
class FiledCase:
    case: Case
    file: Path
    labels: list[str]
    """The keys or columns of a routing case that mean nothing here, such as an `id`."""

    @property
    def name(self) -> str:
        return self.case.name or clipped(" ".join(self.case.turns[0].message.split()), 80)


def read_cases(path: Path) -> list[FiledCase]:
    """A folder's files are read at any depth, in the order of their names."""
    files = sorted(_files_in(path)) if path.is_dir() else [path]
    if not files:
        raise BadInput(f"{path} holds no cases: no file in it ends in {', '.join(SUFFIXES)}.")
    found = []
    for file in files:
        cases = list(_cases_in_file(file))
        if not cases:
            raise BadInput(f"{file} holds no cases.")
        found += [FiledCase(case, file, labels) for case, labels in cases]
    return found


def _files_in(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        if file.suffix.lower() in SUFFIXES and not (is_hidden or file.is_dir()):
            yield file


def _cases_in_file(path: Path) -> Iterator[_Labelled]:
    text = read_text(path)
    if path.suffix.lower() in YAML_SUFFIXES:
        file = _read_yaml(path)
        if file.data is not None:
            yield from _cases_in(file.data, file.error)
    elif is_json(path, text) or not text.strip():
        for place, value in json_values(path, text):
            yield from _cases_in(value, partial(_mistake_at, place))
    else:
        labels = other_columns(path, text)
        for place, message, agents in csv_rows(path, text):
            yield _case({"message": message, "agents": agents}, partial(_mistake_at, place), {})[0], labels


def _read_yaml(path: Path) -> YamlFile:
    try:
        return read_yaml(path, _CaseLoader)
    except ConfigError:
        read_yaml(path)  # The slower parser says better what is wrong.
        raise


def _mistake_at(place: str, location: Location, problem: str) -> BadInput:
    return BadInput(f"{place}: {path_of(location)}: {problem}" if location else f"{place}: {problem}")


def _within(complain: Complain, *steps: str | int) -> Complain:
    return lambda location, problem: complain((*steps, *location), problem)


def _cases_in(value: Any, complain: Complain) -> Iterator[_Labelled]:
    """Read one case, a list of them, or `cases` with the keys that they share beside it."""
    shared: Json = {}
    if isinstance(value, dict) and "cases" in value:
        given = {key: item for key, item in value.items() if key != "cases"}
        for key in given.keys() - _SHARED_KEYS:
            raise complain([str(key)], f"unknown key. {suggestion(str(key), _SHARED_KEYS)}")
        checked, _ = _case({"message": "-", **given}, complain, {})  # once, and not for each case
        shared = {key: getattr(checked, key) for key in given}
        value = as_list(value["cases"])
        complain = _within(complain, "cases")
    if isinstance(value, list):
        yield from (_case(item, _within(complain, at), shared) for at, item in enumerate(value))
    else:
        yield _case(value, complain, shared)


def _case(written: Any, complain: Complain, shared: Json) -> _Labelled:
    if not isinstance(written, dict):
        raise complain((), _SHAPE)
    written = {str(key): value for key, value in written.items()}
    is_lone_turn = "turns" not in written
    written, labels = _from_routing_case(written) if is_lone_turn else (written, [])
    for key in written:
        if key not in _KEYS:
            raise complain([key], f"unknown key. {suggestion(key, _KEYS)}")
        if key in CaseTurn.model_fields and not is_lone_turn:
            raise complain([key], "a case with `turns` has this key in each turn.")
    fields = {key: value for key, value in written.items() if key in Case.model_fields}
    if is_lone_turn:
        fields["turns"] = [{key: value for key, value in written.items() if key not in fields}]
    try:
        orjson.dumps(written, option=orjson.OPT_NON_STR_KEYS)
        return Case.model_validate(shared | fields), labels
    except orjson.JSONEncodeError as error:
        raise complain((), f"this case is not plain JSON data: {error}.") from None
    except ValidationError as error:
        location, problem = next(mistakes(error))
        raise complain(
            location[2:] if is_lone_turn and location[0] == "turns" else location, problem
        ) from None


def _from_routing_case(written: Json) -> tuple[Json, list[str]]:
    """A routing case may name its keys in other ways, and hold labels of its own, such as an `id`."""
    keys = [key for key in written if not isinstance(written[key], dict)]
    if not (columns := find_columns(keys)):
        return written, []
    message = keys[columns[0]]
    agents = [keys[at] for at in columns[1]]
    names = [name for key in agents for name in as_list(written[key])]
    if all(isinstance(name, str) for name in names):
        parts = (part.strip() for name in names for part in SEPARATORS.split(name))
        names = [part for part in parts if part.lower() not in NOBODY]
    taken = {message, *agents}
    others = {key: value for key, value in written.items() if key not in taken}
    kept = {key: value for key, value in others.items() if not _is_label(key, value)}
    return {"message": written[message], "agents": names, **kept}, [key for key in others if key not in kept]


def _is_label(key: str, value: Any) -> bool:
    """Anything that could be a misspelt or misplaced check is no label."""
    has_parts = any(isinstance(item, dict) for item in as_list(value))
    return not (has_parts or get_close_matches(key.lower(), {*_KEYS, *Expect.model_fields}, 1, 0.75))


class _Scalars(yaml.resolver.BaseResolver):
    """Only JSON's spellings are no text. YAML would read `no` as false, 010 as 8, and 12:30 as 750."""


for _tag, _pattern in {
    "null": r"null|~|",
    "bool": r"true|false|True|False",
    "int": r"0|-?[1-9][0-9]*",
    "float": r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+][0-9]+)?",
    "merge": r"<<",
}.items():
    _Scalars.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"({_pattern})\Z"), None)


class _CaseLoader(yaml.composer.Composer, UniqueKeys, _Scalars):
    """The parser in C is several times as fast. Its composer is not used, since deep nesting crashes it."""

    def __init__(self, content: bytes) -> None:
        yaml.composer.Composer.__init__(self)
        UniqueKeys.__init__(self)
        _Scalars.__init__(self)
        parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(content)
        self.check_event = parser.check_event
        self.peek_event = parser.peek_event
        self.get_event = parser.get_event
