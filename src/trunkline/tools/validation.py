"""A function's arguments, validated once: what is shown for approval, stored and run are the same values."""

import logging
from functools import cached_property
from typing import Any, cast

from pydantic_core import from_json, to_json, to_jsonable_python

from trunkline.core.errors import ToolError
from trunkline.core.events import Json
from trunkline.core.masking import MASK, declares_secrets, has_secrets, masked
from trunkline.core.requests import action_digest
from trunkline.core.tools import Resolved
from trunkline.core.translation import lazy, translated
from trunkline.tools.display import SECRET_TYPES, displayed
from trunkline.tools.signatures import FIELD_PREFIX, Signature
from trunkline.tools.snapshots import Snapshots, classes_in

log = logging.getLogger(__name__)

_CHANGED = lazy("It can no longer be run exactly as it was shown, so nothing was done. Ask again.")


class ArgumentValidator:
    """A validator for one function's arguments, which also restores them from storage."""

    def __init__(self, signature: Signature) -> None:
        self.signature = signature

    @cached_property
    def snapshots(self) -> Snapshots:
        return Snapshots(classes_in(self.signature.model))

    @cached_property
    def takes_secrets(self) -> bool:
        return _names_secret(self.signature.model) or declares_secrets(self.signature.full_schema)

    def validate(self, given: Json) -> "Validated":
        parsed = self.signature.model.model_validate(given)
        return Validated(self, given, {name.removeprefix(FIELD_PREFIX): value for name, value in parsed})

    def restore(self, snapshot: str | None, shown: Json) -> "Validated":
        """Values that could not be stored are validated again, and must come out as they were shown."""
        if snapshot is None and self.takes_secrets and has_secrets(shown):
            raise ToolError(translated(_CHANGED))  # only the masks were stored
        stored: Json = from_json(snapshot) if snapshot else {"given": shown, "keywords": {}}
        model = self.signature.model
        try:
            given = stored.get("given")
            restored = Validated(self, stored.get("asked", {}), {}) if given is None else self.validate(given)
            for name, dumped in stored["keywords"].items():
                restored.keywords[name] = self.snapshots.load(dumped)
            parameters = {name.removeprefix(FIELD_PREFIX) for name in model.model_fields}
            digest = action_digest("", restored.shown)
            is_same = parameters == shown.keys() and digest == action_digest("", shown)
        except Exception as error:  # the function's classes may have changed in any way meanwhile
            log.warning("The arguments of %r were not restored: %s", model.__name__, type(error))
            is_same = False
        if not is_same:
            raise ToolError(translated(_CHANGED))
        restored.understood = stored.get("understood")
        return restored


class Validated(Resolved):
    """The arguments as they were given, together with the values that the function gets."""

    def __init__(self, validator: ArgumentValidator, given: Json, keywords: dict[str, Any]) -> None:
        super().__init__(given)
        self.keywords = keywords
        self._validator = validator

    def freeze(self) -> tuple[Json, str]:
        """Fix what is shown and stored, before other code can change the values."""
        return self.shown, self.snapshot

    @cached_property
    def shown(self) -> Json:
        arguments = {name: self._display(name) for name in self.keywords}
        return cast(Json, masked(arguments, self._validator.signature.full_schema))

    @cached_property
    def snapshot(self) -> str:
        dumped = {name: self._validator.snapshots.dump(value) for name, value in self.keywords.items()}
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
            hint = self._validator.signature.model.model_fields[FIELD_PREFIX + name].annotation
            return MASK if _names_secret(hint) else given


def _names_secret(hint: Any) -> bool:
    return any(issubclass(each, SECRET_TYPES) for each in classes_in(hint))
