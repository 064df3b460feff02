"""Fills a hub with sample data, and saves its database, its key and what its API answered.

Run it in a checkout of the release whose format is to be kept: python -m tests.store.released.record FOLDER
"""

import asyncio
import json
import sqlite3
import sys
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from aiohttp import web

from tests.fleet.desks import ON_LOOPBACK, Desk, add, ok
from tests.support.accounts import served
from tests.support.hubs import FakeAgent
from tests.support.servers import serve_routes
from trunkline import Accepted, File, Question, ScriptedModel, Specialist, tool
from trunkline.models.scripted import ask, call

DESK_PORT = 18431
"""An agent's URL is stored encrypted, so the tests must serve the agent where it was."""


@asynccontextmanager
async def serving_desk():
    desk = Desk()
    async with serve_routes(web.route("*", "/{path:.*}", desk.handle), port=DESK_PORT) as desk.url:
        yield desk


def hub_parts(paid):
    @tool(approval=True)
    def refund(order: int, reason: str) -> str:
        """Refund an order."""
        paid.append((order, reason))
        return "Refunded."

    def script(request):
        last = request.messages[-1]
        if last.role == "tool":
            return f"Merged: {last.value}"
        if any(offered.name == "refund" for offered in request.tools):
            return call("refund", order=7, reason="Zu klein")
        return ask("bank", last.text)

    bank = FakeAgent("bank", ["Die Überweisung ist da. 😀", File("receipt.bin", content=bytes(range(256)))])
    sizes = FakeAgent("sizes", [Accepted("context", "task"), Question("Which size?")])
    refunds = Specialist("refunds", "Refunds orders.", tools=[refund])
    return {"model": ScriptedModel(script), "agents": [bank, sizes, refunds]}


async def fill(site, desk):
    admin = await site.user("admin@example.com", "shop", "admin")
    await site.browser(admin)
    await add(admin, desk, auth={"type": "bearer", "token": "a sample token for the desk"})
    ok(await admin.put("/api/budget", json={"tokens": 1_000_000}))
    clerk = {"email": "clerk@example.com", "role": "clerk", "attributes": {"region": "east, west"}}
    ok(await admin.post("/api/users", json=clerk))
    note = File("注文.txt", "text/plain", b"17")
    first = await site.hub.ask("Wo ist meine Überweisung?", user=admin.asker, files=[note])
    await site.hub.ask("@sizes a coat", user=admin.asker, thread_id=first.thread_id)
    [decided] = (await site.hub.ask("@refunds the first", user=admin.asker)).pending
    await site.hub.decide(decided.id, True, user=admin.asker)
    await site.hub.ask("@refunds the second", user=admin.asker)
    await site.hub.ask("@parcel-desk where is it?", user=admin.asker)
    return admin


async def record(folder):
    with TemporaryDirectory() as scratch:
        config = ON_LOOPBACK | {"database": f"sqlite:///{scratch}/hub.db"}
        async with serving_desk() as desk, served(config, **hub_parts([])) as site:
            admin = await fill(site, desk)
            paths = ["threads", "approvals", "users", "keys", "budget", "usage", "audit", "inspect/turns"]
            paths += [f"threads/{thread['thread_id']}" for thread in ok(await admin.get("/api/threads"))]
            answers = {path: ok(await admin.get(f"/api/{path}")) for path in paths}
            jwks = ok(await admin.get("/.well-known/jwks.json"))
        with closing(sqlite3.connect(f"{scratch}/hub.db")) as database:
            (folder / "hub.sql").write_text("\n".join(database.iterdump()) + "\n")
        known = {"at": time.time(), "api_key": admin.key, "key_file": Path(scratch, "hub.key").read_text()}
        known |= {"answers": answers, "jwks": jwks}
        (folder / "known.json").write_text(json.dumps(known, ensure_ascii=False) + "\n")


if __name__ == "__main__":
    asyncio.run(record(Path(sys.argv[1])))
