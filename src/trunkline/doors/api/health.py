"""What the hub says about itself, to anyone."""

from fastapi import APIRouter, Request, Response

from trunkline.doors.common.callers import hub_of
from trunkline.doors.common.errors import json_response
from trunkline.identity.claims import JWKS_PATH

router = APIRouter(tags=["status"])


@router.get("/health")
async def health(request: Request) -> Response:
    """The process is alive. `mode` tells what picks the agents."""
    uses_model = hub_of(request).has_language_model
    return json_response({"status": "ok", "mode": "language model" if uses_model else "local matching"})


@router.get("/ready")
async def ready(request: Request) -> Response:
    """It can answer a question now. If not, the status is 503."""
    await hub_of(request).replica.check()
    return json_response({"status": "ready"})


@router.get(JWKS_PATH)
async def signing_keys(request: Request) -> Response:
    """The keys by which an agent verifies who is asking."""
    return json_response(hub_of(request).services.keyring.jwks())
