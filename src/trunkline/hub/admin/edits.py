"""A tenant's entry for an agent: what it may hold, how it is changed, and what is shown of it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import orjson
from pydantic import SecretStr

from trunkline.config.settings import parsed
from trunkline.core.errors import BadInput, Forbidden, TooLarge
from trunkline.core.events import Json
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.members import Member, without_query
from trunkline.net.auth_settings import OAuthSettings, operator_only, reveal
from trunkline.net.http import origin_of
from trunkline.net.schemes import Scheme
from trunkline.net.urls import is_web_url

MAX_ENTRY_BYTES = 128 * 1024
MAX_EXAMPLE = 1000
MAX_SECONDS = 7 * 24 * 3600
HIDDEN_QUERY = "?…"

_VARIABLE = re.compile(r"\$\{[A-Za-z_]\w*(:-|\})")
_OPERATORS_KEYS = {"import", "import_", "tenants"}
_URL_KEYS = ("url", "endpoint")


def read_entry(given: Mapping[str, Any]) -> AgentEntry:
    if refused := [key for key in _OPERATORS_KEYS if given.get(key)]:
        raise BadInput(f"Only the operator can use {refused[0]!r}, in the config file.")
    if not given.get("url"):
        raise BadInput("url: this is required.")
    entry = parsed(AgentEntry, dict(given))
    if any(url and url.endswith(HIDDEN_QUERY) for url in (entry.url, entry.endpoint)):
        raise BadInput(f"{HIDDEN_QUERY} stands for a query that is not shown. Write the new URL in full.")
    if entry.auth and (reason := operator_only(entry.auth)):
        raise Forbidden(reason)
    if max(entry.timeout or 0, entry.idle_timeout, entry.connect_timeout) > MAX_SECONDS:
        raise BadInput(f"A timeout may be up to {MAX_SECONDS:,} seconds.")
    if not all(example.strip() and len(example) <= MAX_EXAMPLE for example in entry.examples):
        raise BadInput(f"examples: each needs from 1 to {MAX_EXAMPLE:,} characters.")
    written = in_the_clear(entry)
    if len(orjson.dumps(written)) > MAX_ENTRY_BYTES:
        raise TooLarge(f"The entry is over the limit of {MAX_ENTRY_BYTES // 1024} kB.")
    for key in (*_URL_KEYS, "auth", "secret"):
        if _VARIABLE.search(str(written[key])):
            raise BadInput(f"{key}: only the config file can read ${{VARIABLES}}. Give the value itself.")
    return entry


def in_the_clear(entry: AgentEntry) -> Json:
    """Return the entry as JSON with its secrets in plain text, ready to be sealed."""
    secret = entry.secret.get_secret_value() if entry.secret else None
    written = entry.model_dump(exclude={*_OPERATORS_KEYS, "auth", "secret"})
    return written | {"auth": entry.auth and reveal(entry.auth), "secret": secret or None}


def without_secrets(entry: AgentEntry) -> Json:
    written = entry.model_dump(exclude={*_OPERATORS_KEYS, "secret"})
    shown: Json = orjson.loads(orjson.dumps(written, default=_unless_secret))
    return shown | {key: shown_url(shown[key]) for key in _URL_KEYS}


def _unless_secret(value: object) -> str | None:
    return None if isinstance(value, SecretStr) else str(value)


def shown_url(url: str | None) -> str | None:
    """Hide the query, since some hosts take their key there."""
    return without_query(url) + HIDDEN_QUERY if url and "?" in url else url


def edited(old: AgentEntry, changes: Mapping[str, Any]) -> tuple[AgentEntry, list[str]]:
    """Return the entry with these keys changed, and the secrets that were left out and so are kept."""
    before = in_the_clear(old)
    given = before | dict(changes)
    given |= {key: before[key] for key in _URL_KEYS if given[key] == shown_url(before[key])}
    given["name"] = given["name"] or old.name
    kept = ["secret"] if before["secret"] and "secret" not in changes else []
    auth = changes.get("auth", {})
    if old.auth and isinstance(auth, dict) and auth.get("type", old.auth.type) == old.auth.type:
        given["auth"] = _with_stored_secrets(without_secrets(old)["auth"] | auth, before["auth"], auth, kept)
    return read_entry(given), kept


def check_secrets_stay(kept: Sequence[str], before: object, after: object) -> None:
    if kept and before != after:
        raise BadInput(f"Stored credentials do not follow an agent to another origin. Enter {kept[0]} again.")


def _with_stored_secrets(auth: Json, stored: Json, given: Json, kept: list[str]) -> Json:
    """Fill in each blank, and note it in `kept`. An empty text removes an optional secret."""
    for key in ("token", "key", "password", "client_secret", "cert"):
        if given.get(key) is None and key in stored:
            auth[key] = stored[key]
            kept.append(f"auth.{key}")
    if isinstance(headers := auth.get("headers"), dict):
        known = stored.get("headers", ())
        blank = [name for name, value in headers.items() if value is None and name in known]
        auth["headers"] = headers | {name: known[name] for name in blank}
        kept += [f"auth.headers.{name}" for name in blank]
    return {key: value for key, value in auth.items() if value != "" or key in ("username", "password")}


def origins(entry: AgentEntry, schemes: Sequence[Scheme] = ()) -> list[str]:
    """Return where its credentials go. The card's `schemes` may name a token URL that the entry does not."""
    urls = [entry.url, entry.endpoint or entry.url]
    if isinstance(entry.auth, OAuthSettings):
        offered = [scheme.token_url or scheme.discovery_url or "" for scheme in schemes]
        urls += [entry.auth.token_url] if entry.auth.token_url else filter(is_web_url, offered)
    return list(map(origin_of, urls))


def check_owners_edit(member: Member, new: AgentEntry) -> None:
    """An owner runs the agent. Who reaches it, and who learns what, an owner can only narrow."""
    old = member.entry
    widened = {
        "rename an agent": new.name != old.name,
        "change an agent's owners": new.owners != old.owners,
        "move an agent to another origin": not {*origins(new)} <= {*origins(old)},
        "share more with an agent": _shares_more(old, member.shares, new),
        "open an agent to more roles": bool(old.roles) and not (new.roles and {*new.roles} <= {*old.roles}),
        "turn auto_route on": new.auto_route and not old.auto_route,
    }
    for change, is_asked in widened.items():
        if is_asked:
            raise Forbidden(f"Only an admin can {change}.")


def _shares_more(old: AgentEntry, shared: Sequence[str], new: AgentEntry) -> bool:
    if new.share is not None:
        return not {*new.share} <= {*shared}
    # With a shared secret and no `share`, an agent of the plain dialect is told everything.
    return bool(new.secret) and not (old.secret and old.share is None)
