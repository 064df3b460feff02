"""Telling someone how to add an optional part, however they installed Trunkline."""

import shlex
import sys
from importlib.metadata import requires
from importlib.util import find_spec

from trunkline.core.errors import ConfigError


def missing_extra(extra: str, needed_by: str) -> ConfigError:
    """Name the extra's own packages, since a wheel or a git URL leaves no checkout to install from."""
    declared = (requirement.partition(";") for requirement in requires("trunkline") or ())
    packages = [name.strip() for name, _, marker in declared if marker.strip() == f"extra == {extra!r}"]
    # An environment that uv made has no pip.
    installer = (
        [sys.executable, "-m", "pip", "install"]
        if find_spec("pip")
        else ["uv", "pip", "install", "--python", sys.executable]
    )
    return ConfigError(f"{needed_by} needs the {extra} extra. Run: {shlex.join(installer + packages)}")
