"""Finding the object that an operator names."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from traceback import extract_tb
from types import ModuleType
from typing import Any

from trunkline.config.settings import suggestion
from trunkline.core.errors import ConfigError, TrunklineError


def import_object(reference: str, folder: Path | None = None) -> Any:
    """Import `package.module:name` or `path/file.py:name`, looking in `folder` (or the current one) first."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise ConfigError(f"Write {reference!r} as MODULE:NAME, such as myshop.reviews:agent.")
    folder = (folder or Path.cwd()).resolve()
    file = folder / (source if source.endswith(".py") else f"{source}.py")
    if source.endswith(".py"):
        if not file.is_file():
            raise ConfigError(f"Cannot import {reference}: there is no file {file}.")
        folder = file.parent
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        module = _import_file(file.resolve()) if file.is_file() else import_module(source)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"Cannot import {reference}: {error}, in {folder} or among installed packages."
        ) from None
    except TrunklineError:
        raise
    except (Exception, SystemExit) as error:
        place = "" if isinstance(error, SyntaxError) else _place_of(error, folder)
        raise ConfigError(f"Cannot import {reference}: {type(error).__name__}: {error}{place}") from error
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise ConfigError(f"{source} has nothing named {name!r}. {suggestion(name, public)}")
    return getattr(module, name)


def _place_of(error: BaseException, folder: Path) -> str:
    """Name the last line of the operator's own code that the error passed through."""
    frames = extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).parent == folder] or frames
    return f" ({own[-1].filename}, line {own[-1].lineno})"


@contextmanager
def forgetting_failed_imports(folder: Path) -> Iterator[None]:
    """If the block fails, the operator's modules that it imported from `folder` are read anew next time."""
    invalidate_caches()
    before = set(sys.modules)
    try:
        yield
    except Exception:
        for name in sys.modules.keys() - before:
            file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
            installed = "site-packages" in file.parts or name.startswith("trunkline.")
            if file.is_relative_to(folder.resolve()) and file.suffix == ".py" and not installed:
                del sys.modules[name]
        raise


def _import_file(file: Path) -> ModuleType:
    """Import a file under its own name, unless another module has that name, as with a calendar.py."""
    known = find_spec(file.stem) if file.stem.isidentifier() else None
    if known and known.origin and Path(known.origin).resolve() == file:
        return import_module(file.stem)
    name = str(file).replace(".", "_")
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
