"""Node, with the packages of tests/node installed."""

import fcntl
import subprocess
from pathlib import Path

import pytest

from tests.support.servers import program

NODE_FOLDER = Path(__file__).parents[1] / "node"


@pytest.fixture(scope="session")
def node():
    """The path of Node. Scripts under tests/node can import what its package.json lists."""
    node, npm = program("node"), program("npm")
    installed = NODE_FOLDER / "node_modules" / ".installed"
    with (NODE_FOLDER / "package-lock.json").open() as lockfile:
        fcntl.flock(lockfile, fcntl.LOCK_EX)  # other test workers wait here
        wanted = lockfile.read()
        if not installed.exists() or installed.read_text() != wanted:
            subprocess.run(
                [npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=NODE_FOLDER, check=True
            )
            installed.write_text(wanted)
    return node
