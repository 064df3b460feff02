"""The OpenAI-compatible door."""

from functools import partial

from fastapi import APIRouter, Request, Response

from trunkline.core.events import Json
from trunkline.core.extensions import ROUTE_HEADER
from trunkline.doors.common.agents import ASSISTANT, agent_named
from trunkline.doors.common.bodies import refusing_as
from trunkline.doors.common.callers import User, hub_of
from trunkline.doors.common.languages import localized
from trunkline.doors.common.streams import TURN_HEADER, json_reply
from trunkline.doors.openai.completions import CompletionStream, NoSuchEndpoint, error_body
from trunkline.doors.openai.requests import Completion, Unsupported
from trunkline.doors.openai.response_formats import JsonFormat
from trunkline.doors.openai.sources import DeferredAnswer, continuation
from trunkline.doors.openai.thread_matching import submit_to_its_thread
from trunkline.doors.openai.title_requests import answer_side_request, is_side_request
from trunkline.hub.turns.live import LiveTurn, TurnStream
from trunkline.net.streaming import ChunkedResponse

router = APIRouter(prefix="/v1", tags=["openai"], route_class=refusing_as(error_body))

# Open WebUI can be set to name its user and its chat in headers.
END_USER_HEADER = "X-OpenWebUI-User-Id"
CHAT_HEADER = "X-OpenWebUI-Chat-Id"


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": 0, "owned_by": ASSISTANT}


@router.get("/models")
async def list_models(request: Request, user: User) -> Json:
    """The assistant, and each agent that the caller may use."""
    roster = await hub_of(request).agents(user)
    names = dict.fromkeys([ASSISTANT, *(agent.name for agent in roster.listed)])
    return {"object": "list", "data": list(map(_model, names))}


@router.get("/models/{name}")
async def read_model(request: Request, name: str, user: User) -> Json:
    roster = await hub_of(request).agents(user)
    return _model(name if name == ASSISTANT else agent_named(roster, name).name)


@router.post("/chat/completions")
async def complete(request: Request, body: Completion, user: User) -> Response:
    """Ask the assistant, which is the model `trunkline`, or the agent that `model` names."""
    hub = hub_of(request)
    body.check_parameters()
    user = localized(user, body.metadata)
    instructions, messages = body.conversation()
    agent = None if body.model == ASSISTANT else agent_named(await hub.agents(user), body.model).name
    response_format = body.response_format if body.wants_json else None
    json_format = JsonFormat(response_format) if response_format else None
    if json_format:
        instructions = f"{instructions}\n\n{json_format.instructions}".strip()
    end_user = body.safety_identifier or body.user or request.headers.get(END_USER_HEADER, "")
    history = hub.bookmarks(user, messages, end_user, request.headers.get(CHAT_HEADER, ""))
    headers = {}
    stream: TurnStream
    on_the_side = is_side_request(instructions, messages)
    if on_the_side:
        answer = await answer_side_request(hub, user, instructions, history.messages, response_format)
        stream = LiveTurn(answer.thread_id, answer.turn_id)
        stream.end(answer)
    elif messages[-1].role == "assistant":
        if json_format:
            raise Unsupported("response_format", "a reply that is being continued cannot be whole JSON")
        stream = await continuation(hub, user, instructions, history)
    else:
        route = request.headers.get(ROUTE_HEADER, "").replace(",", " ").split()
        # Every request of a hub has this User-Agent, also when it uses another hub as its model.
        from_hub = bool(route) or request.headers.get("User-Agent") == "trunkline"
        options = {"route": route, "instructions": instructions, "response_format": response_format}
        stream = await submit_to_its_thread(hub, user, history, agent, from_hub, **options)
        headers[TURN_HEADER] = stream.turn_id
    if json_format:
        convert = partial(json_format.convert, hub, user, messages[-1].text, stream)
        stream = DeferredAnswer(stream.thread_id, stream.turn_id, convert)
    links = hub.file_links(stream.thread_id)
    reply = CompletionStream(stream, body, None if on_the_side else history, links, request.receive)
    patience = hub.config.keep_alive_seconds
    if body.stream:
        return ChunkedResponse(reply.chunks(patience), "text/event-stream", headers)
    return await json_reply(reply, patience, headers, reply.whole, error_body)


@router.api_route("/{other:path}", methods=["GET", "POST"], include_in_schema=False)
async def refuse_the_rest(_: User) -> None:
    """Many clients try the Responses API first, and show only an error of OpenAI's shape."""
    raise NoSuchEndpoint("Of OpenAI's API, this hub has POST /v1/chat/completions and GET /v1/models.")
