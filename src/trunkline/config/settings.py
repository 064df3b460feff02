"""The base of every section of a config file, and plain words for its mistakes."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import PydanticCustomError

from trunkline.config.wording import in_plain_words
from trunkline.core.errors import BadInput, ConfigError
from trunkline.core.text import well_formed

ModelT = TypeVar("ModelT", bound=BaseModel)
Location = Sequence[str | int]


def suggestion(word: str, known: Iterable[str]) -> str:
    """Write a sentence that offers the nearest of `known`, or else all of them."""
    choices = sorted(known)
    if near := get_close_matches(word, choices, n=1):
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(choices)}."


class Settings(BaseModel):
    """A field's docstring is its entry in the configuration reference."""

    model_config = ConfigDict(
        frozen=True,
        defer_build=True,
        coerce_numbers_to_str=True,
        validate_by_name=True,
        hide_input_in_errors=True,
        allow_inf_nan=False,
        extra="forbid",
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = {item.alias or name for name, item in cls.model_fields.items()}
        for key in given:
            if key not in known and key not in cls.model_fields:
                details = {"key": well_formed(str(key)), "fix": suggestion(str(key), known)}
                raise PydanticCustomError("unknown_key", "unknown key. {fix}", details)
        # In YAML, a key with nothing after it is null; people mean the default by it.
        return {key: value for key, value in given.items() if value is not None}


def mistakes(error: ValidationError, *, with_patterns: bool = True) -> Iterator[tuple[Location, str]]:
    """Yield where each mistake is and what is wrong, without the value, which may be a secret."""
    for each in error.errors(include_input=False):
        location = (*each["loc"], each["ctx"]["key"]) if each["type"] == "unknown_key" else each["loc"]
        yield location, in_plain_words(each, with_pattern=with_patterns)


def path_of(location: Location) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in location).lstrip(".")


def explain(error: ValidationError, *, with_patterns: bool = True) -> str:
    """Describe the first mistake, as `agents[0].url: what is wrong`."""
    location, message = next(mistakes(error, with_patterns=with_patterns))
    return f"{path_of(location)}: {message}" if location else message


def checked(model: type[ModelT], given: Any, origin: str) -> ModelT:
    """Validate settings that come from an option or an argument, which `origin` names, not from a file."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise ConfigError(f"{origin}: {explain(error)}") from None


def parsed(model: type[ModelT], given: Any) -> ModelT:
    """Validate what a request holds."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise BadInput(explain(error, with_patterns=False)) from None
