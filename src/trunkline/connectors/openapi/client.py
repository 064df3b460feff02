"""Sending the requests of a REST API's tools, with the hub's credentials and address policy."""

import asyncio
import re
from dataclasses import dataclass, replace

from aiohttp.helpers import parse_mimetype
from yarl import URL

from trunkline.a2a.client.failures import failure_of_status
from trunkline.a2a.client.values import line
from trunkline.connectors.base import Link
from trunkline.core.errors import Failed
from trunkline.core.extensions import ROUTE_HEADER
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.core.tools import Context
from trunkline.core.translation import _, lazy, translated
from trunkline.net.http import CallState, Response, SignInNeeded, current_call
from trunkline.tools.openapi.requests import ApiRequest
from trunkline.tools.openapi.responses import ApiResponse

MAX_RESPONSE_BYTES = 8 * 2**20
RETRIES = 2
FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_AFTER = 30
SEE_OTHER = 303

_TEXT_TYPE = re.compile(r"$|text/|application/(.+\+|x-|x-nd)?(json|xml|yaml|www-form-urlencoded)$")
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,64}/[\w.+-]{1,100}", re.ASCII)


@dataclass(frozen=True, slots=True)
class ApiClient:
    link: Link
    base: URL
    once: bool
    """A person approves each request, so none is ever sent a second time."""

    async def send(self, request: ApiRequest, context: Context) -> ApiResponse:
        call = current_call.get(None) or CallState()
        call.awaits_server = True
        response = await self._send_with_retries(request, context)
        call.awaits_server = False
        return response

    async def _send_with_retries(self, request: ApiRequest, context: Context) -> ApiResponse:
        """The hub never resends a call to an agent that has begun to use its tools."""
        for retry in range(0 if self.once else RETRIES):
            try:
                return await self._send(request, context.request)
            except Failed as error:
                failure = error.failure
                pause = max(failure.retry_after or 0, FIRST_RETRY_SECONDS * 2**retry)
                if not failure.resendable or pause > LONGEST_RETRY_AFTER:
                    raise
            cause = translated(failure.text)
            context.progress(_("Trying again in {seconds:.1f} s: {cause}.", seconds=pause, cause=cause))
            await asyncio.sleep(pause)
        return await self._send(request, context.request)

    async def _send(self, request: ApiRequest, asked: Request) -> ApiResponse:
        link = self.link
        query = "&".join(filter(None, [self.base.raw_query_string, request.query]))
        address = f"{self.base.origin()}{self.base.raw_path.rstrip('/')}{request.path}"
        try:
            async with link.host.http.request(
                request.method,
                URL(f"{address}?{query}", encoded=True),
                link.access,
                body=request.body,
                headers={"Accept": "application/json, */*;q=0.8", **request.headers},
                private_headers={**link.identify(asked), ROUTE_HEADER: ", ".join(asked.route)},
                user=asked.user,
                once=self.once,
            ) as response:
                return await self._read(response, asked)
        except SignInNeeded:
            raise Failed(Failure("denied", lazy("it needs you to link your account again"))) from None

    async def _read(self, response: Response, asked: Request) -> ApiResponse:
        status = response.status
        raw = await response.read(MAX_RESPONSE_BYTES)
        content_type = response.headers.get("Content-Type", "").lower()
        media_type = found[0] if (found := _MEDIA_TYPE.match(content_type)) else ""
        body: str | bytes = raw
        if not raw or _TEXT_TYPE.match(media_type):
            body = self.link.redact(_decoded(raw, content_type), asked.user)
        if status >= 500 or status in (401, 403, 429) or (300 <= status < 400 and status != SEE_OTHER):
            failure = failure_of_status(status, response.retry_after)
            if status == 503 and self.once:
                # A proxy also says this of a request that it has passed on.
                failure = replace(failure, kind="gateway")
            raise Failed(replace(failure, detail=line(body, 500)))
        return ApiResponse(status, response.headers, media_type, body)


def _decoded(raw: bytes, content_type: str) -> str:
    try:
        return raw.decode(parse_mimetype(content_type).parameters.get("charset", "utf-8-sig"), "replace")
    except (LookupError, ValueError):
        return raw.decode(errors="replace")
