"""Which rows an asker may see, and what a term means to them."""

from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.core.askers import Asker
from trunkline.core.errors import ToolError
from trunkline.semantic.layer import Guard, Layer
from trunkline.semantic.shapes import Definition, Who


def _facts(asker: Asker, name: str) -> list[str]:
    """An attribute never stands in for the verified field of the same name."""
    if name == "role":
        return asker.roles
    if name == "groups":  # An operator may keep groups of their own in an attribute.
        return [*asker.groups, *asker.values_of(name)]
    own = {"email": asker.email, "tenant": asker.tenant, "id": asker.id}
    return list(filter(None, [own[name]])) if name in own else asker.values_of(name)


def _matching(asker: Asker, name: str, wanted: Sequence[str | None]) -> list[str]:
    """Return those of the asker's values that a rule lists, in words."""
    facts = _facts(asker, name)
    return [f"no {name}"] if not facts and None in wanted else [fact for fact in facts if fact in wanted]


def _identified(asker: Asker) -> bool:
    return bool(asker.role or asker.groups or asker.email or asker.attributes)


def _is(asker: Asker, who: Who) -> bool:
    return _identified(asker) and all(_matching(asker, name, values) for name, values in who.items())


def _missing(asker: Asker, what: str) -> str:
    if not _identified(asker):
        return "this agent was not told who you are. An admin can share identity with it."
    return f"your account has no {what} that it knows. An admin can set one."


def check_role(layer: Layer, asker: Asker) -> None:
    roles = layer.spec.roles
    if roles and not asker.has_role(*roles):
        reason = "yours is another." if _identified(asker) else _missing(asker, "role")
        raise ToolError(f"These figures are only for the role {' or '.join(roles)}, and {reason}")


@dataclass(frozen=True, slots=True)
class Restriction:
    guard: Guard
    values: list[str]


def restrictions_on(layer: Layer, asker: Asker, table: str) -> list[Restriction]:
    """List the row filters that bind this asker on this table. Raise `ToolError` if one cannot be applied."""
    found = []
    for guard in layer.guards:
        if table in guard.deciding and not any(who and _is(asker, who) for who in guard.rule.unless):
            needed = guard.rule.equals
            values = _facts(asker, needed) if _identified(asker) else []
            if not values:
                reason = _missing(asker, needed)
                raise ToolError(f"Which rows you may see depends on your {needed}, and {reason}")
            found.append(Restriction(guard, values))
    return found


def definition_for(layer: Layer, asker: Asker, term: str) -> tuple[Definition, str]:
    """Return the first definition that names the asker, or else everyone's, and say whose it is."""
    variants = layer.spec.definitions[term]
    for variant in variants:
        if variant.when and _is(asker, variant.when):
            owners = [_matching(asker, name, values)[0] for name, values in variant.when.items()]
            return variant, ", ".join(owners)
    if common := next((variant for variant in variants if not variant.when), None):
        return common, ""
    needed = " or ".join(sorted({name for variant in variants for name in variant.when}))
    raise ToolError(f"What {term!r} means depends on your {needed}, and {_missing(asker, needed)}")
