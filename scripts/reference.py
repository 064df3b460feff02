"""Rewrites docs/configuration.md and docs/cli.md from the code. A test fails while they are stale."""

import ast
import inspect
import json
import re
import textwrap
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel, SecretStr
from pydantic_core import to_jsonable_python

from trunkline.cli import build
from trunkline.hub.config import Config

DOCS = Path(__file__).parent.with_name("docs")
GENERATED = "<!-- Written by scripts/reference.py. Change the code, and run that. -->\n"

CONFIGURATION = """
# Configuration

`trunkline serve` reads `trunkline.yaml` in the current folder, or the file that `--config` names. Every key is optional, and
relative paths start at the file's folder. In a value, `${NAME}` and `${NAME:-default}` read the environment, and `$${NAME}` stays
as `${NAME}`. Changes to `agents` and `network` apply within two seconds; the other keys need a restart.
"""  # noqa: E501


def field_docs(shape):
    docs = {}
    for base in reversed(shape.__mro__[: shape.__mro__.index(BaseModel)]):
        for field, after in pairwise(ast.parse(textwrap.dedent(inspect.getsource(base))).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr):
                docs[field.target.id] = " ".join(after.value.value.split())
    return docs


def shapes_in(annotation, path):
    """The sections that a key holds, each with the path to it."""
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        yield annotation, path
    suffix = {list: "[]", tuple: "[]", dict: ".NAME"}.get(get_origin(annotation), "")
    for inner in get_args(annotation):
        yield from shapes_in(inner, path + suffix)


def default_of(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value in (None, "", [], {}, ()) or isinstance(value, BaseModel | SecretStr):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(to_jsonable_python(value))}`"


def sections(shape, path, seen):
    seen[shape] = path
    docs, fields, inner = field_docs(shape), dict(shape.model_fields), []
    kind = (
        fields.pop("type") if "type" in fields and get_origin(fields["type"].annotation) is Literal else None
    )
    heading = f"`{path}`" + (f" with `type: {get_args(kind.annotation)[0]}`" if kind else "")
    lines = [f"## {heading}", "", " ".join((shape.__doc__ or "").split()), ""] if path else []
    lines += ["| Key | Default | Meaning |", "|---|---|---|"] if fields else []
    for name, field in fields.items():
        key, meaning = field.alias or name, docs.get(name, "").replace("|", "\\|")
        held = list(shapes_in(field.annotation, f"{path}.{key}".lstrip(".")))
        if held and held[0][0] in seen:
            meaning += f" It has the keys of `{seen[held[0][0]]}`."
        else:
            inner += [line for each, place in held for line in sections(each, place, seen)]
        lines.append(f"| `{key}` | {default_of(field)} | {meaning} |")
    return [*lines, "", *inner]


def commands(command, name, parent=None):
    context = typer.Context(command, parent, name, terminal_width=110, max_content_width=110)
    if subcommands := getattr(command, "commands", None):
        for key in sorted(subcommands):
            yield from commands(subcommands[key], key, context)
    else:
        yield f"## `{context.command_path}`\n\n```text\n{command.get_help(context)}\n```\n"


def pages():
    configuration = re.sub(
        r"\n{3,}", "\n\n", "\n".join([GENERATED + CONFIGURATION, *sections(Config, "", {})])
    )
    cli = "\n".join([GENERATED, "# Commands\n", *commands(typer.main.get_command(build()), "trunkline")])
    return {DOCS / "configuration.md": configuration, DOCS / "cli.md": cli}


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, encoding="utf-8")
