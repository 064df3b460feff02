"""Finding out how users sign in to a protected resource, in the order that MCP lays down."""

import re
from collections.abc import Iterable
from typing import Any

from yarl import URL

from trunkline.core.errors import Failed
from trunkline.core.events import Json
from trunkline.core.failures import Failure
from trunkline.net.http import Access, Http, origin_of
from trunkline.net.oauth import discovered, fetch_json
from trunkline.net.schemes import ResourceScheme
from trunkline.net.urls import downgrades, is_web_url

MAX_SCOPES = 100
_RESOURCE = "/.well-known/oauth-protected-resource"
_OAUTH = "/.well-known/oauth-authorization-server"
_OPENID = "/.well-known/openid-configuration"


async def discover_sign_in(http: Http, url: str, access: Access, challenge: str) -> ResourceScheme | None:
    """Return None if the resource publishes nothing. `challenge` is its `WWW-Authenticate` header."""
    address = URL(url).with_query(None).with_fragment(None)
    root = str(address.origin())
    named = _parameter(challenge, "resource_metadata")
    places = [named] if is_web_url(named) else [root + _RESOURCE + _path(url), root + _RESOURCE]
    described = await _first_document(http, "reading its OAuth metadata", places, url, access)
    # In the first version of MCP with OAuth, a server was its own authorisation server.
    issuer = next(iter(_texts(described.get("authorization_servers"))), root)
    if not is_web_url(issuer):
        raise _flaw("its OAuth metadata names no usable authorisation server")
    base = str(URL(issuer).origin())
    path = _path(issuer)
    places = [base + _OAUTH + path, base + _OPENID + path, base + path + _OPENID]
    places = places if described else places[:1]
    server = await _first_document(http, "reading its authorisation server's metadata", places, url, access)
    if not (described or server):
        return None

    resource = described.get("resource", str(address))
    if not _covers(resource, url):
        raise _flaw("its OAuth metadata describes another server")
    if str(server.get("issuer")).rstrip("/") != issuer.rstrip("/"):
        raise _flaw(f"its authorisation server, {base[:200]}, publishes no metadata under its own name")
    if "S256" not in _texts(server.get("code_challenge_methods_supported")):
        raise _flaw("its authorisation server does not offer PKCE with S256")
    scopes = _parameter(challenge, "scope").split() or _texts(described.get("scopes_supported"))
    if scopes and "offline_access" in _texts(server.get("scopes_supported")):
        scopes.append("offline_access")  # Without it, such a server gives no refresh token.
    registers = "registration_endpoint" in server
    return ResourceScheme(
        "oauth2",
        token_url=discovered(server, "token_endpoint", issuer),
        authorization_url=discovered(server, "authorization_endpoint", issuer),
        scopes=tuple(sorted(set(scopes))[:MAX_SCOPES]),
        resource=resource,
        issuer=server["issuer"],
        names_issuer=server.get("authorization_response_iss_parameter_supported") is True,
        registration_url=discovered(server, "registration_endpoint", issuer) if registers else "",
        revocation_url=str(server.get("revocation_endpoint", "")),
    )


async def _first_document(http: Http, what: str, places: Iterable[str], source: str, access: Access) -> Json:
    for place in dict.fromkeys(places):
        if downgrades(place, source):
            raise Failed(Failure("blocked", "for signing in, it points to plain http"))
        try:
            return await fetch_json(http, what, place, access.trusted and origin_of(place) == access.origin)
        except Failed as error:
            if error.failure.kind != "protocol":
                raise
    return {}


def _covers(resource: object, url: str) -> bool:
    """A server that could name any resource would collect tokens that are meant for another."""
    if not (isinstance(resource, str) and is_web_url(resource)):
        return False
    return origin_of(resource) == origin_of(url) and f"{_path(url)}/".startswith(f"{_path(resource)}/")


def _path(url: str) -> str:
    return URL(url).raw_path.rstrip("/")


def _parameter(challenge: str, name: str) -> str:
    found = re.search(rf'(?:^|[\s,]){name}=(?:"([^"]*)"|([^\s,]+))', challenge)
    return (found[1] or found[2] or "") if found else ""


def _texts(listed: Any) -> list[str]:
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []


def _flaw(text: str) -> Failed:
    return Failed(Failure("rejected", text))
