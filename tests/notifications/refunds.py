"""An agent whose one action needs a manager."""

import time

from sqlalchemy import select

from tests.support.servers import until
from trunkline import Confirm, ScriptedModel, Specialist, ToolError, tool
from trunkline.models.scripted import call
from trunkline.store.tables.outbox import outbox

PRIVATE = "aardvark"


@tool(approval=lambda reason: Confirm(f"Refund for {reason}.", role="managers"))
def refund(reason: str) -> str:
    """Pay a refund."""
    if "closed" in reason:
        raise ToolError(f"The account is {reason}.")
    return f"Paid for {reason}."


def _refunding(request):
    last = request.messages[-1]
    return last.text if last.role == "tool" else call("refund", reason=last.text)


refunds = Specialist("refunds", "Pays refunds.", tools=[refund], model=ScriptedModel(_refunding))


async def ask_managers(client, reason=PRIVATE, **fields):
    """Ask, and confirm. Returns the approval that then waits for a manager, with its `thread_id`."""
    turn = (await client.post("/api/chat", json={"message": f"@refunds {reason}", **fields})).json()
    passed_on = (await decide(client, turn["pending"][0], True)).json()
    return passed_on["pending"][0] | {"thread_id": turn["thread_id"]}


async def decide(client, approval, approve):
    return (
        await client.post(f"/api/approvals/{approval['id']}", json={"approve": approve})
    ).raise_for_status()


async def stored(site):
    return await site.hub.services.database.read(lambda db: db.execute(select(outbox)).all())


async def settled(site, seconds=60):
    """Wait until nothing more is about to be sent."""

    async def is_idle():
        return not any(row.due and row.due < time.time() + 600 for row in await stored(site))

    await until(is_idle, seconds)
