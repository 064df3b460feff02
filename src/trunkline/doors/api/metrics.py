"""Figures for Prometheus. They span all tenants, so they are for the operator, not a tenant's admin."""

import hmac
import os

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, generate_latest

from trunkline.core.errors import Unauthenticated
from trunkline.doors.common.bodies import JsonRoute
from trunkline.doors.common.callers import bearer_token, hub_of
from trunkline.hub.metrics import WorkerMetrics
from trunkline.net.origins import check_local

TOKEN_VARIABLE = "TRUNKLINE_METRICS_TOKEN"

router = APIRouter(route_class=JsonRoute)


@router.get("/metrics", include_in_schema=False)
async def metrics(request: Request) -> Response:
    hub = hub_of(request)
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    given = bearer_token(request) or ""
    if not token and (hub.config.auth.mode == "none" or hub.accounts.guests):
        check_local(request, hub.public_url)
    elif not (token and hmac.compare_digest(given.encode("latin-1"), os.fsencode(token))):
        raise Unauthenticated(
            f"Metrics are for the operator: set {TOKEN_VARIABLE}, and send it as a bearer token."
        )
    own = hub.services.metrics
    if own.worker_file:
        # This process's memory and CPU are left out: they would pass for those of whichever answers next.
        own.share()
        text = generate_latest(WorkerMetrics(own.worker_file.parent))
    else:
        text = generate_latest(own) + generate_latest(PROCESS_COLLECTOR)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
