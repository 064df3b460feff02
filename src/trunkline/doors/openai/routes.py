"""The OpenAI-compatible door."""

from fastapi import APIRouter, Request, Response

from trunkline.core.events import Json
from trunkline.doors.common.agents import ASSISTANT, agent_named
from trunkline.doors.common.bodies import refusing_as
from trunkline.doors.common.callers import User, hub_of
from trunkline.doors.openai.completions import CompletionReply
from trunkline.doors.openai.errors import NoSuchEndpoint, Unsupported, error_body
from trunkline.doors.openai.exchanges import Exchange, send_reply
from trunkline.doors.openai.requests import Completion
from trunkline.doors.openai.responses.requests import ResponseRequest
from trunkline.doors.openai.responses.service import Responses

router = APIRouter(prefix="/v1", tags=["openai"], route_class=refusing_as(error_body))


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
    exchange = await Exchange.read(request, body, user, *body.conversation())
    stream, history = await exchange.answer_history()
    links = hub_of(request).file_links(stream.thread_id)
    reply = CompletionReply(exchange.formatted(stream), body, history, links, request.receive)
    return await send_reply(request, reply, bool(body.stream), exchange.headers)


@router.post("/responses")
async def create_response(request: Request, body: ResponseRequest, user: User) -> Response:
    """The same, as OpenAI's Responses API. `previous_response_id` goes on from an earlier response."""
    return await Responses(request, user).create(body)


@router.get("/responses/{response_id}")
async def read_response(request: Request, response_id: str, user: User, stream: bool = False) -> Json:
    """One of the caller's responses, which may still be `in_progress`."""
    response = await Responses(request, user).read(response_id)
    if stream:
        raise Unsupported("stream", "a response's events are sent only once")
    return response


@router.post("/responses/{response_id}/cancel")
async def cancel_response(request: Request, response_id: str, user: User) -> Json:
    return await Responses(request, user).cancel(response_id)


@router.delete("/responses/{response_id}")
async def delete_response(request: Request, response_id: str, user: User) -> Json:
    """Its id no longer works. Its thread is erased with the last of its responses."""
    await Responses(request, user).delete(response_id)
    return {"id": response_id, "object": "response", "deleted": True}


@router.api_route("/{other:path}", methods=["GET", "POST"], include_in_schema=False)
async def refuse_the_rest(_: User) -> None:
    """Many clients show only an error of OpenAI's shape."""
    raise NoSuchEndpoint(
        "Of OpenAI's API, this hub has POST /v1/chat/completions, POST /v1/responses and GET /v1/models."
    )
