"""Reading a layer from our YAML, from a dbt manifest or an Ossie document, or from ours on top of those."""

from pathlib import Path
from typing import Any

import orjson

from trunkline.config.yaml_files import YamlFile, read_yaml
from trunkline.core.errors import ConfigError
from trunkline.semantic.imports.dbt import read_manifest
from trunkline.semantic.imports.ossie.document import read_document
from trunkline.semantic.imports.result import Imported


def read_layer(path: Path, dialect: str) -> tuple[YamlFile, Imported | None]:
    """Return the whole layer in our own shape, and the part of it that was imported, if any."""
    file = _read(path)
    if imported := _import(file, dialect):
        if not imported.data["metrics"]:
            reasons = "".join(f" {name}: {why}" for name, why in list(imported.left_out.items())[:5])
            raise ConfigError(f"{path} has no metric that can be computed.{reasons}")
        return YamlFile(path, imported.data, None), imported
    base = file.data.get("extends") if isinstance(file.data, dict) else None
    if not isinstance(base, str):
        return file, None
    imported = _import(_read(path.parent / base), dialect)
    if not imported:
        raise file.error(("extends",), "name dbt's semantic_manifest.json or an Apache Ossie document.")
    for kind in ("metrics", "dimensions"):
        additions = file.data.get(kind)
        for name in imported.left_out.keys() & additions if isinstance(additions, dict) else ():
            # An alias has nothing to be added to, but a whole definition takes the place of the original.
            keys = additions[name] if isinstance(additions[name], dict) else {}
            if {"table", "formula", "ratio"}.isdisjoint(keys):
                del additions[name]
            else:
                del imported.left_out[name]
    _pass_on_definitions(imported, file.data.get("metrics"))
    return YamlFile(path, _merged(imported.data, file.data), file.root), imported


def _pass_on_definitions(imported: Imported, additions: Any) -> None:
    """A running total of revenue must count what revenue means to the asker."""
    for name, base in imported.accumulated.items():
        match isinstance(additions, dict) and additions.get(base):
            case {"definition": term} if name not in imported.left_out:
                imported.data["metrics"][name]["definition"] = term


def _read(path: Path) -> YamlFile:
    if path.suffix != ".json" or not path.is_file():
        return read_yaml(path)
    try:
        return YamlFile(path, orjson.loads(path.read_text("utf-8-sig")), None)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot read {path} as JSON: {error}.") from None


def _import(file: YamlFile, dialect: str) -> Imported | None:
    keys = file.data if isinstance(file.data, dict) else {}
    if "semantic_models" not in keys and "semantic_model" not in keys:
        return None
    return read_manifest(file, dialect) if "semantic_models" in keys else read_document(file, dialect)


def _merged(base: Any, own: Any) -> Any:
    if isinstance(base, dict) and isinstance(own, dict):
        return base | {key: _merged(base.get(key), value) for key, value in own.items()}
    if isinstance(base, list) and base and isinstance(base[0], dict) and isinstance(own, list):
        return [*own, *base]  # joins, ours first so that a mistake names its line
    return own
