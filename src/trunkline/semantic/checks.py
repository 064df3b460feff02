"""Trying a layer against its database at start-up, so that a mistake names its line.

No check reads more than the first rows of a large table. What dbt or Ossie defines cannot be mended in our
file, so a part of it that fails is named and left out.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from sqlglot import exp

from trunkline.config.settings import Location, suggestion
from trunkline.core.errors import ConfigError
from trunkline.semantic.catalog import Catalog
from trunkline.semantic.engines.expressions import NUMBERS, Expression, binary, call, literal
from trunkline.semantic.engines.schemas import unique_keys
from trunkline.semantic.engines.warehouse import Connection, QueryFailed, Warehouse
from trunkline.semantic.joins import Column, Key
from trunkline.semantic.labels import Labels
from trunkline.semantic.layer import Layer
from trunkline.semantic.reading import ExpressionReader
from trunkline.semantic.samples import VALUE, Sampler
from trunkline.semantic.shapes import Metric
from trunkline.semantic.sql import BadSql, check_select, parse_expression, tables_in
from trunkline.semantic.time.calendar import as_date

log = logging.getLogger(__name__)


def check_against_database(layer: Layer, warehouse: Warehouse) -> Catalog:
    """Check a layer, and return what was learnt of its columns. A mistake raises `ConfigError`."""
    try:
        with warehouse.connect(layer.spec.limits.seconds) as connection:
            connection.rows("SELECT 1")
            catalog = _Checker(layer, connection).check()
    except QueryFailed as error:
        raise ConfigError(f"Cannot read the database {warehouse}: {error}.") from None
    for name, reason in layer.left_out.items():
        log.warning("The semantic layer leaves out %r: %s", name, reason)
    if not layer.metrics:
        name, reason = next(iter(layer.left_out.items()))
        raise ConfigError(f"No metric of {layer.file.path} can be computed in {warehouse}. {name}: {reason}")
    return catalog


class _Checker:
    def __init__(self, layer: Layer, connection: Connection) -> None:
        self._layer = layer
        self._spec = layer.spec
        self._connection = connection
        self._dialect = connection.warehouse.dialect
        self._catalog = Catalog(layer, self._dialect)
        self._sampler = Sampler(self._catalog, connection)
        self._reader = ExpressionReader(self._catalog, self._sampler)

    def check(self) -> Catalog:
        spec = self._spec
        steps = [
            (spec.tables, self._source),
            (spec.tables, self._table),
            (spec.dimensions, self._dimension),
            (spec.metrics, self._metric),
            (spec.metrics, self._operands),
            (spec.dimensions, self._label),
        ]
        for named, check in steps:
            if check == self._table:
                self._preload()
            for name in list(named):
                if name in named:  # or else it was left out with something that it needs
                    with self._leaving_out(name):
                        check(name)
        self._keys()
        return self._catalog
