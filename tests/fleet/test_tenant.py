import pytest

from tests.fleet.desks import ON_LOOPBACK, add, ask, audited, ok, refusal
from tests.support.accounts import served
from trunkline import ScriptedModel
from trunkline.core.extensions import DATA_CONTEXT, IDENTITY

COST = "urn:sample:cost:v1"
SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"amount": {"type": "number", "minimum": 0}},
    "properties": {
        "euros": {"$ref": "#/$defs/amount"},
        "pattern": {"type": "string"},
        "lines": {"uniqueItems": True},
    },
    "required": ["euros"],
}


def register(client, schema, uri=COST):
    return client.patch("/api/tenant", json={"extensions": [{"uri": uri, "schema": schema}]})


async def sources(client, desk, payload):
    desk.metadata = {COST: payload}
    turn = await ask(client)
    assert turn["reply"].startswith("It is on its way.")
    return [(source["uri"], source["payload"]) for source in turn["sources"]]


@pytest.fixture
async def costed(ann, desk):
    desk.card["capabilities"] = {"extensions": [{"uri": COST, "required": True}]}
    assert "not known here" in (await add(ann, desk))["warnings"][0]
    return desk


async def test_a_tenants_instructions_reach_only_its_own_turns():
    model = ScriptedModel(lambda _: "Hello.")
    async with served(ON_LOOPBACK, model=model) as site:
        ann, eve = (
            await site.user("ann@a.example", "a", "admin"),
            await site.user("e@b.example", "b", "admin"),
        )
        ok(await ann.patch("/api/tenant", json={"instructions": "Answer in Welsh."}))
        settings = ok(await ann.patch("/api/tenant", json={"inspect_content": True}))
        assert settings == {
            "tenant": "a",
            "instructions": "Answer in Welsh.",
            "extensions": [],
            "inspect_content": True,
        }
        assert ok(await ann.patch("/api/tenant", json=settings)) == settings
        assert [entry["action"] for entry in await audited(ann)] == [
            "tenant.instructions",
            "tenant.inspect_content",
        ]
        assert ok(await eve.get("/api/tenant"))["inspect_content"] is False
        await ask(ann), await ask(eve)
    assert ["Welsh" in request.instructions for request in model.requests] == [True, False]


async def test_a_registered_extension_is_opted_in_to_validated_and_shown(ann, bob, costed):
    assert await sources(bob, costed, {"euros": 3}) == []
    assert COST not in costed.calls[-1].headers.get("A2A-Extensions", "")

    ok(await register(ann, SCHEMA))
    assert ok(await ann.get("/api/agents"))[0]["warnings"] == []
    good = {"euros": 3, "lines": [{"a": 1}, {"a": 2}]}
    assert await sources(bob, costed, good) == [(COST, good)]
    assert COST in costed.calls[-1].headers["A2A-Extensions"]
    for bad in ({"euros": -1}, {}, {"euros": 1, "lines": [{}, {}]}, {"euros": 1, "note": "x" * 40_000}):
        assert await sources(bob, costed, bad) == []


async def test_another_uri_can_carry_the_shape_of_data_context(ann, costed):
    ok(await register(ann, None))
    ((uri, payload),) = await sources(ann, costed, {"query": {"text": "SELECT 1", "dialect": "sqlite"}})
    assert (uri, payload["query"]["text"]) == (DATA_CONTEXT, "SELECT 1")


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"items": {"pattern": "(a+)+$"}}, "pattern can take unlimited time"),
        ({"$ref": "#/const", "const": {"patternProperties": {"a": {}}}}, "patternProperties"),
        ({"$ref": "other.json"}, "within the schema"),
        ({"items": {"$schema": SCHEMA["$schema"]}}, "only be at the top"),
        ({"enum": list(range(2000))}, "1,000 values"),
        ({"description": "x" * 40_000}, "32 kB"),
        ({"type": "text"}, "not a valid JSON Schema"),
        ({"$schema": 7}, "drafts"),
        ({"$schema": ["2020-12"]}, "take text"),
        ({"$id": 7}, "not a valid JSON Schema"),
    ],
)
async def test_a_schema_that_could_stall_or_reach_out_is_refused(ann, schema, cause):
    assert cause in refusal(await register(ann, schema), 400)
    assert ok(await ann.get("/api/tenant"))["extensions"] == []


async def test_the_hubs_own_extensions_cannot_be_redefined(ann):
    assert "Trunkline's own" in refusal(await register(ann, {}, IDENTITY), 400)


async def test_a_schema_whose_references_multiply_costs_only_the_payload(ann, costed, caplog):
    doubling = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": {}}
    schema = {"$schema": SCHEMA["$schema"], "$defs": doubling, "items": {"$ref": "#"}}
    ok(await register(ann, schema | {"properties": {"slow": {"$ref": "#/$defs/d0"}}}))
    assert await sources(ann, costed, [{"slow": 1}]) == []
    assert "too long to check" in caplog.text
