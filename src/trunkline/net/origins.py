"""Refusing what another site makes a browser send, which a cookie or loopback would vouch for.

`public_url` is where the server's own pages are, if that may differ from the request's `Host`.
"""

import re

from starlette.requests import Request

from trunkline.core.errors import Forbidden
from trunkline.net.listening import is_loopback

_READING = ("GET", "HEAD", "OPTIONS")
_HOST_HEADER = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d*)?")
_FOREIGN = "This request comes from another site's page, so it is refused."


def check_same_origin(request: Request, public_url: str) -> None:
    """Refuse another site's write. A browser sends one of these headers, and a page cannot forge them."""
    if site := request.headers.get("sec-fetch-site"):
        is_foreign = site not in ("same-origin", "none") and request.method not in _READING
    else:
        is_foreign = has_foreign_origin(request, public_url)
    if is_foreign:
        raise Forbidden(_FOREIGN)


def check_local(request: Request, public_url: str = "") -> None:
    """Admit a request without credentials only from this machine, and not from another site's page."""
    # A page can rebind its own name to loopback, but the Host header then still holds that name.
    if not (request.client and is_loopback(request.client.host) and _has_loopback_host(request)):
        raise Forbidden(
            "Without credentials, this server answers only this machine, as localhost or 127.0.0.1."
        )
    if has_foreign_origin(request, public_url):
        raise Forbidden(_FOREIGN)
    check_same_origin(request, public_url)


def check_own_origin(request: Request, public_url: str) -> None:
    """Refuse another site whatever its credentials, even one that has rebound its name to this server."""
    if has_foreign_origin(request, public_url, trusts_host=_has_loopback_host(request)):
        raise Forbidden(_FOREIGN)


def _has_loopback_host(request: Request) -> bool:
    host = _HOST_HEADER.fullmatch(request.headers.get("host", "").lower())
    return host is not None and is_loopback(host[1] or host[2] or "")


def has_foreign_origin(request: Request, public_url: str, trusts_host: bool = True) -> bool:
    origin = request.headers.get("origin")
    if origin is None or (origin and f"{public_url}/".startswith(f"{origin}/")):
        return False
    return not trusts_host or origin.partition("://")[2] != request.headers.get("host")
