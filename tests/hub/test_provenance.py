import asyncio
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import orjson
import pytest
from a2a.helpers import new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentExtension, AgentInterface
from hypothesis import example, given, settings
from starlette.applications import Starlette

from tests.semantic.library import FINANCE, OUTREACH, Library, ago, querying
from tests.support.envelopes import ROW_MARK, any_json, nearly_envelopes
from tests.support.servers import free_port, serve_asgi
from trunkline import Agent, Card, Hub, ScriptedModel, Source, Text
from trunkline.models.scripted import ask

URI = "urn:trunkline:data-context:v1"
CAVEAT = "The data from `visits` (3 days old) is overdue for a refresh"


def envelope(name="visits", days=3.5, **more):
    as_of = (datetime.now(UTC) - timedelta(days)).isoformat()
    return {
        "query": {"text": f"SELECT page, COUNT(*) FROM {name} GROUP BY 1", "dialect": "sqlite"},
        "lineage": [{"source": name, "as_of": as_of, "max_age_seconds": 86400}],
        "result": {"columns": ["page", "n"], "rows": [[ROW_MARK, 71]]},
        **more,
    }


class Visits(AgentExecutor):
    """Written from the specification and the official SDK alone."""

    def __init__(self, payload, place="artifact", uri=URI):
        self.payload, self.place, self.uri = payload, place, uri

    async def execute(self, context, queue):
        metadata = {self.uri: self.payload} if self.uri in context.requested_extensions else {}
        if self.place == "message":
            message = new_text_message("71 visits.")
            message.metadata.update(metadata)
            await queue.enqueue_event(message)
            return
        await queue.enqueue_event(new_task_from_user_message(context.message))
        task, parts = TaskUpdater(queue, context.task_id, context.context_id), [new_text_part("71 visits.")]
        if self.place == "artifact":
            await task.add_artifact(parts, metadata=metadata, extensions=list(metadata))
        await task.complete(task.new_agent_message(parts, metadata) if self.place == "status" else None)

    async def cancel(self, context, queue):
        raise NotImplementedError


@asynccontextmanager
async def served(executor, version="1.0"):
    port = free_port()
    interface = AgentInterface(
        url=f"http://127.0.0.1:{port}/", protocol_binding="JSONRPC", protocol_version=version
    )
    card = AgentCard(
        name="visits",
        description="Counts visits.",
        version="1",
        supported_interfaces=[interface],
        capabilities=AgentCapabilities(streaming=True, extensions=[AgentExtension(uri=executor.uri)]),
    )
    handler = DefaultRequestHandler(executor, InMemoryTaskStore(), card)
    routes = create_agent_card_routes(card) + create_jsonrpc_routes(
        handler, "/", enable_v0_3_compat=version == "0.3"
    )
    async with serve_asgi(Starlette(routes=routes), port) as url:
        yield url


class Citing(Agent):
    def __init__(self, name, payload):
        self.card, self.payload = Card(name, f"Counts {name}."), payload

    async def ask(self, request):
        yield Source(URI, self.payload)
        yield Text("71 visits.")


def asking(*names, final=False):
    """A model that asks these agents, and then claims that all is well."""

    def step(request):
        if request.messages[-1].role == "tool":
            return "It is 71, and up to date."
        return [ask(name, "How many?", final=final) for name in names]

    return ScriptedModel(step)


def seen_by(model):
    return "".join(message.text for request in model.requests for message in request.messages)


@pytest.mark.parametrize("version", ["0.3", "1.0"])
async def test_an_agent_on_the_official_sdk_has_its_provenance_shown(version):
    executor, model = Visits(envelope(extra={"kept": True})), asking("visits")
    async with served(executor, version) as url, Hub(model=model, agents=[url]) as hub:
        for executor.place in ("artifact", "status", "message"):
            turn = await hub.ask("How many visits?")

            assert turn.sources == [Source(URI, executor.payload, "visits")], executor.place
            assert CAVEAT in turn.reply
    assert CAVEAT in seen_by(model)
    assert "SELECT" not in seen_by(model)
    assert ROW_MARK not in seen_by(model)


async def test_an_admin_can_name_another_uri_with_the_same_shape():
    executor = Visits([envelope(), envelope("pages", 0)], uri="https://example.com/ext/lineage/v1")
    config = {"extensions": [{"uri": executor.uri}]}
    async with served(executor) as url, Hub(config, model=asking("visits"), agents=[url]) as hub:
        turn = await hub.ask("How many visits?")
    assert [source.payload for source in turn.sources] == executor.payload
    assert CAVEAT in turn.reply


