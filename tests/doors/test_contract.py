import ast
from pathlib import Path

import pytest

import trunkline

DOORS = Path(trunkline.__file__).parent / "doors"
CHAT_FILES = ["api/chat.py", "api/threads.py", "web/chat_routes.py", "web/answers.py"]
WORKINGS = {"services", "registry", "turns", "replica", "accounts"}


def workings_used(file):
    """Import contracts cannot see what a door reaches through the hub's attributes."""
    return [
        f"{file.name}:{node.lineno}"
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and node.attr in WORKINGS and "hub" in ast.unparse(node.value)
    ]


@pytest.mark.parametrize("pattern", ["openai/*.py", "a2a/*.py", "mcp/*.py", "agui/*.py", *CHAT_FILES])
def test_a_door_uses_only_the_public_side_of_the_hub(pattern):
    files = list(DOORS.glob(pattern))

    assert files
    assert [place for file in files for place in workings_used(file)] == []
