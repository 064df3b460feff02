"""The route of SCIM. Its library is slow to load, so that waits for an admin's first request."""

from fastapi import APIRouter, Request, Response

from trunkline.core.askers import ADMIN
from trunkline.core.blocking import load_module
from trunkline.core.errors import BadInput, Forbidden, TrunklineError
from trunkline.core.events import Json
from trunkline.doors.common.callers import authenticate
from trunkline.doors.common.errors import refusal
from trunkline.hub.accounts.provisioning import Taken
from trunkline.net.bodies import NotJson

router = APIRouter(include_in_schema=False)


def _error(error: TrunklineError) -> Json:
    body = {
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:Error"],
        "status": str(error.status),
        "detail": str(error),
    }
    if kind := {Taken: "uniqueness", NotJson: "invalidSyntax", BadInput: "invalidValue"}.get(type(error)):
        body["scimType"] = kind
    return body


@router.api_route("/scim/v2/{path:path}", methods=["GET", "POST", "PUT", "PATCH", "DELETE"])
async def scim(request: Request, path: str) -> Response:
    try:
        admin = await authenticate(request)
        if admin.role != ADMIN:
            raise Forbidden("SCIM needs an admin's key.")
        if "\0" in path or b"%00" in request.scope["query_string"]:
            raise BadInput("The URL holds a NUL character.")
        protocol = await load_module("trunkline.doors.scim.protocol")
        response: Response = await protocol.respond(request, admin, path)
    except Exception as error:
        response = refusal(error, _error)
    if response.body:
        response.headers["Content-Type"] = "application/scim+json"
    return response
