"""YAML files that people write, whose mistakes name the file, the line and the key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from trunkline.config.settings import Location, mistakes, path_of
from trunkline.core.errors import ConfigError

Parsed = TypeVar("Parsed", bound=BaseModel)

MAX_ALIAS_GROWTH = 1000


@dataclass(slots=True)
class YamlFile:
    path: Path
    data: Any
    root: yaml.Node | None

    def error(self, location: Location, message: str) -> ConfigError:
        node = self.root
        mark = None
        for step in location:
            if isinstance(node, yaml.MappingNode):
                if pair := next((pair for pair in node.value if pair[0].value == str(step)), None):
                    node = pair[1]
                    mark = pair[0].start_mark
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
                mark = node.start_mark
        key = f"{path_of(location)}: " if location else ""
        return _mistake(self.path, mark, f"{key}{message}")

    def parse(self, shape: type[Parsed]) -> Parsed:
        try:
            return shape.model_validate({} if self.data is None else self.data)
        except ValidationError as error:
            raise self.error(*next(mistakes(error))) from None


class UniqueKeys(yaml.constructor.SafeConstructor):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """Refuse two equal keys, of which PyYAML would silently keep the last."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                problem = f"the key {key.value!r} appears twice; join the two"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)


class _Loader(UniqueKeys, yaml.SafeLoader):
    pass


def read_yaml(path: Path | str, make_loader: Callable[[bytes], Any] = _Loader) -> YamlFile:
    path = Path(path)
    try:
        loader = make_loader(path.read_bytes())
        root = loader.get_single_node()
        _check_aliases(root)
        return YamlFile(path, root and loader.construct_document(root), root)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        problem = f"this is not valid YAML: {_hinted(error.problem or '')}."
        raise _mistake(path, error.problem_mark, problem) from None
    except yaml.YAMLError:
        raise ConfigError(
            f"{path} is not UTF-8 text, or holds a control character. Save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}.") from None
    except (LookupError, AttributeError):  # PyYAML lets these out, as for `!!bool maybe`.
        raise ConfigError(f"{path} is not valid YAML: a value does not fit its `!!` tag.") from None


def _check_aliases(root: yaml.Node | None) -> None:
    """Whatever walks the data would never finish with aliases that go in a circle, or that multiply."""
    sizes: dict[yaml.Node, int] = {}
    written = 0

    def size_of(node: yaml.Node) -> int:
        nonlocal written
        written += 1
        if isinstance(node, yaml.ScalarNode):
            return 1
        if node not in sizes:
            sizes[node] = 0
            parts = node.value if isinstance(node, yaml.SequenceNode) else chain.from_iterable(node.value)
            sizes[node] = 1 + sum(map(size_of, parts))
        if not sizes[node]:
            raise yaml.MarkedYAMLError(problem="this holds an alias of itself", problem_mark=node.start_mark)
        return sizes[node]

    if root and size_of(root) > MAX_ALIAS_GROWTH * written:
        raise yaml.MarkedYAMLError(problem=f"its aliases make it over {MAX_ALIAS_GROWTH:,} times as large")


def _mistake(path: Path, mark: yaml.Mark | None, message: str) -> ConfigError:
    # The marks of the parser in C are of another class, and hold no text.
    if isinstance(mark, yaml.Mark) and "\xa0" in (mark.get_snippet(max_length=400) or ""):
        message += " (This line holds a no-break space, as pasted from a web page: type a plain one.)"
    return ConfigError(f"{path}, line {mark.line + 1 if mark else 1}: {message}")


def _hinted(problem: str) -> str:
    hints: Sequence[tuple[str, str]] = (
        ("'\\t'", "indent with spaces, not tabs"),
        ("'`'", "remove the ``` lines of a pasted example"),
        ("mapping values", "check the indentation, and quote a value that holds a colon"),
        ("but got '{'", 'inside braces, quote a variable, as in "${NAME}"'),
    )
    return next((f"{problem}; {hint}" for sign, hint in hints if sign in problem), problem)
