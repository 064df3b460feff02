"""The AG-UI door."""

from fastapi import APIRouter, Request, Response

from trunkline.core.blocking import load_module
from trunkline.core.events import Json
from trunkline.doors.agui.events import RunWriter, run_error
from trunkline.doors.common.bodies import refusing_as
from trunkline.doors.common.callers import User, hub_of
from trunkline.doors.common.languages import localized
from trunkline.net.streaming import ChunkedResponse

router = APIRouter(tags=["agui"], route_class=refusing_as(run_error))


@router.post("/agui", responses={200: {"content": {"text/event-stream": {}}}})
async def run_agent(request: Request, body: Json, user: User) -> Response:
    """Run the assistant. The body is AG-UI's `RunAgentInput`, and the reply is its stream of events."""
    hub = hub_of(request)
    runs = await load_module("trunkline.doors.agui.runs")
    run = runs.read_run(body)
    interrupts = runs.handled_interrupts(run)
    turns = runs.turns_of(hub, localized(user, run.forwarded_props), run)
    first = await anext(turns, None)  # before the stream begins, so that a refusal keeps its status
    writer = RunWriter(hub, body["messages"], run.thread_id, run.run_id, interrupts)
    return ChunkedResponse(writer.frames(first, turns), "text/event-stream")
