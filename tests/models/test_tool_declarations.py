"""Whatever tools there are, a request is accepted, and each tool can be called."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.models.asking import answered, ask, asking, calls_of, foreign, stock, taking
from tests.support.strict_models import (
    functions,
    gemini_tools,
    llamacpp_tools,
    openai_messages,
    openai_tools,
    strict_server,
)
from trunkline import Hub, tool
from trunkline.core.askers import Asker
from trunkline.models.base import Message
from trunkline.models.schemas import repaired, simplified

TEXT = {"type": "string"}
TREE = {
    "type": "object",
    "properties": {"name": TEXT, "children": {"type": "array", "items": {"$ref": "#/$defs/T"}}},
}
BY_ID = {"properties": {"id": {"type": "integer"}, "kind": {"const": "id"}}, "required": ["id", "kind"]}
BY_NAME = {"properties": {"name": TEXT, "kind": {"const": "name"}}, "required": ["name", "kind"]}
ODD_VALUES = [
    {"type": "array"},
    {"type": ["array", "null"]},
    {"anyOf": [{"type": "array", "items": {"type": "array"}}, {"type": "null"}]},
    {"type": "array", "items": [TEXT, {"type": "number"}]},
    {"type": "array", "prefixItems": [TEXT], "items": False},
    {"type": "int", "required": True, "minimum": "1", "exclusiveMinimum": True},
    {"type": "string", "pattern": r"^\p{L}+$", "description": None},
    {"type": "string", "pattern": r"\S", "maxLength": 65536, "format": "uri"},
    {"type": "integer", "enum": [1, 2], "maximum": 2**64, "default": 2**70},
    {"enum": ["", "a", None]},
    {"enum": [f"v{number}" for number in range(2000)]},
    {"type": "object", "additionalProperties": {"type": "array"}, "description": "\ud83d"},
    {"$ref": "#/$defs/Missing"},
    {"$ref": "https://schemas.example/a.json"},
    {"$ref": "#"},
    {},
    True,
    "string",
]
ODD_SCHEMAS = [
    *({"type": "object", "properties": {"it": value}} for value in ODD_VALUES),
    {},
    {"type": "object", "properties": None, "required": ["ghost"]},
    {"oneOf": [BY_ID, BY_NAME]},
    {"allOf": [BY_ID, BY_NAME], "not": {"required": ["x"]}},
    {"$ref": "#/$defs/T", "$defs": {"T": TREE}, "$schema": "http://json-schema.org/draft-07/schema#"},
]
ODD_TOOLS = [foreign(schema, name=f"odd{at}") for at, schema in enumerate(ODD_SCHEMAS)]


def many(count, **options):
    schema = {"type": "object", "properties": {"code": TEXT}, "required": ["code"]}
    return [foreign(schema, name=f"tool_{number}", **options) for number in range(count)]


def dispatched(name, arguments):
    return [("call_other_tool", {"name": name, "arguments_json": json.dumps(arguments)})]


@pytest.mark.parametrize(
    ("rule", "more", "refusals"),
    [
        (openai_tools, {}, 0),
        (gemini_tools, {"provider": "gemini"}, 0),
        (llamacpp_tools, {"provider": "llamacpp"}, 0),
        (gemini_tools, {}, 1),
        (llamacpp_tools, {}, 1),
    ],
)
async def test_odd_schemas_cost_at_most_one_refusal(rule, more, refusals):
    with strict_server([rule]) as server:
        async with asking(server.settings | more) as ask_model:
            await ask_model(tools=ODD_TOOLS)
            await ask_model(tools=ODD_TOOLS)

    assert len(server.refusals) == refusals
    assert len(server.requests[-1]["tools"]) == len(ODD_TOOLS)


KEYWORDS = st.sampled_from(
    [
        *(
            "type",
            "properties",
            "items",
            "prefixItems",
            "required",
            "enum",
            "const",
            "anyOf",
            "oneOf",
            "allOf",
        ),
        *(
            "$ref",
            "$defs",
            "pattern",
            "minimum",
            "maxLength",
            "additionalProperties",
            "nullable",
            "default",
            "a",
        ),
    ]
)
LEAVES = st.sampled_from(
    [None, True, -1, 0.5, 2**70, "", "(", "a", "#", "#/$defs/a", "array", "object", "null"]
)
ANYTHING = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYWORDS, inner))


@given(st.dictionaries(KEYWORDS, ANYTHING))
def test_any_json_becomes_a_schema_that_the_providers_accept(schema):
    for root in (schema, {"properties": {"a": schema}}):
        assert not openai_tools({"tools": [{"name": "a", "parameters": repaired(root)}]})
        assert not gemini_tools({"tools": [{"name": "a", "parameters": simplified(repaired(root))}]})


def test_a_repair_keeps_what_the_schema_meant():
    sound = {"type": "object", "properties": {"pattern": TEXT | {"pattern": "^a$"}}, "required": ["pattern"]}
    either = repaired({"oneOf": [BY_ID, BY_NAME]})
    tree = repaired({"$ref": "#/$defs/T", "$defs": {"T": TREE}})

    assert repaired(sound) == sound
    assert (list(either["properties"]), either["required"]) == (["id", "kind", "name"], ["kind"])
    assert tree["properties"]["children"]["items"]["properties"]["name"] == TEXT
    assert simplified({"type": "integer", "enum": [1, 2]}) == {
        "type": "integer",
        "description": '{"enum":[1,2]}',
    }


def test_an_object_with_any_keys_is_not_closed_by_a_repair():
    schema = repaired({"properties": {"labels": {"type": "object"}}})

    assert schema["properties"]["labels"]["additionalProperties"] is True
    assert simplified(schema)["properties"]["labels"] == {"type": "object"}


def test_references_that_multiply_stay_small():
    levels = {
        f"d{n}": {"properties": {name: {"$ref": f"#/$defs/d{n + 1}"} for name in "abcdefgh"}}
        for n in range(30)
    }

    assert len(json.dumps(repaired({"$ref": "#/$defs/d0", "$defs": levels}))) < 100_000


async def test_a_tool_whose_schema_no_rewrite_saves_takes_json_text():
    def no_nesting(body):
        nested = "it" in functions(body)[1]["parameters"]["properties"]
        return nested and "Invalid schema for function 'odd': nested objects are not allowed."

    tools = [stock, taking({"type": "object", "properties": {"a": TEXT}})]
    script = [[("odd", {"arguments_json": '{"it": {"a": "b"}}'})], "Done."]
    with strict_server([no_nesting], script) as server:
        async with asking(server.settings) as ask_model:
            reply = await ask_model(tools=tools)
            await ask_model(answered(reply), tools=tools)

    assert calls_of(reply) == [("odd", {"it": {"a": "b"}})]
    assert "product" in functions(server.requests[-1])[0]["parameters"]["properties"]
    assert "arguments_json" in str(server.requests[-1]["messages"])


@pytest.mark.parametrize("name", ["查询库存", "stock.count", "x" * 80])
async def test_a_tool_with_a_name_that_servers_refuse_is_called_by_its_own(name):
    def script(body):
        return [(functions(body)[0]["name"], {})]

    with strict_server([openai_tools, openai_messages], script) as server:
        reply = await ask(server.settings, tools=[foreign({}, name=name)])
        await ask(server.settings, answered(reply), tools=[stock])

    assert (calls_of(reply), server.refusals) == ([(name, {})], [])


@pytest.mark.parametrize("count", [129, 1000])
async def test_a_tool_past_the_limit_is_listed_and_can_be_called(count):
    last = f"tool_{count - 1}"
    with strict_server([openai_tools], [dispatched(last, {"code": "a"}), "Done."]) as server:
        reply = await ask(server.settings, tools=many(count))
        await ask(server.settings, answered(reply), tools=many(count))

    before, after = map(functions, server.requests)
    assert (calls_of(reply), server.refusals) == ([(last, {"code": "a"})], [])
    assert last in str(before[-1]) and last in [each["name"] for each in after]


async def test_arguments_that_had_to_be_guessed_run_only_if_they_fit():
    with strict_server([], [dispatched("tool_999", {})]) as server:
        [call] = (await ask(server.settings, tools=many(1000))).message.calls

    assert call.name == "tool_999" and call.problem


@pytest.mark.parametrize(
    ("description", "question"), [("Rents a kayak.", "Any kayaks?"), ("查询库存。", "还有库存吗")]
)
async def test_the_tool_that_a_message_is_about_is_offered_directly(description, question):
    tools = [*many(200), foreign({}, description=description)]
    with strict_server([openai_tools]) as server:
        await ask(server.settings, [Message("user", question)], tools=tools)

    assert "odd" in [each["name"] for each in functions(server.requests[0])]


@pytest.mark.parametrize(
    "said",
    [
        "Invalid 'tools': array too long. Expected an array with maximum length 20, but got length 30.",
        "'tools' : maximum number of items is 20",
        "Maximum tools limit reached. 30 tools have been provided but the maximum is 20.",
        "At most 20 function declarations can be specified.",
    ],
)
async def test_a_lower_limit_is_learned_from_one_refusal(said):
    with strict_server([lambda body: len(body["tools"]) > 20 and said]) as server:
        async with asking(server.settings) as ask_model:
            await ask_model(tools=many(30))
            await ask_model(tools=many(40))

    assert [len(request["tools"]) for request in server.requests] == [30, 20, 20]


async def test_a_limit_on_descriptions_is_learned_from_one_refusal():
    said = "'tools[0].function.description': string too long. Expected a string with maximum length 1024."
    with strict_server([lambda body: len(functions(body)[0]["description"]) > 1024 and said]) as server:
        await ask(server.settings, tools=many(2, description="word " * 400))

    assert len(server.refusals) == 1


async def test_tools_that_would_fill_the_window_are_reached_by_name():
    with strict_server([], [dispatched("tool_59", {"code": "a"})]) as server:
        reply = await ask(server.settings | {"window": 4096}, tools=many(60, description="word " * 100))

    assert len(json.dumps(server.requests[0])) < 3 * 4096
    assert calls_of(reply) == [("tool_59", {"code": "a"})]


async def test_even_the_list_of_names_fits_the_window():
    with strict_server([]) as server:
        await ask(server.settings | {"window": 2048}, [Message("user", "Use tool_987")], tools=many(1000))

    assert len(json.dumps(server.requests[0])) < 3 * 2048 and "tool_987" in str(server.requests[0]["tools"])


async def test_approvals_and_roles_hold_for_tools_past_the_limit(tmp_path):
    ran = []
    ann = Asker("ann", "default")

    @tool(approval=True)
    def wipe() -> str:
        """Zzz."""
        ran.append("wipe")
        return "Wiped."

    @tool(roles=["auditor"])
    def peek() -> str:
        """Zzz."""
        ran.append("peek")
        return "Secret."

    script = [dispatched("peek", {}), dispatched("wipe", {}), "Done."]
    with strict_server([openai_tools, openai_messages], script) as server:
        config = {"model": server.settings, "database": f"sqlite:///{tmp_path}/hub.db"}
        async with Hub(config, tools=[*many(140), wipe, peek]) as hub:
            [approval] = (await (await hub.submit("Go", user=ann)).result()).pending
            assert (approval.tool, ran) == ("wipe", [])
            await (await hub.decisions.decide(ann, approval.id, True)).result()

    assert (ran, server.refusals) == (["wipe"], [])
    assert "peek" not in str(server.requests[0])


async def test_a_tool_that_is_listed_without_its_parameters_still_says_what_it_does():
    large = {"type": "string", "description": "word " * 400}
    tools = [taking(large, name=f"op_{at}", description=f"Does job {at}. More.") for at in range(200)]
    with strict_server([]) as server:
        await ask(server.settings, tools=tools)

    assert "op_199: Does job 199." in str(functions(server.requests[0])[-1])
