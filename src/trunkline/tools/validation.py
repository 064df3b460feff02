"""A function's arguments, validated once: what is shown for approval, stored and run are the same values."""

import logging
from functools import cached_property
from typing import Any

from pydantic_core import from_json, to_json, to_jsonable_python

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.masking import MASK, declares_secrets, has_secrets, masked
from trunkline.core.requests import action_digest
from trunkline.core.tools import Resolved
from trunkline.tools.display import SECRET_TYPES, displayed
from trunkline.tools.signatures import FIELD_PREFIX, Signature
from trunkline.tools.snapshots import Snapshots, classes_in

log = logging.getLogger(__name__)

_CHANGED = "It can no longer be run exactly as it was shown, so nothing was done. Ask again."


class Validation:
    """Validates one function's arguments, and brings them back after they were stored."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(classes_in(self.signature.model))

    @cached_property
    def takes_secrets(self) -> bool:
        named = any(issubclass(each, SECRET_TYPES) for each in classes_in(self.signature.model))
        return named or declares_secrets(self.signature.full_schema)

    def validate(self, given: Json) -> "Validated":
        parsed = self.signature.model.model_validate(given)
        return Validated(self, given, {name.removeprefix(FIELD_PREFIX): value for name, value in parsed})

    def restore(self, snapshot: str | None, shown: Json) -> "Validated":
        """Values that could not be stored are validated again, and must come out as they were shown."""
        if snapshot is None and self.takes_secrets and has_secrets(shown):
            raise ToolError(_CHANGED)  # only the masks were stored
        stored: Json = from_json(snapshot) if snapshot else {"given": shown, "keywords": {}}
        try:
            given = stored.get("given")
            restored = Validated(self, stored.get("asked", {}), {}) if given is None else self.validate(given)
            restored.keywords |= {
                name: self.snapshots.load(each) for name, each in stored["keywords"].items()
            }
            parameters = {name.removeprefix(FIELD_PREFIX) for name in self.signature.model.model_fields}
            is_same = parameters == shown.keys() and action_digest("", restored.shown) == action_digest(
                "", shown
            )
        except Exception as error:  # the function's classes may have changed in any way meanwhile
            log.warning(
                "The arguments of %r were not restored: %s", self.signature.model.__name__, type(error)
            )
            is_same = False
        if not is_same:
            raise ToolError(_CHANGED)
        restored.understood = stored.get("understood")
        return restored


class Validated(Resolved):
    """The arguments as they were given, together with the values that the function gets."""

    def __init__(self, validation: Validation, given: Json, keywords: dict[str, Any]) -> None:
        super().__init__(given)
        self.keywords = keywords
        self._validation = validation

    def freeze(self) -> tuple[Json, str]:
        """Fix what is shown and stored, before other code can change the values."""
        return self.shown, self.snapshot

    @cached_property
    def shown(self) -> Json:
        shown: Json = masked(
            {name: self._display(name) for name in self.keywords}, self._validation.signature.full_schema
        )
        return shown

    @cached_property
    def snapshot(self) -> str:
        dumped = {name: self._validation.snapshots.dump(value) for name, value in self.keywords.items()}
        stored: Json = {"keywords": {name: each for name, each in dumped.items() if each}}
        stored["given" if None in dumped.values() else "asked"] = dict(self)
        stored["understood"] = self.understood
        return to_json(stored, fallback=str).decode()

    def _display(self, name: str) -> Any:
        try:
            return displayed(self.keywords[name])
        except ValueError:
            # An object that a validator made is shown by what it was made from.
            given = displayed(to_jsonable_python(self.get(name), fallback=str))
            return MASK if self._names_secret(name) else given

    def _names_secret(self, name: str) -> bool:
        hint = self._validation.signature.model.model_fields[FIELD_PREFIX + name].annotation
        return any(issubclass(each, SECRET_TYPES) for each in classes_in(hint))
