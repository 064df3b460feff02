"""Reading dbt's semantic_manifest.json, with the meaning that MetricFlow gives it."""

from trunkline.config.yaml_files import YamlFile
from trunkline.semantic.imports.dbt.manifest import Manifest
from trunkline.semantic.imports.dbt.metrics import MetricReader
from trunkline.semantic.imports.dbt.models import Models
from trunkline.semantic.imports.result import Imported


def read_manifest(file: YamlFile, dialect: str) -> Imported:
    manifest = file.parse(Manifest)
    imported = Imported()
    models = Models(manifest, imported, dialect)
    MetricReader(manifest, models, imported).read()
    return imported
