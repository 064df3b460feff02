"""Which extensions' payloads the hub asks for, and checking those that come."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Self

import orjson
from pydantic import Field, JsonValue, field_validator, model_validator

from trunkline.config.settings import Settings
from trunkline.core.errors import BadInput
from trunkline.core.events import Source
from trunkline.core.extensions import DATA_CONTEXT, OWN_EXTENSIONS
from trunkline.core.provenance import read_envelope
from trunkline.hub.fleet.schemas import CpuAllowance, check_bounded

log = logging.getLogger(__name__)


class ExtensionEntry(Settings):
    max_payload_bytes: ClassVar[int] = 256 * 1024

    uri: str = Field(min_length=1, max_length=500)
    """The extension's URI, as cards declare it."""
    schema_: dict[str, JsonValue] | None = Field(None, alias="schema")
    """The JSON Schema of its payload. Leave it out if it carries the shape of DataContext."""

    @field_validator("uri")
    @classmethod
    def _fits_a_header(cls, uri: str) -> str:
        if not re.fullmatch(r"[!-+\--~]+", uri):
            raise ValueError("write it with no spaces, commas or accented letters")
        return uri

    @model_validator(mode="after")
    def _valid_schema(self) -> Self:
        if self.schema_ is not None:
            self._check_schema(self.schema_)
        return self

    def _check_schema(self, schema: dict[str, JsonValue]) -> None:
        from jsonschema import SchemaError

        if not all(isinstance(schema.get(key, ""), str) for key in ("$schema", "$id")):
            raise ValueError("this is not a valid JSON Schema: $schema and $id take text")
        try:
            self.validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"this is not a valid JSON Schema: {error.message[:300]}") from None

    @cached_property
    def validator(self) -> Any:
        from jsonschema.validators import Draft202012Validator, validator_for
        from referencing import Registry

        # With an empty registry, a `$ref` is never fetched.
        return validator_for(self.schema_, Draft202012Validator)(self.schema_, registry=Registry())  # type: ignore[arg-type]


class TenantExtension(ExtensionEntry):
    """A tenant's schema is untrusted, and runs in a process that other tenants share."""

    max_payload_bytes: ClassVar[int] = 32 * 1024

    @model_validator(mode="after")
    def _not_ours(self) -> Self:
        if self.uri in OWN_EXTENSIONS:
            raise ValueError("that is one of Trunkline's own extensions, which need no registering")
        return self

    def _check_schema(self, schema: dict[str, JsonValue]) -> None:
        check_bounded(schema)
        super()._check_schema(schema)


_DATA_CONTEXT = ExtensionEntry(uri=DATA_CONTEXT)


class Extensions:
    def __init__(self, entries: Iterable[ExtensionEntry], allowance: CpuAllowance) -> None:
        self._allowance = allowance
        self._entries = {entry.uri: entry for entry in entries}
        self._entries[DATA_CONTEXT] = _DATA_CONTEXT
        self.uris = tuple(self._entries)

    def checked(self, source: Source) -> Source | None:
        """Return the source, if it is sound. A bad one never costs the answer that it came with."""
        try:
            return self._read(source)
        except Exception as error:
            reason = str(error) if isinstance(error, BadInput) else type(error).__name__
            log.warning("Dropped a payload of %r from %r: %r", source.uri[:200], source.agent, reason[:300])
            return None

    def _read(self, source: Source) -> Source:
        entry = self._entries.get(source.uri)
        if entry is None:
            raise BadInput("this hub does not know that extension, or that version of it")
        if entry.schema_ is None:
            return replace(source, uri=DATA_CONTEXT, payload=read_envelope(source.payload))
        # Nested as it will be when stored, so that one too deep for that is found here.
        if len(orjson.dumps([[[[source.payload]]]])) > entry.max_payload_bytes:
            raise BadInput(f"it is over {entry.max_payload_bytes // 1024} kB")
        if isinstance(entry, TenantExtension):
            error = self._allowance.first_error(entry.validator, source.payload)
        else:
            error = next(entry.validator.iter_errors(source.payload), None)
        if error:
            raise BadInput(f"{error.json_path} breaks the schema's {error.validator!r}")
        return source
