"""The authentication that a card asks for, in any of the ways that cards write it."""

from typing import Any, Literal

from trunkline.a2a.client.addresses import parse_url
from trunkline.a2a.client.values import as_dict, as_list, line, loose_dict, normalized
from trunkline.core.events import Json
from trunkline.net.schemes import Scheme

MAX_SCHEMES = 20
_LOCATIONS: dict[str, Literal["header", "query", "cookie"]] = {"query": "query", "cookie": "cookie"}
_REQUIREMENT_KEYS = ("securityrequirements", "security", "defaultsecurityrequirements")


def read_schemes(card: Json, warnings: list[str]) -> list[Scheme]:
    """Required schemes come first. What is not understood is `unknown`, and is never left out."""
    written = card.get("securityschemes") or {}
    declared = written if isinstance(written, dict) else dict(enumerate(as_list(written)))
    required = _required(card)
    named = [
        # A requirement may name a scheme that is declared nowhere, such as "bearer".
        (name, _scheme(declared.get(name, name), required.get(name, ())))
        for name in list({**required, **declared})[:MAX_SCHEMES]
    ]
    for key in ("authentication", "auth"):
        if older := _older_block(card.get(key)):
            warnings.append(f"Authentication is read from `{key}`, which A2A replaced by `securitySchemes`.")
            known = {scheme.type for _, scheme in named if scheme}
            named += [(key, scheme) for scheme in older if scheme.type not in known]
    warnings += [
        f"The authentication scheme {line(str(name), 60)!r} is not understood. "
        "The agent probably needs credentials: ask its owner which."
        for name, scheme in named
        if scheme and scheme.type == "unknown"
    ]
    schemes = list(dict.fromkeys(scheme for _, scheme in named if scheme))
    if any(s.type == "oauth2" and not (s.token_url or s.discovery_url) for s in schemes):
        warnings.append("The OAuth2 scheme names no token URL, so one must be given with the credentials.")
    return schemes


def _required(card: Json) -> dict[Any, tuple[str, ...]]:
    """Return the scopes of each scheme that the card, an interface or a skill requires."""
    holders = [card, *map(loose_dict, as_list(card.get("supportedinterfaces")) + as_list(card.get("skills")))]
    required: dict[Any, tuple[str, ...]] = {}
    for holder in holders:
        for entry in (entry for key in _REQUIREMENT_KEYS for entry in as_list(holder.get(key) or None)):
            if not isinstance(entry, dict):
                entry = {entry if isinstance(entry, str) else "security": []}
            names = entry["schemes"] if isinstance(entry.get("schemes"), dict) else entry
            for name, scopes in names.items():
                required.setdefault(name, _scopes(as_dict(scopes).get("list", scopes)))
    return required


def _scopes(written: Any) -> tuple[str, ...]:
    names = list(written) if isinstance(written, dict) else as_list(written)
    return tuple(filter(None, (line(name, 200) for name in names[:50])))


def _older_block(block: Any) -> list[Scheme]:
    fields = loose_dict(block)
    listed = fields.get("schemes", fields.get("methods"))
    if not block or (not listed and (fields.get("required") is False or listed == [])):
        return [Scheme("unknown")] if fields.get("required") else []
    header = fields.get("apikeyheader") or fields.get("headername") or fields.get("header")
    entries = as_list(listed or block)[:MAX_SCHEMES]
    found = (_scheme({"type": e, "name": header} if isinstance(e, str) else e, ()) for e in entries)
    return [scheme for scheme in found if scheme]


def _scheme(written: Any, scopes: tuple[str, ...]) -> Scheme | None:
    """Return None for a scheme that says there is no authentication."""
    fields = {"type": written} if isinstance(written, str) else loose_dict(written)
    kind = normalized(fields.get("type") or fields.get("scheme"))
    if wrapper := next((key for key in fields if key.endswith("securityscheme")), None):
        kind = wrapper.removesuffix("securityscheme")
        fields = loose_dict(fields[wrapper])
    if kind in ("http", "httpauth"):
        kind = normalized(fields.get("scheme"))
    match kind:
        case "none" | "public" | "noauth" | "anonymous":
            return None
        case "bearer" | "jwt" | "bearertoken" | "bearerauth":
            return Scheme("bearer")
        case "basic" | "basicauth":
            return Scheme("basic")
        case "mtls" | "mutualtls":
            return Scheme("mtls")
        case "apikey":
            place = _LOCATIONS.get(normalized(fields.get("in") or fields.get("location")), "header")
            return Scheme("api_key", line(fields.get("name") or fields.get("header"), 100), place)
        case "openidconnect" | "oidc":
            return Scheme("oidc", discovery_url=_url(fields.get("openidconnecturl")), scopes=scopes)
        case "oauth2" | "oauth":
            return _oauth2(fields, scopes)
    return Scheme("unknown")


def _oauth2(fields: Json, scopes: tuple[str, ...]) -> Scheme:
    flows = loose_dict(fields.get("flows"))
    preferred = [flows.get("clientcredentials"), flows.get("authorizationcode"), *flows.values(), fields]

    def first(key: str) -> Any:
        return next(filter(None, (loose_dict(flow).get(key) for flow in preferred)), None)

    return Scheme(
        "oauth2",
        token_url=_url(first("tokenurl")),
        authorization_url=_url(first("authorizationurl")),
        discovery_url=_url(fields.get("oauth2metadataurl")),
        scopes=scopes or _scopes(first("scopes")),
    )


def _url(written: Any) -> str | None:
    return written if isinstance(written, str) and parse_url(written) else None
