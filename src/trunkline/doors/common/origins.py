"""Refusing what another site makes a browser send, which a cookie or loopback would vouch for."""

from starlette.requests import Request

from trunkline.core.errors import Forbidden
from trunkline.net.listening import is_loopback

_READING = ("GET", "HEAD", "OPTIONS")


def check_same_origin(request: Request) -> None:
    """A browser sends one of these headers with every write, and a page cannot forge them."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):
        foreign = site not in ("same-origin", "none") and request.method not in _READING
    else:
        origin = headers.get("origin")
        foreign = origin is not None and not _is_ours(request, origin)
    if foreign:
        raise Forbidden("This request comes from another site's page, so it is refused.")


def check_local(request: Request) -> None:
    """For a request that needs no credentials. The Host check stops a name that was rebound to loopback."""
    name = _name_in(request.headers.get("host", "").lower())
    if not (_is_this_machine(name) and (request.client is None or _is_this_machine(request.client.host))):
        raise Forbidden("Without sign-in, the hub answers only this machine, as localhost or 127.0.0.1.")
    if (origin := request.headers.get("origin")) is not None and not _is_ours(request, origin):
        raise Forbidden("This request comes from another site's page, so it is refused.")
    check_same_origin(request)


def check_own_origin(request: Request) -> None:
    """Whatever the credentials. `Host` is no proof here, since a page can rebind its own name to the hub."""
    if (origin := request.headers.get("origin")) is None:
        return
    host = origin.partition("://")[2]
    is_local = host == request.headers.get("host") and _is_this_machine(_name_in(host))
    if not (is_local or _is_public_origin(request, origin)):
        raise Forbidden("This request comes from another site's page, so it is refused.")


def _name_in(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]


def _is_this_machine(host: str) -> bool:
    return host == "127.0.0.1" or is_loopback(host)  # the usual case, without parsing


def _is_ours(request: Request, origin: str) -> bool:
    return origin.partition("://")[2] == request.headers.get("host") or _is_public_origin(request, origin)


def _is_public_origin(request: Request, origin: str) -> bool:
    public_url: str = request.app.state.hub.public_url
    return f"{public_url}/".startswith(f"{origin}/")
