"""An OpenAI-compatible bot on loopback."""

from contextlib import contextmanager

from tests.fleet.desks import ok
from tests.support.model_server import model_server


def listing(*names):
    return {"object": "list", "data": [{"id": name, "object": "model", "owned_by": "me"} for name in names]}


@contextmanager
def bot(script=lambda body: f"Reply {len(body['messages'])}.", models=("support",), **options):
    with model_server(script, **options) as server:
        if models:
            server.pages["/v1/models"] = listing(*models)
        yield server


async def add(client, url, **entry):
    return await client.post("/api/agents", json={"url": url, **entry})


async def say(client, message, after=None, **fields):
    thread = {"thread_id": after["thread_id"]} if after else {}
    return ok(await client.post("/api/chat", json={"message": message, **thread, **fields}))
