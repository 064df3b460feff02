"""The official SDKs' clients, and our own, call a served specialist in every dialect."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from uuid import uuid4

import httpx
import orjson
import pytest
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.compat.v0_3.types import AgentCard as OlderCard
from a2a.types import CancelTaskRequest, GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState
from a2a.utils.errors import A2AError
from a2a.utils.proto_utils import validate_proto_required_fields
from aiohttp import web

from tests.specialist.refunds import refunds
from tests.support.node import NODE_FOLDER
from tests.support.servers import free_port, serve_asgi, serve_routes
from trunkline import (
    Asker,
    Context,
    Data,
    Decision,
    Failure,
    File,
    HistoryMessage,
    Request,
    ScriptedModel,
    Source,
    Specialist,
    tool,
)
from trunkline.a2a.client.agent import RemoteAgent
from trunkline.a2a.client.cards import read_card
from trunkline.a2a.client.fetch import fetch_card
from trunkline.core.errors import Failed
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.identity.claims import JWKS_PATH
from trunkline.identity.keyring import Keyring
from trunkline.models.scripted import call
from trunkline.net.http import Access, Http, origin_of

every_dialect = pytest.mark.parametrize(
    ("version", "binding"), [(v, b) for v in ("1.0", "0.3") for b in ("JSONRPC", "HTTP+JSON")]
)
ANN, MIA = Asker("ann", "shop", role="customer"), Asker("mia", "shop", role="manager")


def echoing():
    """Repeats all that the user has said in this context, or tries to pay."""

    @tool(approval=True)
    def pay() -> None:
        """Pay the bill."""

    def script(request):
        said = [message.text for message in request.messages if message.role == "user"]
        return call("pay") if said[-1] == "Pay" else " ".join(said)

    specialist = Specialist("Echo", "Repeats.", tools=[pay], model=ScriptedModel(script))
    return serve_asgi(specialist.app(trust={"open": True}, database="sqlite://"))


@every_dialect
async def test_the_official_python_client_converses(version, binding):
    async def send(client, text, **fields):
        said = Message(message_id=uuid4().hex, role=Role.ROLE_USER, parts=[Part(text=text)], **fields)
        return [update async for update in client.send_message(SendMessageRequest(message=said))]

    async with echoing() as url, httpx.AsyncClient(verify=False) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        [wanted] = [
            each
            for each in card.supported_interfaces
            if (each.protocol_version, each.protocol_binding) == (version, binding)
        ]
        card.supported_interfaces[0].CopyFrom(wanted)
        del card.supported_interfaces[1:]
        streaming, waiting = (
            ClientFactory(
                ClientConfig(stream, httpx_client=http, supported_protocol_bindings=[binding])
            ).create(card)
            for stream in (True, False)
        )
        updates = await send(streaming, "Hello")
        [follow_up] = await send(waiting, "Again", context_id=updates[0].task.context_id)
        stored = await waiting.get_task(GetTaskRequest(id=follow_up.task.id))
        [held] = await send(waiting, "Pay")
        canceled = await waiting.cancel_task(CancelTaskRequest(id=held.task.id))
        with pytest.raises(A2AError, match="not found"):
            await waiting.get_task(GetTaskRequest(id="missing"))

    assert (
        "".join(part.text for update in updates for part in update.artifact_update.artifact.parts) == "Hello"
    )
    assert updates[-1].status_update.status.state == TaskState.TASK_STATE_COMPLETED
    assert stored.artifacts[0].parts[0].text == "Hello Again"
    assert held.task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED
    assert canceled.status.state == TaskState.TASK_STATE_CANCELED


@every_dialect
async def test_the_official_javascript_client_converses(node, version, binding):
    async with echoing() as url:
        script = NODE_FOLDER / "clients" / "converse.js"
        process = await asyncio.create_subprocess_exec(node, script, url, version, binding, stdout=-1)
        printed, _ = await process.communicate()

    assert orjson.loads(printed) == {
        "streamed": ["Hello", "completed"],
        "followUp": ["Hello Again"],
        "states": ["input-required", "canceled"],
        "missing": True,
    }


async def test_both_versions_read_the_cards_security():
    issuer = {"issuer": "https://id.example", "audience": "refunds"}
    trust = {"hub": "https://hub.example", "issuer": issuer, "shared_secret": "a-long-shared-secret"}
    app = refunds()[0].app(url="https://refunds.example", trust=trust, database="sqlite://")
    async with serve_asgi(app) as url, httpx.AsyncClient(verify=False) as http:
        card = await A2ACardResolver(http, url).get_agent_card()
        older = OlderCard.model_validate((await http.get(f"{url}/.well-known/agent-card.json")).json())

    validate_proto_required_fields(card)
    assert card.security_schemes["hub"].api_key_security_scheme.name == IDENTITY_HEADER
    assert (older.security_schemes["user"].root.scheme, len(older.security)) == ("bearer", 3)


@asynccontextmanager
async def behind_a_hub(specialist, version="1.0", binding="JSONRPC"):
    """The specialist as a hub sees it, with signed identities."""
    keyring, port = Keyring("a", "b", "c"), free_port()
    url = f"http://127.0.0.1:{port}"

    async def keys(_):
        return web.json_response(keyring.jwks())

    def vouch(request):
        by = request.decision and request.decision.by
        token = keyring.sign(request.asker, issuer=hub, audience=url, approver=by, by_operator=True)
        return {IDENTITY_HEADER: token}

    async with (
        serve_routes(web.get(JWKS_PATH, keys)) as hub,
        serve_asgi(specialist.app(url=url, hub=hub, database="sqlite://"), port),
        Http() as http,
    ):
        access = Access(origin_of(url), trusted=True)
        fetched = await fetch_card(http, url, access)
        report = read_card(fetched.raw, fetched.url)
        assert (report.problems, report.warnings) == ([], [])
        yield RemoteAgent(
            replace(report, dialect=replace(report.dialect, version=version, binding=binding)),
            http,
            access,
            identify=vouch,
            pinned=True,
        )


@every_dialect
async def test_approvals_cross_the_hop(version, binding):
    def deciding(held, by):
        [approval] = held.approvals
        return Request(
            "", ANN, held.context_id, held.task_id, decision=Decision(approval.id, approval.digest, True, by)
        )

    specialist, paid = refunds()
    async with behind_a_hub(specialist, version, binding) as agent:
        held = await agent.answer(Request("Refund 500", ANN))
        words = await agent.answer(Request("Yes, 500", ANN, held.context_id, held.task_id))
        second = await agent.answer(deciding(held, ANN))
        refused = await agent.answer(deciding(second, ANN))
        assert (words.approvals, refused.approvals, paid) == (held.approvals, second.approvals, [])
        done = await agent.answer(deciding(second, MIA))
        again = await agent.answer(deciding(second, MIA))

    assert (held.approvals[0].arguments, second.approvals[0].role) == ({"amount": 500}, "manager")
    assert (done.text, done.tools, again.outcome, len(paid)) == ("Paid 500.", ["refund"], "failed", 1)


@every_dialect
async def test_identity_history_files_progress_and_sources_cross_the_hop(version, binding):
    def reverse(context: Context) -> str:
        """Reverse the attached file."""
        context.progress("Reversing")
        context.attach("out.bin", context.request.files[0].content[::-1])
        for n in (1, 2):
            context.emit(Source("urn:x", {"n": n}))
        return f"{context.asker.role} said {context.request.history[0].text}"

    model = ScriptedModel(lambda r: r.tool_results[0].text if r.tool_results else call("reverse"))
    request = Request(
        "Go",
        ANN,
        history=[HistoryMessage("user", "hi")],
        files=[File("in", content=b"\xff\0a")],
        extensions=["urn:x"],
    )
    async with behind_a_hub(
        Specialist("R", "Reverses.", tools=[reverse], model=model), version, binding
    ) as agent:
        events = [event async for event in agent.ask(request)]

    by_type = {kind: [e for e in events if e.type == kind] for kind in ("text", "progress", "file", "source")}
    assert "".join(event.delta for event in by_type["text"]) == "customer said hi"
    assert [event.text for event in by_type["progress"]] == ["Reversing"]
    assert [(file.name, file.content) for file in by_type["file"]] == [("out.bin", b"a\0\xff")]
    assert [source.payload for source in by_type["source"]] == [{"n": 1}, {"n": 2}]


@every_dialect
async def test_a_tools_data_crosses_the_hop_as_a_data_part(version, binding):
    def count(context: Context) -> str:
        """Count the coats."""
        context.emit(Data({"coats": 7}))
        return "Counted."

    model = ScriptedModel([call("count"), "That is all."])
    async with behind_a_hub(
        Specialist("C", "Counts.", tools=[count], model=model), version, binding
    ) as agent:
        answer = await agent.answer(Request("Go", ANN))

    assert [line for line in answer.text.splitlines() if line] == ["- coats: 7", "That is all."]


async def test_signals_cross_the_hop():
    busy, full = Failure("busy", "the model is busy", retry_after=7), Failure("context_full", "too long")
    specialist = Specialist("A", "An agent.", model=ScriptedModel([Failed(busy), Failed(full), "ok"]))
    async with behind_a_hub(specialist) as agent:
        request = Request("hi", ANN)
        first, second, third = [await agent.answer(request) for _ in range(3)]

    assert (first.failure.kind, first.failure.resendable, first.failure.retry_after) == ("busy", True, 7)
    assert (second.failure.kind, third.text) == ("context_full", "ok")
