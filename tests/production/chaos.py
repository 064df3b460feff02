"""Conversations through nginx to three replicas, which are killed and paused while PostgreSQL restarts.

The seed fixes the faults and the users' habits; where in a turn each fault lands is up to the machine.
"""

import argparse
import asyncio
import logging
import random
import signal
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import psycopg

from tests.production.chaos_writes import PAYER, Payer, choose, judge_writes, with_tools
from tests.production.stage import STREAM, client, events, hub, routing_model
from tests.support.databases import Postgres
from tests.support.hubs import NO_ACCOUNTS, TaskAgent
from tests.support.nginx import nginx
from tests.support.servers import until
from trunkline.hub.turns.replica import LEASE_SECONDS

TAKEOVER_SECONDS = 15
TASK_SECONDS = 1.5
_OLDEST_ORPHAN = """
    SELECT max(date_part('epoch', now()) - expires) FROM turns JOIN replicas ON owner = replicas.id
    WHERE owner > '' AND expires < date_part('epoch', now())"""


@dataclass
class Report:
    faults: list = field(default_factory=list)
    acknowledged: dict = field(default_factory=dict)
    """Each message whose `start` was heard, with its thread and its turn."""
    replies: dict = field(default_factory=dict)
    """Each message whose `done` was heard, with the reply."""
    endings: Counter = field(default_factory=Counter)
    writes: dict = field(default_factory=dict)
    """Each write that was asked for, with what its payer was told came of it."""
    takeovers: int = 0
    longest_takeover: float = 0
    problems: list = field(default_factory=list)


class TimedAgent(TaskAgent):
    def __init__(self):
        super().__init__(seconds=TASK_SECONDS)
        self.began = {}

    def _start(self, message, headers):
        self.began[message["parts"][-1]["text"]] = asyncio.get_running_loop().time()
        return super()._start(message, headers)


class User:
    """Most of their messages have an idempotency key, and are sent until they end. The rest are sent once."""

    def __init__(self, name, seed, session, report):
        self._name, self._session, self._report = name, session, report
        self._chance, self._thread_id, self._sent = random.Random(f"{seed} {name}"), None, 0

    async def converse(self, over):
        await asyncio.sleep(self._chance.uniform(0, 3))
        while not (over.is_set() and self._thread_id):
            at_once = self._chance.choice([1, 1, 2, 3]) if self._thread_id else 1
            await asyncio.gather(*(self._say() for _ in range(at_once)))
            await asyncio.sleep(self._chance.uniform(0, 3))

    async def _say(self):
        self._sent += 1
        message, keyed = f"{self._name} message {self._sent}", self._chance.random() < 0.7
        body = {"message": message, "thread_id": self._thread_id}
        headers = STREAM | ({"Idempotency-Key": message} if keyed else {})
        await self._hear(message, self._session.post("/api/chat", json=body, headers=headers))
        while message not in self._report.replies:
            await asyncio.sleep(1)
            if keyed:
                await self._hear(message, self._session.post("/api/chat", json=body, headers=headers))
            elif started := self._report.acknowledged.get(message):
                await self._hear(
                    message, self._session.get(f"/api/turns/{started['turn_id']}", headers=STREAM)
                )
            else:
                return

    async def _hear(self, message, request):
        with suppress(aiohttp.ClientError, TimeoutError):
            async with request as response:
                if response.status not in (200, 502, 503, 504):
                    self._report.problems.append(
                        f"{message!r} got {response.status}: {await response.text()}"
                    )
                    self._report.replies[message] = None
                async for name, data in events(response):
                    if name == "start":
                        self._report.acknowledged[message], self._thread_id = data, data["thread_id"]
                    elif name == "done":
                        self._report.replies[message] = data["reply"]


