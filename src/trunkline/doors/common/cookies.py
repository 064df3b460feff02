"""The hub's cookies. Scripts cannot read them, and over https no other host can set them."""

from typing import Literal

from starlette.requests import Request
from starlette.responses import Response

Cookie = Literal["session", "device", "sample", "signin", "pending", "next"]

YEAR = 365 * 24 * 3600


def _is_secure(request: Request) -> bool:
    return request.scope["scheme"] == "https" or bool(request.app.state.hub.public_url.startswith("https:"))


def _name(request: Request, cookie: Cookie) -> str:
    return f"{'__Host-' if _is_secure(request) else ''}trunkline_{cookie}"


def get_cookie(request: Request, cookie: Cookie) -> str:
    return request.cookies.get(_name(request, cookie), "")


def set_cookie(request: Request, response: Response, cookie: Cookie, value: str, seconds: float) -> None:
    """0 seconds deletes it. It is only lax, since providers send people back here from their own sites."""
    name = _name(request, cookie)
    secure = _is_secure(request)
    response.set_cookie(name, value, max_age=int(seconds), secure=secure, httponly=True, samesite="lax")
