"""Serving a page. Templates hold the frame, and modules fill it from the JSON API."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from trunkline.core.askers import ADMIN, Asker
from trunkline.core.translation import _, current_language, read_catalogue, speaking
from trunkline.doors.common.callers import hub_of, identify
from trunkline.hub.admin.access import manages

if TYPE_CHECKING:
    from jinja2 import Environment

FOLDER = Path(__file__).parent

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "form-action 'self'",
    "base-uri 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types markdown",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Permissions-Policy": "camera=(), microphone=(), geolocation=()",
    "Referrer-Policy": "same-origin",  # with none at all, our own writes would carry "Origin: null"
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",  # a host name in a link can carry data away, too
    "X-Frame-Options": "DENY",
}
_ENGLISH_ONLY = ("admin/console.html", "docs.html")


@cache
def _browser_catalogue(language: str) -> dict[str, Any]:
    """Each English sentence's translation. A plural has a list of them, under its singular."""
    messages = () if language == "en" else read_catalogue(language, "browser")
    return {each.id[0] if each.pluralizable else str(each.id): each.string for each in messages if each.id}


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    loader = FileSystemLoader(FOLDER / "templates")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)


def _framed_headers(origins: Sequence[str]) -> dict[str, str]:
    """A framed page has no cookie to load pictures with, so it fetches them into blobs."""
    policy = _HEADERS["Content-Security-Policy"].replace("img-src 'self'", "img-src 'self' blob:")
    policy = policy.replace("frame-ancestors 'none'", f"frame-ancestors {' '.join(origins)}")
    kept = {name: value for name, value in _HEADERS.items() if name != "X-Frame-Options"}
    return kept | {"Content-Security-Policy": policy}


def page(template: str, status: int = 200, framed_by: Sequence[str] = (), **values: Any) -> Response:
    headers = _framed_headers(framed_by) if framed_by else _HEADERS
    language = "en" if template in _ENGLISH_ONLY else current_language.get()
    values |= {"_": _, "language": language, "catalogue": _browser_catalogue(language)}
    with speaking(language):
        return HTMLResponse(_templates().get_template(template).render(values), status, headers)


def notice(title: str, text: str, status: int = 200) -> Response:
    """Serve a page that says one thing."""
    return page("notice.html", status, title=title, text=text)


async def private_page(request: Request, template: str, admin: bool = False) -> Response:
    """Serve a page that extends app.html. Whoever is not signed in does that first, and comes back."""
    if not (found := await identify(request)):
        here = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse("/signin" if here == "/" else f"/signin?{urlencode({'next': here})}", 303)
    is_admin = found[0].role == ADMIN
    if admin and not is_admin:
        return notice(_("This page is for admins"), _("Your account does not have the admin role."), 403)
    is_owner = not is_admin and await _owns_an_agent(request, found[0])
    has_messaging = bool(hub_of(request).config.doors.messaging_for(found[0].tenant))
    return page(template, is_admin=is_admin, is_owner=is_owner, has_messaging=has_messaging)


async def _owns_an_agent(request: Request, user: Asker) -> bool:
    fleet = await hub_of(request).registry.fleet(user.tenant or "")
    return any(manages(user, member) for member in fleet.members.values())
