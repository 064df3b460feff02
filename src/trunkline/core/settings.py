"""The base of every section of a config file, and plain words for its mistakes."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest of `known`, or else all of them."""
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
                raise ValueError(f"unknown key {key!r}. {suggestion(str(key), known)}")
        # In YAML, a key with nothing after it is null; people mean the default by it.
        return {key: value for key, value in given.items() if value is not None}


def explain(error: ValidationError) -> str:
    """The first mistake, as `agents[0].url: what is wrong`. It never quotes a value, which may be secret."""
    first = error.errors(include_input=False)[0]
    path = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in first["loc"])
    message = first["msg"].removeprefix("Value error, ")
    return f"{path.lstrip('.')}: {message}" if path else message
