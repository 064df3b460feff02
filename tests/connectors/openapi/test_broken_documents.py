"""Whatever a document holds, it is either refused with a cause or gives tools that work."""

import random
from contextlib import suppress

import orjson

from tests.connectors.openapi.apis import crm_app
from trunkline.connectors.openapi.connector import OpenApiConnector
from trunkline.connectors.openapi.description import describe
from trunkline.connectors.openapi.references import References
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.errors import Failed, ToolError
from trunkline.tools.openapi.arguments import checked_arguments
from trunkline.tools.openapi.requests import build_request, check_route

URL = "http://127.0.0.1:1/openapi.json"
ODD = [None, True, -1.5, "", "{", "http://[", "/{a}{b}?{c}", [], [[]], [{}], {}, {"a": []}, {"$ref": "#"}]
ODD += [{"$ref": "#/paths"}, {"$ref": "#/servers/9"}, {"$ref": "#/info/title/x"}, {"$ref": "//["}]
FLOWS = {"clientCredentials": {"tokenUrl": "token", "scopes": {"a": ""}}}
MORE = {"servers": [{"url": "/{v}", "variables": {"v": {"default": "1"}}}], "security": [{"s": ["a"]}]}


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_no_change_to_a_document_raises_anything_but_a_refusal():
    sound = crm_app([]).openapi() | MORE
    sound["components"]["securitySchemes"] = {"s": {"type": "oauth2", "flows": FLOWS}}
    chance = random.Random(1)
    built = 0
    for _ in range(150):
        document = orjson.loads(orjson.dumps(sound))
        for holder, key in chance.sample(list(places(document)), 8):
            holder[key] = orjson.loads(orjson.dumps(chance.choice(ODD)))
        with suppress(Failed):
            description = describe(URL, References({URL: document}))
            settings = ConnectorSettings(url=URL, tools=[each.name for each in description.operations])
            operations, routes = OpenApiConnector().read(orjson.dumps(description), URL, settings).parsed
            for operation in operations.values():
                given = {name: chance.choice([*ODD, *"1" * 20]) for name in operation.parameters}
                with suppress(ToolError):
                    arguments = checked_arguments(operation, given)
                    check_route(operation, arguments, routes[operation.method])
                    built += bool(str(build_request(operation, arguments)))
    assert built > 100
