"""A hub in which one user has a thing of every kind."""

import base64
from contextlib import asynccontextmanager
from types import SimpleNamespace

from tests.specialist.refunds import refunds
from tests.support.accounts import served
from tests.support.hubs import FakeAgent, TaskAgent
from trunkline import File, Source
from trunkline.core.extensions import DATA_CONTEXT

# Everything of the victim's holds one of these words. Their colleagues may see the second.
PRIVATE, OF_THE_TENANT = "privateword", "tenantword"
VICTIM = f"{PRIVATE}@example.com"


@asynccontextmanager
async def victims_hub(**config):
    rows = {"result": {"columns": ["secret"], "rows": [[PRIVATE]]}}
    reports = FakeAgent(
        "reports",
        [PRIVATE, Source(DATA_CONTEXT, rows), File("a.gif", "image/gif", b"GIF89a" + PRIVATE.encode())],
    )
    async with (
        TaskAgent(OF_THE_TENANT).serving() as own,
        served(
            config | {"network": {"allow": [own.url.removeprefix("http://")]}}, agents=[reports, refunds()[0]]
        ) as site,
    ):
        victim = await site.user(VICTIM, "acme", "admin")

        async def made(path, **body):
            return (await victim.post(path, json=body)).raise_for_status().json()

        agent = await made("/api/agents", url=own.url, auth={"type": "bearer", "token": PRIVATE})
        (await victim.patch("/api/tenant", json={"instructions": PRIVATE})).raise_for_status()
        attached = {"name": "b.txt", "content": base64.b64encode(PRIVATE.encode()).decode()}
        turn = await made("/api/chat", message=PRIVATE, agent="reports")
        attaching = {"thread_id": turn["thread_id"], "files": [attached]}
        await made("/api/chat", message=PRIVATE, agent="reports", **attaching)
        refund = await made("/api/chat", message=f"{PRIVATE} 5", agent="refunds", thread_id=turn["thread_id"])
        rating = {"rating": "down", "comment": PRIVATE, "share": True}
        (await victim.put(f"/api/turns/{turn['turn_id']}/feedback", json=rating)).raise_for_status()
        await made("/api/cases", turn_id=turn["turn_id"])
        ids = {
            "thread_id": turn["thread_id"],
            "turn_id": turn["turn_id"],
            "file_id": turn["files"][0]["id"],
            "approval_id": refund["pending"][0]["id"],
            "user_id": victim.asker.id,
            "key_id": (await made("/api/keys", name=PRIVATE))["id"],
            "agent_id": agent["id"],
            "agent_name": agent["name"],
            "number": "0",
        }
        document = (await site.client().get("/openapi.json")).json()
        site.go_offline()
        yield SimpleNamespace(site=site, victim=victim, ids=ids, document=document)
