"""The language of what a door says itself, such as a page or an error."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from trunkline.core.askers import Asker
from trunkline.core.locales import accepted_locales
from trunkline.core.translation import best_language, current_language


class SpeakCallersLanguage:
    """ASGI middleware that goes by Accept-Language."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            accepted = accepted_locales(Headers(scope=scope).get("accept-language", ""))
            current_language.set(best_language(*accepted))
        await self._app(scope, receive, send)


def localized(user: Asker, metadata: object) -> Asker:
    """Take a request's own `timezone` and `locale`. That locale then holds for the rest of the request."""
    named = user.localized_by(metadata)
    if named.locale != user.locale:
        current_language.set(best_language(named.locale))
    return named
