"""An elicitation as a question in words, and the values that its fields take."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jsonschema import Draft202012Validator

from trunkline.a2a.client.values import as_dict, line
from trunkline.connectors.mcp.questions import OpenQuestion
from trunkline.core.events import FileLink, Json
from trunkline.core.text import plain
from trunkline.core.translation import _
from trunkline.models.local.words import NO, YES
from trunkline.net.urls import is_web_url

MAX_FIELDS = 50
MAX_CHOICES_SHOWN = 30
_BOUNDS = ("minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems")


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    schema: Json
    is_required: bool

    @property
    def title(self) -> str:
        return line(self.schema.get("title"), 100) or self.name

    @property
    def type(self) -> str:
        return str(self.schema.get("type", "string"))

    @property
    def choices(self) -> list[tuple[Any, str]]:
        """List each value with its label. MCP has three ways of writing them."""
        schema = as_dict(self.schema.get("items")) or self.schema
        match schema:
            case {"oneOf": [*options]} | {"anyOf": [*options]}:
                titled = [each for each in map(as_dict, options) if "const" in each]
                return [(each["const"], str(each.get("title", each["const"]))) for each in titled]
            case {"enum": [*values], "enumNames": [*labels]} if len(values) == len(labels):
                return list(zip(values, map(str, labels), strict=True))
            case {"enum": [*values]}:
                return [(value, str(value)) for value in values]
        return []

    @property
    def takes_any_text(self) -> bool:
        return self.type == "string" and not (self.choices or self.schema.get("format"))

    @property
    def rules(self) -> Json:
        """Keep only what MCP allows in a form. A stranger's pattern or `$ref` is never evaluated."""
        rules = {key: self.schema[key] for key in _BOUNDS if isinstance(self.schema.get(key), int | float)}
        rules["type"] = self.type if self.type in ("number", "integer", "boolean", "array") else "string"
        if isinstance(self.schema.get("format"), str):
            rules["format"] = self.schema["format"]
        allowed = {"enum": [value for value, _label in self.choices]} if self.choices else {}
        return rules | ({"items": {"type": "string", **allowed}} if self.type == "array" else allowed)

    def value_of(self, given: Any) -> Any:
        """Return what was typed as a value of this field, or None if it is not one."""
        value = self._from_text(given.strip()) if isinstance(given, str) else given
        validator = Draft202012Validator(self.rules, format_checker=Draft202012Validator.FORMAT_CHECKER)
        return value if validator.is_valid(value) else None

    def _from_text(self, text: str) -> Any:
        if self.type == "array":
            return [self._choice(part.strip()) for part in text.split(",")]
        if self.type == "boolean":
            is_true = YES.fullmatch(text) or text.lower() == "true"
            return bool(is_true) if is_true or NO.fullmatch(text) or text.lower() == "false" else None
        if self.type in ("number", "integer"):
            with suppress(ValueError):
                if math.isfinite(number := float(text)) and abs(number) < 2**53:
                    return int(number) if number.is_integer() else number
            return None
        return self._choice(text)

    def _choice(self, text: str) -> Any:
        said = text.casefold().rstrip(".!")
        named = (value for value, label in self.choices if said in (str(value).casefold(), label.casefold()))
        return next(named, text)

    def wording(self) -> str:
        hints = [line(self.schema.get("description"), 300).rstrip(".")]
        hints.append(" / ".join(line(label, 100) for _value, label in self.choices[:MAX_CHOICES_SHOWN]))
        rules = self.rules
        if "minimum" in rules or "maximum" in rules:
            hints.append(f"{rules.get('minimum', '')}…{rules.get('maximum', '')}")
        if rules.get("format") == "date":
            hints.append("YYYY-MM-DD")
        if (default := self.schema.get("default")) is not None:
            values = default if isinstance(default, list) else [default]
            labels = [label for value, label in self.choices if value in values] or map(str, values)
            hints.append(_("by default {value}", value=line(", ".join(labels), 100)))
        elif not self.is_required:
            hints.append(_("optional"))
        details = plain("; ".join(filter(None, hints)))
        return f"- **{plain(self.title)}**" + (f": {details}" if details else "")


@dataclass(frozen=True, slots=True)
class Form:
    message: str
    fields: Sequence[Field]
    url: str | None
    """The page where the user is to do something, in place of filling in fields."""
    values: Json
    """What the user has given so far."""

    @classmethod
    def of(cls, question: OpenQuestion) -> "Form":
        params = question.requests[question.current or ""]
        schema = as_dict(params.get("requestedSchema"))
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        properties = list(as_dict(schema.get("properties")).items())[:MAX_FIELDS]
        fields = [Field(name, as_dict(each), name in required) for name, each in properties]
        return cls(line(params["message"], 2000), fields, params.get("url"), question.values)

    @property
    def defaults(self) -> Json:
        given = {each.name: each.value_of(each.schema.get("default")) for each in self.fields}
        return {name: value for name, value in given.items() if value is not None}

    def missing(self, values: Json) -> list[Field]:
        known = self.defaults | values
        return [each for each in self.fields if each.is_required and each.name not in known]

    @property
    def next_field(self) -> Field | None:
        """Return the field that a bare value is for."""
        return next(iter(self.missing(self.values) or self.fields), None)

    def field_named(self, name: str) -> Field | None:
        wanted = _spelled(name)
        return next(
            (each for each in self.fields if wanted in (_spelled(each.name), _spelled(each.title))), None
        )

    def wording(self, refused: Sequence[Field] = ()) -> str:
        parts = [_("That is not a value that {field} takes.", field=plain(each.title)) for each in refused]
        parts.append(plain(self.message))
        left = [each for each in self.fields if each.name not in self.values]
        if self.url and is_web_url(self.url):
            # The label is the address itself, so that the user sees where it leads.
            parts.append(FileLink(name=self.url, url=self.url).delta.strip())
            parts.append(_("Say yes once you have done that, or no to decline."))
        elif not self.fields or [each.type for each in self.fields] == ["boolean"]:
            parts.append(_("Say yes or no."))
        else:
            parts.append("\n".join(each.wording() for each in left))
            if len(left) > 1:
                parts.append(_("Give each on a line of its own, as “name: value”. Say no to decline."))
            else:
                parts.append(_("Say no to decline."))
        return "\n\n".join(filter(None, parts))


def _spelled(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()