async def chaos(folder, conversations, faults, seed):
    """`faults` are "kill", "pause" and "restart", in the order in which they strike."""
    report, chance, over = Report(), random.Random(seed), asyncio.Event()
    async with AsyncExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        url, agent = postgres.new_database(), await stack.enter_async_context(TimedAgent().serving())
        config = with_tools(folder, NO_ACCOUNTS | {"database": url, "agents": [agent.url]})
        config["model"] = await stack.enter_async_context(routing_model(choose))
        replicas = [await stack.enter_async_context(hub(folder, config)) for _ in range(3)]
        front = await stack.enter_async_context(nginx(*(it.url for it in replicas), read_timeout="10s"))
        session = await stack.enter_async_context(client(front))

        async with asyncio.TaskGroup() as users:
            for number in range(conversations):
                users.create_task(User(f"user {number}", seed, session, report).converse(over))
            for number in range(conversations // 3):
                users.create_task(Payer(number, seed, session, report).converse(over))
            await until(lambda: len(report.replies) >= conversations, 120)
            for fault in faults:
                await asyncio.sleep(chance.uniform(1, 4))
                report.faults.append(await _strike(fault, chance, replicas, postgres, url, report))
            over.set()

        with psycopg.connect(url, autocommit=True) as database:
            unfinished = "SELECT count(owner) FROM turns"
            await until(lambda: not database.execute(unfinished).fetchone()[0], 90)
            report.takeovers = database.execute("SELECT sum(fence) FROM turns").fetchone()[0]
            thread_ids = [
                id for id, title in database.execute("SELECT id, title FROM threads") if PAYER not in title
            ]
        threads = {}
        async with client(replicas[0].url) as direct:
            for thread_id in thread_ids:
                async with direct.get(f"/api/threads/{thread_id}", raise_for_status=True) as response:
                    threads[thread_id] = (await response.json())["messages"]
        _judge(report, threads, agent)
        judge_writes(folder, report)
        report.problems += [
            f"{it.log.name} has a traceback" for it in replicas if "Traceback" in it.log.read_text()
        ]
    return report


async def _strike(fault, chance, replicas, postgres, url, report):
    number, seconds = chance.randrange(len(replicas)), chance.uniform(2, 8)
    if fault == "restart":
        await asyncio.to_thread(postgres.stop)
        await asyncio.sleep(seconds)
        await asyncio.to_thread(postgres.start)
        await asyncio.sleep(5)  # until all have renewed: no takeover could be timed across the outage
        return f"PostgreSQL crashed, and was away for {seconds:.0f} s"
    if fault == "kill":
        replicas[number].kill()
        await asyncio.gather(replicas[number].start(), _time_takeovers(url, LEASE_SECONDS + 2, report))
        return f"replica {number} was killed"
    seconds += LEASE_SECONDS - 3  # some pauses outlast the lease, and some do not
    replicas[number].popen.send_signal(signal.SIGSTOP)
    await _time_takeovers(url, seconds, report)
    replicas[number].popen.send_signal(signal.SIGCONT)
    return f"replica {number} was paused for {seconds:.0f} s"


async def _time_takeovers(url, seconds, report):
    """From a replica's last sign of life until none of its turns is left to take."""
    deadline, overdue = time.monotonic() + seconds, None
    async with await psycopg.AsyncConnection.connect(url, autocommit=True) as database:
        while overdue or time.monotonic() < deadline:
            (overdue,) = await (await database.execute(_OLDEST_ORPHAN)).fetchone()
            report.longest_takeover = max(report.longest_takeover, overdue + LEASE_SECONDS if overdue else 0)
            await asyncio.sleep(0.1)


def _judge(report, threads, agent):
    problems, stored = report.problems, {}
    for thread_id, messages in threads.items():
        questions, answers = messages[::2], messages[1::2]
        if [it["role"] for it in messages] != ["user", "assistant"] * len(questions):
            problems.append(f"In the thread {thread_id}, not every message has one reply")
            continue
        free_at = 0
        for question, answer in zip(questions, answers, strict=True):
            message, outcomes = question["text"], [call["outcome"] for call in answer["calls"]]
            if message in stored:
                problems.append(f"{message!r} was stored twice")
            stored[message] = thread_id, answer["text"]
            if outcomes == ["completed"]:
                report.endings["answered"] += 1
                if f"Done: {message}" not in answer["text"]:
                    problems.append(f"{message!r} got another's answer: {answer['text']!r}")
                if agent.began[message] < free_at:
                    problems.append(f"{message!r} was sent before the message ahead of it was answered")
                free_at = agent.began[message] + TASK_SECONDS - 0.01
            elif outcomes == ["unknown"] and "outcome is unknown" in answer["text"]:
                report.endings["said that the outcome is unknown"] += 1
            elif answer["failures"] and message not in agent.began:
                report.endings["said that it failed, and sent nothing"] += 1
            else:
                problems.append(f"{message!r} ended wrongly: {answer}")
    for message, started in report.acknowledged.items():
        if stored.get(message) != (started["thread_id"], report.replies[message]):
            problems.append(f"{message!r} was acknowledged, but is stored as {stored.get(message)}")
    problems += [f"{message!r} was sent {n} times" for message, n in Counter(agent.received).items() if n > 1]
    problems += [f"{message!r} was sent, but is not stored" for message in agent.began.keys() - stored.keys()]


def main():
    parser = argparse.ArgumentParser("scripts/chaos", description=__doc__)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--faults", type=int, default=12)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    logging.getLogger("aiohttp.server").disabled = True  # the mocks would report each caller that was killed
    faults = [("restart", "kill", "pause", "kill", "pause", "kill")[at % 6] for at in range(given.faults)]
    random.Random(given.seed).shuffle(faults)
    with TemporaryDirectory() as folder:
        report = asyncio.run(chaos(Path(folder), given.conversations, faults, given.seed))
        for log in Path(folder).glob("*.log") if report.problems else ():
            print(*(line for line in log.read_text().splitlines() if "Traceback" in line), sep="\n")
    if report.longest_takeover > TAKEOVER_SECONDS:
        report.problems.append(f"A takeover took over {TAKEOVER_SECONDS} s")
    print(*report.faults, sep="\n")
    print(f"{len(report.acknowledged):,} turns were acknowledged. Of those stored: {dict(report.endings)}")
    print(f"{len(report.writes):,} writes were asked for: {dict(Counter(report.writes.values()))}")
    print(f"{report.takeovers:,} takeovers; the longest took {report.longest_takeover:.1f} s")
    print(*report.problems or ["Nothing was lost, sent twice, written twice or interleaved."], sep="\n")
    sys.exit(bool(report.problems))


if __name__ == "__main__":
    main()
