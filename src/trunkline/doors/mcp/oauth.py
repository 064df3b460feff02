"""Telling a client where to get a token: protected resource metadata (RFC 9728), and the 401 challenge."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from yarl import URL

from trunkline.core.errors import NotFound
from trunkline.core.events import Json
from trunkline.doors.common.callers import bearer_token, hub_of
from trunkline.doors.common.errors import json_response
from trunkline.hub.hub import Hub
from trunkline.net.urls import canonical, is_web_url

METADATA_PATH = "/.well-known/oauth-protected-resource"
_RESOURCES = ("", "/mcp", "/a2a", "/agui", "/api", "/v1")


def challenge(request: Request) -> str:
    """Write the `WWW-Authenticate` header of a 401 from `/mcp`."""
    hub = hub_of(request)
    # A client asks for a token for the resource that it is pointed to, so that has to be the audience.
    audiences = {canonical(each.audience) for each in hub.config.auth.issuers}
    is_whole_hub = (
        canonical(hub.public_url) in audiences and canonical(f"{hub.public_url}/mcp") not in audiences
    )
    path = "" if is_whole_hub else "/mcp"
    fields = {"error": "invalid_token"} if bearer_token(request) else {}
    if metadata := _metadata(hub, path):
        fields["resource_metadata"] = str(URL(f"{hub.public_url}{METADATA_PATH}{path}"))
        if scopes := metadata.get("scopes_supported"):
            fields["scope"] = " ".join(scopes)
    return ("Bearer " + ", ".join(f'{name}="{value}"' for name, value in fields.items())).strip()


def _metadata(hub: Hub, path: str) -> Json | None:
    """Return None if no issuer is one that a client could sign in with."""
    auth = hub.config.auth
    resource = hub.public_url + path
    issuers = [each for each in auth.issuers if is_web_url(each.issuer)]
    if auth.mode == "none" or not issuers:
        return None
    # Clients take the first, so one whose tokens are for this very resource goes ahead.
    issuers.sort(key=lambda each: canonical(each.audience) != canonical(resource))
    metadata: Json = {
        "resource": resource,
        "resource_name": "Trunkline",
        "authorization_servers": list(dict.fromkeys(each.issuer for each in issuers)),
        "bearer_methods_supported": ["header"],
    }
    if issuers[0].scopes:
        metadata["scopes_supported"] = issuers[0].scopes
    return metadata


async def _serve_metadata(request: Request) -> Response:
    hub = hub_of(request)
    # For a hub under a path, RFC 9728 puts that path after the well-known name too.
    path = request.path_params["path"].rstrip("/")
    path = path if path in _RESOURCES else path.removeprefix(URL(hub.public_url).path.rstrip("/"))
    if path not in _RESOURCES:
        raise NotFound("There is no such resource.")
    if (metadata := _metadata(hub, path)) is None:
        raise NotFound("This hub has no OAuth issuer under auth.issuers. Use an API key.")
    return json_response(metadata)


metadata_route = Route(METADATA_PATH + "{path:path}", _serve_metadata, include_in_schema=False)
