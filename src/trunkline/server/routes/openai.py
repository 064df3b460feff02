"""The OpenAI-compatible door."""

from fastapi import APIRouter, Request, Response

from trunkline.core.events import Json
from trunkline.hub.as_agent import ASSISTANT
from trunkline.hub.chores import do_chore, is_chore
from trunkline.hub.resent import Resent
from trunkline.hub.turns.live import TurnStream
from trunkline.server.callers import hub_of
from trunkline.server.doors.completion_requests import Completion
from trunkline.server.doors.completions import Completing, Finished, NoSuchEndpoint, error_body
from trunkline.server.doors.shared import agent_named, refusing_as
from trunkline.server.guards import User
from trunkline.server.streams import TURN_HEADER, ChunkedResponse, json_reply

router = APIRouter(prefix="/v1", tags=["openai"], route_class=refusing_as(error_body))

# Open WebUI can be set to name its user in a header.
END_USER_HEADER = "X-OpenWebUI-User-Id"


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": ASSISTANT}


@router.get("/models")
async def list_models(request: Request, user: User) -> Json:
    """The assistant, and each agent that the caller may use."""
    roster = await hub_of(request).registry.roster(user)
    names = dict.fromkeys([ASSISTANT, *(agent.name for agent in roster.listed)])
    return {"object": "list", "data": list(map(_model, names))}


@router.get("/models/{name}")
async def read_model(request: Request, name: str, user: User) -> Json:
    roster = await hub_of(request).registry.roster(user)
    return _model(name if name == ASSISTANT else agent_named(roster, name).name)


@router.post("/chat/completions")
async def complete(request: Request, body: Completion, user: User) -> Response:
    """Ask the assistant, which is the model `trunkline`, or the agent that `model` names."""
    hub, (instructions, lines) = hub_of(request), body.conversation()
    agent = None if body.model == ASSISTANT else agent_named(await hub.registry.roster(user), body.model).name
    chore = is_chore(instructions, lines, bool(body.stream))
    body.check_parameters(chore)
    stream: TurnStream
    if chore:
        resent, stream = None, Finished(await do_chore(hub, user, instructions, lines))
    else:
        end_user = body.safety_identifier or body.user or request.headers.get(END_USER_HEADER, "")
        resent = Resent(hub, user, end_user, lines)
        stream = await resent.submit(agent=agent, instructions=instructions)
    reply, patience = Completing(stream, body, resent, hub.public_url), hub.config.keep_alive_seconds
    headers = {} if chore else {TURN_HEADER: stream.turn_id}
    if body.stream:
        return ChunkedResponse(reply.chunks(patience), "text/event-stream", headers)
    return await json_reply(reply, patience, headers, reply.whole)


@router.api_route("/{other:path}", methods=["GET", "POST"], include_in_schema=False)
async def refuse_the_rest(_: User) -> None:
    """Many clients try the Responses API first, and show only an error of OpenAI's shape."""
    raise NoSuchEndpoint("Of OpenAI's API, this hub has POST /v1/chat/completions and GET /v1/models.")
