"""Pydantic's errors in words for someone who has never heard of it."""

from collections.abc import Mapping
from typing import Any

_BY_TYPES = {
    "missing": "this is required.",
    "extra_forbidden": "this is not known here.",
    "model_type model_attributes_type dict_type": "this should be a set of `key: value` lines.",
    "list_type tuple_type set_type": "this should be a list, such as [a, b].",
    "string_type string_unicode bytes_type": "this should be text.",
    "int_type int_parsing int_from_float": "this should be a whole number.",
    "float_type float_parsing finite_number decimal_type decimal_parsing": "this should be a number.",
    "int_parsing_size": "this number is too large.",
    "bool_type bool_parsing": "this should be true or false.",
    "date_type date_parsing date_from_datetime_parsing date_from_datetime_inexact": (
        "this should be a date, such as 2026-01-31."
    ),
    "datetime_type datetime_parsing datetime_from_date_parsing": (
        "this should be a date and time, such as 2026-01-31 14:30."
    ),
    "time_type time_parsing": "this should be a time, such as 14:30.",
    "url_type url_parsing": "this should be a web address, such as https://example.com.",
    "greater_than": "this should be more than {gt}.",
    "greater_than_equal": "this should be {ge} or more.",
    "less_than": "this should be less than {lt}.",
    "less_than_equal": "this should be {le} or less.",
    "multiple_of": "this should be a multiple of {multiple_of}.",
    "string_too_short": "this needs {min_length} or more characters.",
    "string_too_long": "this may have {max_length} characters at most.",
    "too_short": "this needs {min_length} or more items.",
    "too_long": "this may have {max_length} items at most.",
    "literal_error enum": "this should be {expected}.",
    "union_tag_invalid": "its {discriminator} should be one of {expected_tags}.",
    "union_tag_not_found": "it needs a {discriminator}.",
    "string_pattern_mismatch": "this is not written in the expected form.",
}
_SENTENCES = {kind: sentence for kinds, sentence in _BY_TYPES.items() for kind in kinds.split()}


def in_plain_words(error: Mapping[str, Any], *, with_pattern: bool = False) -> str:
    """Word one of `ValidationError.errors()`. A pattern helps only a developer or a model."""
    context = error.get("ctx", {})
    if with_pattern and error["type"] == "string_pattern_mismatch":
        return f"this should match the pattern {context['pattern']}"
    if error["type"] == "string_too_short" and context["min_length"] == 1:
        return "this cannot be empty."
    if sentence := _SENTENCES.get(error["type"]):
        return sentence.format_map({name: str(value).removesuffix(".0") for name, value in context.items()})
    text: str = error["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    return text.replace("Input should", "this should", 1)
