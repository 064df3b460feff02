"""The Events API and button clicks, which Slack posts to one address."""

from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs

from fastapi import APIRouter
from slack_sdk.signature import SignatureVerifier
from starlette.requests import Request
from starlette.responses import Response

from trunkline.core.errors import BadInput, Unauthenticated
from trunkline.core.events import Json
from trunkline.doors.common.errors import json_response
from trunkline.doors.slack.manifest import EVENTS_PATH
from trunkline.net.bodies import parse_json, read_raw_body

MAX_BODY_BYTES = 2**20


def add_events_route(
    router: APIRouter, signing_secret: str, accept: Callable[[Json], Awaitable[None]]
) -> None:
    verifier = SignatureVerifier(signing_secret)

    @router.post(EVENTS_PATH)
    async def slack_events(request: Request) -> Response:
        body = await read_raw_body(request, MAX_BODY_BYTES)
        if not verifier.is_valid_request(body, request.headers):
            raise Unauthenticated("Slack's signature is missing or wrong, or more than five minutes old.")
        if request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            # A form with no payload is Slack's check of the certificate.
            body = parse_qs(body.decode()).get("payload", ["{}"])[0].encode()
        payload = parse_json(body)
        if not isinstance(payload, dict):
            raise BadInput("The payload is not a JSON object.")
        if payload.get("type") == "url_verification":
            return json_response({"challenge": payload.get("challenge")})
        await accept(payload)
        return Response()
