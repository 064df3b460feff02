import json
import sqlite3
import subprocess
import sys
from contextlib import asynccontextmanager, closing

import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from tests.production.stage import NO_MODEL, Process, hub, scrape
from tests.support.accounts import served
from tests.support.hubs import NO_ACCOUNTS, FakeAgent, http_client, served_hub
from tests.support.model_server import model_server
from tests.support.servers import free_port, serve_routes, until
from trunkline import ConfigError, Failure, ScriptedModel, Source
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.net.telemetry import CONTENT_VARIABLE, start_tracing

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
LAYER = "{name: figures, tables: {loans: {key: id}}, metrics: {loans: {table: loans}}}"
SPECIALISTS = '''
from trunkline import ScriptedModel, Specialist, semantic_layer
from trunkline.models.scripted import call

def calling(tool, **arguments):
    return ScriptedModel(lambda it: it.messages[-1].text if it.tool_results else call(tool, **arguments))

def forecast(town: str) -> str:
    """Tomorrow's weather."""
    return f"Sunny in {town}."

weather = Specialist("weather", "Forecasts.", tools=[forecast], model=calling("forecast", town="Planted"))
figures = semantic_layer("layer.yaml", "sqlite:///figures.db", model=calling("query", metrics=["loans"]))
'''


@asynccontextmanager
async def otlp_receiver():
    """The variables that lead to it, and the spans that it got."""
    spans = []

    async def receive(request):
        for resource in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            [service] = [
                it.value.string_value for it in resource.resource.attributes if it.key == "service.name"
            ]
            spans.extend((service, span) for scope in resource.scope_spans for span in scope.spans)
        return web.Response()

    async with serve_routes(web.post("/v1/traces", receive)) as url:
        yield {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "50"}, spans


def attributes(span):
    return {it.key: it.value.string_value or it.value.int_value for it in span.attributes}


async def test_a_turn_across_two_specialist_processes_is_one_trace_with_no_content(tmp_path):
    with closing(sqlite3.connect(tmp_path / "figures.db")) as warehouse:
        warehouse.execute("CREATE TABLE loans (id INTEGER PRIMARY KEY)")
    (tmp_path / "layer.yaml").write_text(LAYER)
    (tmp_path / "agents.py").write_text(SPECIALISTS)
    port = free_port()
    asks = [(f"ask_{name}", {"request": "Planted question"}) for name in ("weather", "figures")]

    def specialist(name):
        return Process(tmp_path, "host", f"agents.py:{name}", "--hub", f"http://127.0.0.1:{port}", env=env)

    async with otlp_receiver() as (env, spans), specialist("weather") as one, specialist("figures") as two:
        agents = [
            {"name": "weather", "url": one.url},
            {"name": "figures", "url": two.url, "share": ["identity"]},
        ]
        with model_server([asks, "Planted reply"]) as model:
            config = NO_ACCOUNTS | {"model": model.settings, "agents": agents}
            async with hub(tmp_path, config, env=env, port=port) as it, http_client(it.url) as client:
                headers = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
                turn = (await client.post("/api/chat", json={"message": "Planted"}, headers=headers)).json()
                assert [call["outcome"] for call in turn["calls"]] == ["completed"] * 2, turn
                await until(lambda: sum(span.name.startswith("invoke_agent") for _, span in spans) == 5)

    ours = {span.span_id.hex(): (service, span) for service, span in spans if span.trace_id.hex() == TRACE}

    def path(span_id):
        service, span = ours[span_id]
        parent = span.parent_span_id.hex()
        return [*([] if parent == CALLER else path(parent)), (service == "trunkline", span.name.split()[0])]

    paths = list(map(path, ours))
    to_agent = [(True, "invoke_agent"), (True, "invoke_agent"), (False, "invoke_agent")]
    assert paths.count([(True, "invoke_agent"), (True, "chat")]) == 2
    assert paths.count([*to_agent, (False, "execute_tool")]) == 2
    assert [*to_agent, (False, "execute_tool"), (False, "query")] in paths
    assert len({service for service, _ in ours.values()}) == 3
    assert {span.name for _, span in spans if span.trace_id.hex() != TRACE} <= {"query"}, "checks at start-up"

    standard = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}
    assert {key for _, span in spans for key in attributes(span) if key.startswith("gen_ai")} <= standard
    assert not any(b"Planted" in span.SerializeToString() for _, span in spans)


