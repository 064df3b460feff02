"""Opening the hub to the sites of `doors.embed.origins`: they may frame the chat, and call with a token."""

from functools import partial

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.middleware.cors import CORSMiddleware

from trunkline.core.errors import NotFound, Unauthenticated
from trunkline.doors.common.callers import Identity, by_bearer_token, check_expected, hub_of
from trunkline.doors.common.streams import TURN_HEADER
from trunkline.doors.web.page_routes import static_file
from trunkline.doors.web.pages import page
from trunkline.net.origins import has_foreign_origin

FRAME_HEADER = "Trunkline-Embedded"
"""The frame's requests have the hub's own origin, so they say by this header whose page they are in."""

router = APIRouter(include_in_schema=False)


def add_embedding(app: FastAPI, origins: list[str]) -> None:
    app.include_router(router)
    if not origins:
        return
    app.state.authenticators.insert(0, _by_token_alone)
    with_cors = partial(
        CORSMiddleware,
        allow_origins=origins,
        allow_methods=["*"],
        allow_headers=["*"],
        allow_private_network=True,
        expose_headers=[TURN_HEADER, "Retry-After", "Content-Disposition", "WWW-Authenticate"],
    )
    # Added as middleware it would miss a status 500, which a page could then not tell from a lost connection.
    build_stack = app.build_middleware_stack
    app.build_middleware_stack = lambda: with_cors(build_stack())  # type: ignore[method-assign]


async def _by_token_alone(request: Request) -> Identity | None:
    """For another site, neither a cookie nor being on this machine shows who is asking."""
    hub = hub_of(request)
    is_listed = request.headers.get("origin") in hub.config.doors.embed.origins
    if not (FRAME_HEADER in request.headers or (is_listed and has_foreign_origin(request, hub.public_url))):
        return None
    if identity := await by_bearer_token(request):
        check_expected(request, identity[0])
        return identity
    raise Unauthenticated("A request from another site needs a JWT from an issuer under auth.issuers.")


def _origins(request: Request) -> list[str]:
    if origins := hub_of(request).config.doors.embed.origins:
        return origins
    raise NotFound("No site may embed the chat. List yours under doors.embed.origins.")


@router.get("/embed.js")
async def script(request: Request) -> Response:
    _origins(request)
    return await static_file(request, "js/embed/loader.js")


@router.get("/embed")
async def frame(request: Request) -> Response:
    """The page is the same for everyone, so a cookie that comes with the request changes nothing."""
    origins = _origins(request)
    return page("embed.html", framed_by=origins, origins=origins, is_admin=False, is_owner=False)
