"""Our HTTP layer as a transport for libraries that are built on httpx2. Import it on first use."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import dataclass

import httpx2

from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.net.http import Access, Http, Response, SignInNeeded
from trunkline.net.sse import too_large

# aiohttp frames and decompresses the bodies, so these would be untrue on its other side.
_FRAMING = {
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "content-encoding",
}


class GuardedTransport(httpx2.AsyncBaseTransport):
    def __init__(self, http: Http, access: Access, limit: int, user: Asker | None = None) -> None:
        """Allow `limit` bytes in the reply to one request, except in a GET's endless event stream."""
        self._http = http
        self._access = access
        self._limit = limit
        self._user = user

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        stack = AsyncExitStack()
        sending = self._http.request(
            request.method,
            str(request.url),
            self._access,
            body=await request.aread() or None,
            private_headers={name: value for name, value in request.headers.items() if name not in _FRAMING},
            user=self._user,
        )
        try:
            response = await stack.enter_async_context(sending)
        except Failed as error:
            raise httpx2.TransportError(str(error), request=request) from error
        except SignInNeeded as needed:
            raise httpx2.TransportError("the user has to sign in", request=request) from needed
        headers = [
            (name.encode(errors="replace"), value.encode(errors="replace"))
            for name, value in response.headers.items()
            if name.lower() not in _FRAMING
        ]
        limit = None if request.method == "GET" and response.is_event_stream else self._limit
        return httpx2.Response(response.status, headers=headers, stream=_Body(response, stack, limit))


@dataclass
class _Body(httpx2.AsyncByteStream):
    response: Response
    stack: AsyncExitStack
    limit: int | None

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self.response.chunk():
                if self.limit and self.response.received > self.limit:
                    raise too_large(lazy("the reply"), self.limit)
                yield chunk
        except Failed as error:
            raise httpx2.ReadError(str(error)) from error

    async def aclose(self) -> None:
        await self.stack.aclose()


def failure_behind(error: BaseException | None) -> Failure | None:
    """Find our HTTP layer's failure under whatever a library wrapped around it."""
    cause = cause_behind(error)
    return cause.failure if isinstance(cause, Failed) else None


def cause_behind(error: BaseException | None) -> Failed | SignInNeeded | None:
    while error and not isinstance(error, Failed | SignInNeeded):
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return error if isinstance(error, Failed | SignInNeeded) else None
