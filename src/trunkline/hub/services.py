"""What the parts of a running hub share."""

import asyncio
import hashlib
import logging
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from trunkline.config.imports import import_object
from trunkline.core.events import Turn
from trunkline.core.requests import new_id
from trunkline.hub.accounts.budgets import Budgets
from trunkline.hub.accounts.ledger import Ledger
from trunkline.hub.accounts.rates import RateLimits
from trunkline.hub.accounts.revocation import Revocations
from trunkline.hub.config import Config
from trunkline.hub.metrics import Metrics
from trunkline.hub.notifications.service import Notifications
from trunkline.hub.notifications.webhook import Webhook
from trunkline.hub.outbox import Outbox
from trunkline.hub.turns.requests import TurnRequest
from trunkline.identity.keyring import Keyring
from trunkline.identity.links import AccountLinks
from trunkline.matching.matcher import Matcher
from trunkline.middleware.base import Middleware
from trunkline.middleware.chain import Chain
from trunkline.models.base import Model
from trunkline.models.settings import build_model
from trunkline.net.http import Http
from trunkline.net.policy import AddressPolicy
from trunkline.specialist.host import Host
from trunkline.store.database import Database
from trunkline.store.schema import encode

if TYPE_CHECKING:
    from trunkline.hub.notifications.smtp import Mailer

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
        self.outbox = Outbox(self.database, self.keyring.vault, self.metrics, self.spawn)
        revocations = Revocations(self.links, self.outbox)
        self.outbox.register(revocations)
        self.links.revoke_later = revocations.queue
        self.notifications = Notifications(self.database, self.outbox, lambda: self.public_url)
        self.mailer: Mailer | None = None
        self._set_up_notifications()
        budgets = Budgets(self.database, self.config.limits.for_tenant, self.notifications)
        self.ledger = Ledger(self.database, budgets, self.metrics, self.keyring)
        self.rates = RateLimits(self.database, self.config.limits.for_tenant)
        self.hub_id = hashlib.sha256(encode(self.keyring.jwks()).encode()).hexdigest()[:16]
        """All replicas share it. It goes out with each request, so that a loop of hubs is noticed."""
        self.replica = new_id()
        """This process's name on the turns that it runs."""
        self.turn_end_hooks: list[Callable[[Connection, TurnRequest, Turn], None]] = []
        """Each is called in the commit that stores a turn's end."""
        self._tasks: set[asyncio.Task[None]] = set()

    def _set_up_notifications(self) -> None:
        notify = self.config.notify
        if notify.email:
            from trunkline.hub.notifications.email import EmailChannel
            from trunkline.hub.notifications.smtp import Mailer

            self.mailer = Mailer(notify.email)
            self.notifications.register(EmailChannel(self.mailer))
        if notify.webhook:
            self.notifications.add_sender(Webhook(notify.webhook, self.notifications, self.http))

    @property
    def host(self) -> Host:
        """Return what the hub lends to a specialist that runs in its process."""
        reads_files = self.config.turns.file_tokens > 0
        return Host(self.database, self.http, self.model, self.keyring.vault, self.middleware, reads_files)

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


def key_file_of(config: Config, database: Database) -> Path | None:
    beside = database.path or (None if database.is_sqlite else config.folder / "trunkline")
    return beside and beside.with_suffix(".key")


async def open_services(
    stack: AsyncExitStack,
    config: Config,
    public_url: str,
    model: Model | None,
    middleware: Sequence[Middleware | type[Middleware]],
) -> Services:
    """Open what the config names. A given `model` replaces the config's, and `middleware` follows it."""
    named = [import_object(reference, config.folder) for reference in config.middleware]
    chain = Chain([*named, *middleware])
    http = await stack.enter_async_context(Http(AddressPolicy(config.network.allow)))
    matcher = Matcher(None if config.routing.embeddings.lower() == "none" else config.routing.embeddings)
    model = model or (build_model(config.model, http) if config.model else None)
    if model is None:
        from trunkline.models.local import LocalModel

        model = LocalModel(matcher)
    database = await stack.enter_async_context(Database(config.database_url))
    keyring = await Keyring.open(database, key_file_of(config, database))
    return Services(config, public_url, database, http, keyring, matcher, model, chain)
