"""What a function's signature and docstring say of it as a tool."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, Secret, create_model

from trunkline.core.errors import ConfigError
from trunkline.core.events import Json
from trunkline.core.tools import Context, Lookup
from trunkline.tools.snapshots import classes_in

Function = Callable[..., Any]

FIELD_PREFIX = "given_"
_OMITTED_KEYS = {"title", "$defs", "discriminator"}


@dataclass(slots=True)
class Signature:
    description: str
    model: type[BaseModel] = BaseModel
    """It validates arguments. The parameters' names are its aliases, so none clashes with pydantic's own."""
    schema: Json = field(default_factory=dict)
    lookups: dict[str, Lookup] = field(default_factory=dict)
    context_name: str | None = None
    full_schema: Json = field(default_factory=dict)
    """The schema before it was simplified for models."""


def read_signature(function: Function, name: str) -> Signature:
    description, documented = _read_docstring(function)
    if not description:
        raise ConfigError(f"The tool {name} needs a docstring: it is what the model and the card say of it.")
    try:
        hints = get_type_hints(function, include_extras=True)
    except NameError as error:
        raise ConfigError(f"The annotations of the tool {name} cannot be read: {error}.") from None
    found = Signature(description)
    fields: dict[str, Any] = {}
    for key, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise ConfigError(f"The parameter {key} of the tool {name} must be one that is passed by name.")
        if key not in hints:
            raise ConfigError(f"The parameter {key} of the tool {name} needs a type annotation.")
        if hints[key] in (Context, Context | None):
            found.context_name = key
            continue
        if lookup := _lookup_in(hints[key]):
            found.lookups[key] = lookup
        info = Field(alias=key, description=documented[key]) if key in documented else Field(alias=key)
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[FIELD_PREFIX + key] = (Annotated[hints[key], info], default)
    try:
        found.model = create_model(name, __config__=ConfigDict(extra="forbid", allow_inf_nan=False), **fields)
        found.full_schema = found.model.model_json_schema()
        found.schema = _compact(found.full_schema, found.full_schema.get("$defs", {}))
    except PydanticUserError as error:
        cause = error.message.split(". ")[0]
        raise ConfigError(f"The tool {name} has a parameter that JSON cannot express. {cause}.") from None
    except RecursionError:
        raise ConfigError(f"The tool {name} has a parameter whose type contains itself.") from None
    for key in found.lookups:
        found.schema["properties"][key] = _as_names(found.schema["properties"][key])
    for key, shown in found.schema["properties"].items():
        # Unlike SecretStr, a Secret leaves no mark in a schema.
        if any(issubclass(each, Secret) for each in classes_in(hints[key])):
            shown["writeOnly"] = True
    return found


def _lookup_in(hint: Any) -> Lookup | None:
    if isinstance(hint, Lookup):
        return hint
    inner = get_args(hint) if get_origin(hint) else [hint.__value__] if hasattr(hint, "__value__") else ()
    return next(filter(None, map(_lookup_in, inner)), None)


def _compact(schema: Json, definitions: Json) -> Json:
    """Keep the part of JSON Schema that every provider takes: no references, and no nulls."""
    own = {key: value for key, value in schema.items() if key not in _OMITTED_KEYS}
    if "$ref" in own:
        return _compact(definitions[own.pop("$ref").rpartition("/")[2]] | own, definitions)
    if choices := own.pop("anyOf", None) or own.pop("oneOf", None):
        kept = [_compact(choice, definitions) for choice in choices if choice.get("type") != "null"]
        own = (kept[0] if len(kept) == 1 else {"anyOf": kept}) | own
    if "const" in own:
        own["enum"] = [own.pop("const")]
    if own.get("default", ...) is None:
        del own["default"]
    if isinstance(own.get("additionalProperties"), bool):
        del own["additionalProperties"]
    for key in ("items", "additionalProperties"):
        if key in own:
            own[key] = _compact(own[key], definitions)
    if "prefixItems" in own:
        own["items"] = _compact({"anyOf": own.pop("prefixItems")}, definitions)
    if "properties" in own:
        own["properties"] = {key: _compact(item, definitions) for key, item in own["properties"].items()}
    return own


def _as_names(schema: Json) -> Json:
    """Return a lookup's schema as a language model sees it, whatever type its values have."""
    item = schema.get("items", schema)
    if "enum" in item and item.get("type") == "string":
        return schema
    shown: Json = {key: schema[key] for key in ("minItems", "maxItems", "default") if key in schema}
    if schema.get("type") == "array":
        shown = {"type": "array", "items": {"type": "string"}, "description": "Names or ids."} | shown
    else:
        shown = {"type": "string", "description": "A name or id."} | shown
        if "default" in shown:
            shown["default"] = str(shown["default"])
    return shown | {"description": schema.get("description") or shown["description"]}


def _read_docstring(function: Function) -> tuple[str, dict[str, str]]:
    """Return the description, and what it says of each parameter, in Google, NumPy or Sphinx style."""
    text = inspect.getdoc(function) or ""
    if "\n" not in text:
        return text, {}
    from griffe import Docstring, DocstringSectionParameters, DocstringSectionText

    style: Any = "numpy" if "\n---" in text else "sphinx" if "\n:" in text else "google"
    sections = Docstring(text).parse(style, warnings=False)
    prose = " ".join(section.value for section in sections if isinstance(section, DocstringSectionText))
    lists = [section.value for section in sections if isinstance(section, DocstringSectionParameters)]
    documented = {item.name: " ".join(item.description.split()) for items in lists for item in items}
    return " ".join(prose.split()), documented
