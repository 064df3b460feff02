"""What the parts of a running hub share."""

import asyncio
import hashlib
import logging
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

from trunkline.core.requests import new_id
from trunkline.hub.accounts.budgets import Budgets
from trunkline.hub.accounts.ledger import Ledger
from trunkline.hub.accounts.rates import RateLimits
from trunkline.hub.config import Config
from trunkline.hub.metrics import Metrics
from trunkline.identity.keyring import Keyring
from trunkline.identity.links import AccountLinks
from trunkline.matching.matcher import Matcher
from trunkline.middleware.chain import Chain
from trunkline.models.base import Model
from trunkline.net.http import Http
from trunkline.store.database import Database
from trunkline.store.schema import encode

log = logging.getLogger(__name__)


@dataclass
class Services:
    config: Config
    public_url: str
    database: Database
    http: Http
    keyring: Keyring
    matcher: Matcher
    model: Model
    middleware: Chain

    def __post_init__(self) -> None:
        self.links = AccountLinks(self.database, self.keyring.vault, self.http, lambda: self.public_url)
        self.metrics = Metrics()
        budgets = Budgets(self.database, self.config.limits.for_tenant)
        self.ledger = Ledger(self.database, budgets, self.metrics)
        self.rates = RateLimits(self.database, self.config.limits.for_tenant)
        self.hub_id = hashlib.sha256(encode(self.keyring.jwks()).encode()).hexdigest()[:16]
        """All replicas share it. It goes out with each request, so that a loop of hubs is noticed."""
        self.replica = new_id()
        """This process's name on the turns that it runs."""
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Run something for as long as the hub does, at most. If it raises, that is logged."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    async def end_tasks(self) -> None:
        while self._tasks:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    def _ended(self, task: "asyncio.Task[None]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A background task failed", exc_info=error)