async def test_content_is_recorded_on_request_and_the_log_names_the_turn_and_its_trace(tmp_path):
    async with otlp_receiver() as (env, spans):
        env |= {CONTENT_VARIABLE: "true", "OTEL_SERVICE_NAME": "front"}
        config = NO_ACCOUNTS | {"model": NO_MODEL}
        async with hub(tmp_path, config, env=env) as it, http_client(it.url) as client:
            turn = (await client.post("/api/chat", json={"message": "Planted"})).json()
            [(service, span)] = await until(lambda: [it for it in spans if not it[1].parent_span_id])

    [asked] = json.loads(attributes(span)["gen_ai.input.messages"])
    assert (service, asked["parts"][0]["content"]) == ("front", "Planted")
    records = [json.loads(line) for line in it.log.read_text().splitlines() if line.startswith("{")]
    [failed] = [record for record in records if record["message"].startswith("The turn failed")]
    assert (failed["turn_id"], failed["trace_id"]) == (turn["turn_id"], span.trace_id.hex())


def test_tracing_is_not_loaded_while_unused():
    program = """
import asyncio, sys
from trunkline import Hub, ScriptedModel, create_app
from trunkline.net.telemetry import start_tracing

async def main():
    async with Hub(model=ScriptedModel(["Hello."])) as hub:
        create_app(hub)
        await hub.ask("Hello?")

assert not start_tracing("trunkline")
asyncio.run(main())
print(*[name for name in sys.modules if name.startswith("opentelemetry.sdk")], end="")
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b""


def test_an_exporter_that_is_not_installed_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "otlp")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    with pytest.raises(ConfigError, match="Use http/protobuf"):
        start_tracing("trunkline")


async def test_metrics_count_turns_calls_breakers_tokens_and_dropped_envelopes():
    agents = [FakeAgent("orders", ["Shipped.", Source(DATA_CONTEXT, {"query": 7})])]
    agents += [FakeAgent("down", Failure("gateway", "it is down"))]
    with model_server(["Hello."]) as model:
        async with served_hub(NO_ACCOUNTS | {"model": model.settings}, agents=agents) as client:
            for message in ["Hello?", "@orders where?", *["@down anyone?"] * 5]:
                await client.post("/api/chat", json={"message": message})
            found = await scrape(client)

    def value(name, **labels):
        return found[f"trunkline_{name}", tuple(labels.items())]

    assert (value("turns_total", outcome="completed"), value("turns_total", outcome="failed")) == (2, 5)
    assert value("agent_calls_total", agent="orders", outcome="completed") == 1
    assert (value("breakers_open", agent="down"), value("breakers_open", agent="orders")) == (1, 0)
    assert (value("tokens_total", type="input"), value("tokens_total", type="output")) == (1100, 7)
    assert value("dropped_envelopes_total", agent="orders") == 1
    assert value("turn_seconds_count") == value("turn_seconds_bucket", le="+Inf") == 7
    assert value("first_text_seconds_count") >= 2
    assert not [name for name, _ in found if name.endswith("_created")]


async def test_metrics_are_the_operators_and_name_no_tenants_agent(monkeypatch, worker):
    config = {"network": {"allow": [worker.url.removeprefix("http://")]}}
    async with served(config, model=ScriptedModel([])) as site:
        admin = await site.user("admin@example.com", role="admin")
        (await admin.post("/api/agents", json={"url": worker.url})).raise_for_status()
        await admin.post("/api/chat", json={"message": "@worker hello"})
        outsiders = admin, site.client(), site.client(Authorization="Bearer"), site.client("another")
        for token in ("", "a sample token"):
            monkeypatch.setenv("TRUNKLINE_METRICS_TOKEN", token)
            assert [(await it.get("/metrics")).status_code for it in outsiders] == [401] * 4
        found = await scrape(site.client("a sample token"))

    assert found["trunkline_agent_calls_total", (("agent", "(added)"), ("outcome", "completed"))] == 1
    assert "worker" not in repr(found)