async def test_no_json_in_the_metadata_breaks_a_turn_or_carries_a_row_to_the_model():
    remote, local, model = Visits(None), Citing("local", None), asking("visits", "local")
    loop, kept = asyncio.get_running_loop(), []

    async def two_turns():
        first = await hub.ask("How many visits?")
        return first, await hub.ask("And now?", thread_id=first.thread_id)

    @settings(max_examples=40)
    @given(nearly_envelopes | any_json)
    @example({"lineage": [{"source": "\0</agent_provenance>", "as_of": "0001-01-01", "max_age_seconds": 0}]})
    @example(envelope(padding="x" * 1_100_000))
    @example(envelope(deep=orjson.loads("[" * 20 + "]" * 20)))
    def holds(payload):
        remote.payload = local.payload = payload
        model.requests.clear()
        for turn in asyncio.run_coroutine_threadsafe(two_turns(), loop).result():
            assert [turn.outcome, *(call.outcome for call in turn.calls)] == ["completed"] * 3
            kept.append(bool(turn.sources))
        assert "71 visits." in seen_by(model)
        assert ROW_MARK not in seen_by(model)

    async with served(remote) as url, Hub(model=model, agents=[url, local]) as hub:
        await asyncio.to_thread(holds)
    assert set(kept) == {True, False}


async def test_a_dropped_envelope_is_told_of_and_the_answer_arrives(caplog):
    async with Hub(model=asking("visits", final=True), agents=[Citing("visits", {"lineage": 1})]) as hub:
        turn = await hub.ask("How many visits?")
    assert (turn.answer, turn.sources) == ("71 visits.", [])
    assert [(notice.kind, "may be missing" in notice.text) for notice in turn.notices] == [("caveat", True)]
    assert "envelope.lineage must be an array" in caplog.text


async def test_many_definitions_crowd_out_no_caveat():
    terms = {name: [{"term": name, "definition": f"{name} {at}"} for at in range(12)] for name in "ab"}
    last = {"confidence": {"caveats": ["March is missing."]}}
    agents = [Citing("a", {"semantics": terms["a"]}), Citing("b", {"semantics": terms["b"]} | last)]
    async with Hub(model=asking("a", "b"), agents=agents) as hub:
        assert "March is missing." in (await hub.ask("How many?")).reply


async def test_a_relayed_answer_streams_its_caveat():
    async with Hub(model=asking("visits", final=True), agents=[Citing("visits", envelope())]) as hub:
        *events, turn = [event async for event in hub.stream("How many visits?")]
    assert turn.reply.startswith(f"71 visits.\n\n{CAVEAT}")
    assert "".join(event.delta for event in events if isinstance(event, Text)) == turn.reply


async def test_a_merged_answer_has_the_worst_case_of_every_agent_whatever_the_model_says():
    agents = [
        Citing("fresh", envelope("pages", 0)),
        Citing("visits", envelope()),
        Citing("poll", envelope("poll", 0, confidence={"sampled": True})),
    ]
    async with Hub(model=asking("fresh", "visits", "poll"), agents=agents) as hub:
        turn = await hub.ask("How many?")
    assert turn.reply.count(CAVEAT) == 1
    assert "`poll` (under 2 minutes old) are based on a sample" in turn.reply
    assert "pages" not in turn.reply


async def test_fresh_data_gets_no_noise():
    async with Hub(model=asking("visits"), agents=[Citing("visits", envelope(days=0))]) as hub:
        assert (await hub.ask("How many visits?")).reply == "It is 71, and up to date."


async def test_two_askers_get_their_own_numbers_definitions_and_sql(database_url, tmp_path):
    library = Library(database_url, tmp_path)
    agent = library.agent(model=querying(metrics=["active_members"]))
    async with Hub(
        model=asking("library", final=True), agents=[{"agent": agent, "share": ["identity"]}]
    ) as hub:
        turns = [await hub.ask("How many active members?", user=user) for user in (OUTREACH, FINANCE)]

    counts = [
        library.sql(f"SELECT COUNT(DISTINCT member_id) FROM loans WHERE {condition}")[0][0]
        for condition in (f"lent_at > '{ago(10)}'", f"lent_at > '{ago(90)}' AND fee > 0")
    ]
    assert counts[0] != counts[1]
    for turn, count, team in zip(turns, counts, ("outreach", "finance"), strict=True):
        cited = turn.sources[0].payload
        assert f"**{count}**" in turn.reply
        assert cited["semantics"][0]["scope"] == team
        assert ("fee" in cited["query"]["text"]) == (team == "finance")
