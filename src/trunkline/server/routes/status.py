"""What the hub says about itself, to anyone."""

from fastapi import APIRouter, Request

from trunkline.core.events import Json
from trunkline.identity.claims import JWKS_PATH
from trunkline.server.bodies import JsonRoute
from trunkline.server.guards import hub_of

router = APIRouter(tags=["status"], route_class=JsonRoute)


@router.get("/health")
async def health(request: Request) -> Json:
    """The process is alive. `mode` tells what picks the agents."""
    uses_model = hub_of(request).services.model.is_language_model
    return {"status": "ok", "mode": "language model" if uses_model else "local matching"}


@router.get("/ready")
async def ready(request: Request) -> Json:
    """It can answer a question now. If not, the status is 503."""
    await hub_of(request).replica.check()
    return {"status": "ready"}


@router.get(JWKS_PATH)
async def signing_keys(request: Request) -> Json:
    """The keys by which an agent verifies who is asking."""
    return hub_of(request).services.keyring.jwks()
