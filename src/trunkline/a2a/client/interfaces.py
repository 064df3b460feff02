"""Choosing among the ways to call an agent that its card offers."""

import re
from dataclasses import replace
from typing import Any

from yarl import URL

from trunkline.a2a.client.addresses import UnusableCard, override_warnings, reachable
from trunkline.a2a.client.dialects import Dialect, ProtocolBinding
from trunkline.a2a.client.settings import RemoteSettings
from trunkline.a2a.client.values import as_list, line, loose_dict, normalized
from trunkline.core.events import Json

MAX_INTERFACES = 20
_BINDINGS: dict[str, ProtocolBinding] = {
    "jsonrpc": "JSONRPC",
    "jsonrpc2": "JSONRPC",
    "jsonrpc20": "JSONRPC",
    "jsonrpchttp": "JSONRPC",
    "httpjson": "HTTP+JSON",
    "rest": "HTTP+JSON",
}
_A2A_FIELDS = ("protocolversion", "preferredtransport", "capabilities", "skills", "defaultinputmodes")


def choose_interface(
    card: Json, source: URL | None, settings: RemoteSettings | None, warnings: list[str]
) -> Dialect:
    """Return the first usable interface, which is the one that the agent prefers. Raises `UnusableCard`."""
    usable: list[tuple[Dialect, list[str]]] = []
    reasons: list[str] = []
    for offer in _offers(card, warnings):
        repairs: list[str] = []
        try:
            usable.append((_read(offer, source, settings, repairs), repairs))
        except UnusableCard as reason:
            reasons.append(str(reason))
    if not usable:
        raise UnusableCard(" ".join(dict.fromkeys(reasons)))
    # The SDKs disagree on how 0.3's HTTP+JSON encodes a file, so any other interface is safer.
    usable.sort(key=lambda pair: (pair[0].version, pair[0].binding) == ("0.3", "HTTP+JSON"))
    pin = settings and settings.version
    chosen, repairs = next((pair for pair in usable if pair[0].version == pin), usable[0])
    warnings += [*(f"One interface is passed over. {reason}" for reason in reasons), *repairs]
    if pin:
        return replace(chosen, version=pin, guessed=False)
    if chosen.guessed and not any(field in card for field in _A2A_FIELDS):
        warnings.append("The card has none of A2A's own fields, so the plain dialect is tried first.")
        return replace(chosen, binding="plain", version="")
    return chosen


def _offers(card: Json, warnings: list[str]) -> list[Json]:
    """List each interface that the card offers, as its url, binding, version and tenant."""
    version = card.get("protocolversion") or next(iter(as_list(card.get("protocolversions"))), None)
    main = {"url": card.get("url"), "binding": card.get("preferredtransport"), "version": version}

    def listed(key: str, default_version: Any) -> list[Json]:
        return [
            {
                "url": entry.get("url") or entry.get("baseurl"),
                "binding": entry.get("protocolbinding") or entry.get("transport") or entry.get("type"),
                "version": entry.get("protocolversion") or default_version,
                "tenant": entry.get("tenant"),
            }
            for entry in map(loose_dict, as_list(card.get(key))[:MAX_INTERFACES])
            if entry
        ]

    if offers := listed("supportedinterfaces", version or "1.0"):
        return [*offers, main] if main["url"] else offers
    if offers := listed("interfaces", version):
        warnings.append("The endpoint is read from `interfaces`, which A2A calls `supportedInterfaces`.")
        return [*offers, main] if main["url"] else offers
    if not main["url"] and isinstance(card.get("endpoint"), str):
        warnings.append("The endpoint is read from `endpoint`, which A2A calls `url`.")
        main["url"] = card["endpoint"]
    if str(version).startswith("1"):
        warnings.append("The card claims A2A 1.0 but has the shape of 0.3. If 1.0 is refused, 0.3 is tried.")
    others = listed("additionalinterfaces", version)
    return [main, *others] if main["url"] or not others else others


def _read(offer: Json, source: URL | None, settings: RemoteSettings | None, repairs: list[str]) -> Dialect:
    written = line(offer["binding"], 60)
    binding = _BINDINGS.get(normalized(written).removeprefix("transportprotocol") or "jsonrpc")
    if normalized(written) in ("http", "https"):
        binding = "JSONRPC"
    if binding is None:
        raise UnusableCard(f"The binding {written!r} is not supported: only JSONRPC and HTTP+JSON are.")
    if written and written != binding:
        repairs.append(f"The binding {written!r} is read as {binding}.")
    version = _version(offer["version"], repairs)
    url = offer["url"].strip() if isinstance(offer["url"], str) else ""
    endpoint = (settings and settings.endpoint) or reachable(url, source, repairs)
    if settings and settings.endpoint:
        repairs += override_warnings(url, settings.endpoint)
    tenant = line(offer.get("tenant"), 200) or None
    return Dialect(endpoint, binding, version, tenant, guessed=not written and not offer["version"])


def _version(given: Any, repairs: list[str]) -> str:
    written = line(str(given) if isinstance(given, int | float) else given, 30)
    found = re.match(r"v?(\d+)(?:\.(\d+))?", written)
    if not found:
        repairs.append("The card gives no protocol version that can be read; 0.3 is tried first.")
        return "0.3"
    version = "1.0" if int(found[1]) else "0.3"
    if f"{found[1]}.{found[2] or 0}" != version:
        repairs.append(f"The card claims A2A {written}; {version}, the nearest, is spoken to it.")
    return version
