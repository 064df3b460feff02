"""The chaos run's users who change things: by the assistant's own tools, and by approving a specialist's."""

import asyncio
import random
import shutil
from collections import Counter
from contextlib import suppress

import aiohttp

from tests.production import chaos_tools
from tests.production.stage import to_worker

PAYER = "payer"
DOLLARS = 20


def with_tools(folder, config):
    shutil.copy(chaos_tools.__file__, folder)
    (folder / chaos_tools.LEDGER).touch()
    assistant = {"tools": ["chaos_tools:book", "chaos_tools:pay"]}
    return config | {"assistant": assistant, "agents": [*config["agents"], {"import": "chaos_tools:till"}]}


def choose(message):
    """The model's step. A payer's message ends with the tool to use."""
    text = message["content"]
    if message["role"] == "tool":
        return text
    # After a takeover, the result of a call comes as a note below the user's message.
    if result := text.partition("It came to the hub directly.)\n")[2]:
        return result
    if PAYER not in text:
        return to_worker(message)
    reference, _, tool = text.rpartition(" ")
    return tool, {"reference": reference, "amount": DOLLARS}


class Payer:
    """They ask for some things twice, and approve, decline or withdraw until the hub has heard them."""

    def __init__(self, number, seed, session, report):
        self._name, self._session, self._report = f"{PAYER} {number}", session, report
        self._chance, self._thread_id, self._sent = random.Random(f"{seed} {self._name}"), None, 0

    async def converse(self, over):
        while not over.is_set():
            self._sent += 1
            reference = f"{self._name} entry {self._sent}"
            agent, tool = self._chance.choice([(None, "book"), (None, "pay"), ("till", "pay")])
            times = self._chance.choice([1, 2]) if tool == "pay" else 1
            turns = [await self._ask(f"{reference} {tool}", agent, attempt) for attempt in range(times)]
            ids = {approval["id"] for turn in turns for approval in turn["pending"]}
            if len(ids) > 1:
                self._report.problems.append(f"{reference!r} has several approvals")
            if tool == "book":
                self._report.writes[reference] = _told_of_booking(turns[0], reference)
            else:
                self._report.writes[reference] = await self._decide(ids.pop()) if ids else "not offered"
            await asyncio.sleep(self._chance.uniform(0, 1))

    async def _ask(self, message, agent, attempt):
        body = {"message": message, "agent": agent, "thread_id": self._thread_id}
        headers = {"Idempotency-Key": f"{message} {attempt}"}
        while not (turn := await self._request("POST", "/api/chat", json=body, headers=headers)):
            await asyncio.sleep(1)
        self._thread_id = turn["thread_id"]
        return turn

    async def _decide(self, approval_id):
        """How the approval ended."""
        path, choice = f"/api/approvals/{approval_id}", self._chance.choice([True, True, True, False, None])
        while True:
            if choice is None:
                await self._request("DELETE", path)
            else:
                await asyncio.gather(
                    *(self._request("POST", path, json={"approve": choice}) for _ in range(2))
                )
            approval = await self._request("GET", path)
            if approval and approval["state"] != "pending" and approval["outcome"] != "running":
                return approval["outcome"] or approval["state"]
            await asyncio.sleep(1)

    async def _request(self, method, path, **options):
        """The JSON of a successful reply, if one came."""
        with suppress(aiohttp.ClientError, TimeoutError):
            async with self._session.request(method, path, **options) as response:
                is_repeated_decision = response.status == 409 and "approvals" in path
                if response.status not in (200, 204, 502, 503, 504) and not is_repeated_decision:
                    raise AssertionError(f"{path} got {response.status}: {await response.text()}")
                if response.status == 200 and "error" not in (reply := await response.json()):
                    return reply
        return None


def _told_of_booking(turn, reference):
    if f"Entered {reference}." in turn["reply"]:
        return "done"
    return "unknown" if "may have acted" in turn["reply"] else "not done"


def judge_writes(folder, report):
    """Each write was made at most once and for the right amount, and its payer was told the truth."""
    entries = Counter((folder / chaos_tools.LEDGER).read_text().splitlines())
    for reference, told in report.writes.items():
        made = entries.pop(f"{reference}={DOLLARS * 100}", 0)
        if made not in {"done": [1], "unknown": [0, 1]}.get(told, [0]):
            report.problems.append(f"{reference!r} was entered {made} times, and its payer was told: {told}")
    report.problems += [f"Nobody asked for the entry {entry!r}" for entry in entries]
