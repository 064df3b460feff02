"""One registered agent: in this process, or remote with a card that is kept fresh."""

import asyncio
import logging
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from trunkline.core.agents import Agent
from trunkline.core.askers import Asker
from trunkline.core.errors import Failed, TrunklineError, Unavailable
from trunkline.core.events import Failure
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.core.requests import Request
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.health import Health
from trunkline.hub.services import Services
from trunkline.identity.plain import plain_headers
from trunkline.net.credentials import build_credential
from trunkline.net.http import Access, SignInNeeded, origin_of
from trunkline.net.schemes import Scheme
from trunkline.remote.agent import RemoteAgent
from trunkline.remote.cards import CardReport, read_card
from trunkline.remote.fetch import fetch_card
from trunkline.specialist.agent import Host, Specialist
from trunkline.store import agents as stored

log = logging.getLogger(__name__)

REFRESH_SECONDS = 300
SHORTEST_REFRESH, LONGEST_REFRESH = 10, 3600
LONGEST_RETRY = 30


class Member(ABC):
    def __init__(self, services: Services, key: str, entry: AgentEntry, changed: Callable[[], None]) -> None:
        self.key = key
        """Stays the same when the agent is renamed or edited. Contexts and pseudonyms hang on it."""
        self.entry = entry
        self.agent: Agent | None = None
        self.problem: str | None = None
        """Why it cannot be asked, or why its card could not be refreshed."""
        self.health = Health(entry.concurrency)
        self.tried = asyncio.Event()
        """Set once it can be asked, or the first attempt at that has failed."""
        self._services, self._changed = services, changed

    @abstractmethod
    async def keep(self) -> None:
        """Keep the agent ready, until cancelled."""

    @property
    def shares(self) -> Sequence[str]:
        return self.entry.share or ()

    @property
    def timeout(self) -> float:
        defaults = self._services.config.delegation
        return self.entry.timeout or (defaults.slow_timeout if self.entry.slow else defaults.timeout)

    def shown(self, user: Asker) -> Asker:
        return self._services.keyring.shown_to(user, self.key, "identity" in self.shares)


class LocalMember(Member):
    def __init__(
        self,
        services: Services,
        key: str,
        entry: AgentEntry,
        changed: Callable[[], None],
        given: Agent | Specialist,
    ) -> None:
        super().__init__(services, key, entry, changed)
        self._given = given

    async def keep(self) -> None:
        given, services = self._given, self._services
        host = Host(services.database, services.http, services.model)
        try:
            async with (
                given.running(host) if isinstance(given, Specialist) else nullcontext(given) as self.agent
            ):
                self._changed()
                self.tried.set()
                await asyncio.Event().wait()
        except Exception as error:
            self.problem = (
                str(error) if isinstance(error, TrunklineError) else f"it raised {type(error).__name__}"
            )
            if not isinstance(error, TrunklineError):
                log.exception("A hook of the agent %r failed", given.card.name)
        finally:
            self.tried.set()


@dataclass(frozen=True, slots=True)
class ReadCard:
    raw: bytes
    source: str
    report: CardReport


class RemoteMember(Member):
    def __init__(
        self,
        services: Services,
        key: str,
        entry: AgentEntry,
        changed: Callable[[], None],
        *,
        by_operator: bool,
        last_good: stored.StoredCard | None = None,
    ) -> None:
        super().__init__(services, key, entry, changed)
        self.by_operator = by_operator
        self.card: ReadCard | None = None
        self.proposed: ReadCard | None = None
        """A newer card that moves the endpoint or changes the authentication, and waits for approval."""
        self._etag: str | None = None
        self._card_access = self._access(origin_of(entry.url), ())
        if last_good:
            with suppress(Failed):
                self._adopt(self._read(*last_good))
                self.tried.set()
        # The operator approves a card by starting the hub; a tenant's admin approved the stored one.
        self._approved = self.card is not None and not by_operator

    @property
    def shares(self) -> Sequence[str]:
        if self.entry.share is None and self._in_own_plain_fleet:
            return ("identity", "history")
        return super().shares

    @property
    def _in_own_plain_fleet(self) -> bool:
        return self.entry.secret is not None and self.card is not None and self.card.report.binding == "plain"

    async def keep(self) -> None:
        retry = 1.0
        while True:
            try:
                wait, retry = await self.refresh(), 1.0
            except (Failed, Unavailable):
                wait, retry = retry, min(retry * 2, LONGEST_RETRY)
            finally:
                self.tried.set()
            await asyncio.sleep(wait * random.uniform(1, 1.2))

    async def refresh(self) -> float:
        """Fetch the card, and return how long it stays fresh. On `Failed`, the last good one stays in use."""
        try:
            fetched = await fetch_card(self._services.http, self.entry.url, self._card_access, self._etag)
            if fetched.raw is not None:
                await self._consider(self._read(fetched.raw, fetched.url))
        except SignInNeeded:
            raise Failed(Failure("denied", "its card cannot be fetched with a user's credentials")) from None
        except Failed as error:
            if self.problem != str(error):
                log.warning(
                    "The agent at %r is not usable: %r %r", self.entry.url, str(error), error.failure.detail
                )
                self.problem = str(error)
                self._changed()
            raise
        self._etag, self.problem = fetched.etag, None
        fresh_for = REFRESH_SECONDS if fetched.max_age is None else fetched.max_age
        return min(max(fresh_for, SHORTEST_REFRESH), LONGEST_REFRESH)

    async def _consider(self, new: ReadCard) -> None:
        old = self.card
        guarded = self._approved and (
            not self.by_operator or self.entry.auth or self.entry.secret or self.shares
        )
        if (
            old
            and guarded
            and (new.report.endpoint, new.report.auth) != (old.report.endpoint, old.report.auth)
        ):
            log.warning(
                "The card at %r changed its endpoint or authentication, and waits for approval", new.source
            )
            self.proposed = new
            return
        self.proposed = None
        if old is None or (new.raw, new.source) != (old.raw, old.source):
            self._adopt(new)
            self.tried.set()
            await self._services.database.write(
                lambda db: stored.save_card(db, self.key, new.raw, new.source)
            )
        self._approved = True

    def _read(self, raw: bytes, source: str) -> ReadCard:
        report = read_card(raw, source, self.entry)
        if not report.usable:
            raise Failed(Failure("protocol", f"its card is not usable: {' '.join(report.problems)}"))
        return ReadCard(raw, source, report)

    def _adopt(self, card: ReadCard) -> None:
        report, entry = card.report, self.entry
        origin = origin_of(report.endpoint or "")
        has_credentials = entry.auth or (entry.secret and report.binding == "plain")
        if has_credentials and origin != origin_of(entry.endpoint or entry.url):
            text = (
                f"its card names an endpoint at {origin}. To send its credentials there, set its `endpoint`"
            )
            raise Failed(Failure("blocked", text))
        self.card = card
        access, pinned = self._access(origin, report.auth), entry.version is not None
        self.agent = RemoteAgent(report, self._services.http, access, vouch=self._vouch, pinned=pinned)
        self._changed()

    def _access(self, origin: str, schemes: Sequence[Scheme]) -> Access:
        entry, services = self.entry, self._services
        trusted = self.by_operator and origin in (
            origin_of(entry.url),
            origin_of(entry.endpoint or entry.url),
        )
        links, credential = services.links.of(self.key), None
        if entry.auth:
            credential = build_credential(
                entry.auth, schemes, services.http, trusted=self.by_operator, origin=origin, links=links
            )
        return Access(origin, trusted, credential, entry.connect_timeout, entry.idle_timeout)

    def _vouch(self, request: Request) -> Mapping[str, str]:
        """The headers that say who is asking."""
        assert self.card and self.card.report.endpoint
        token = self._services.keyring.sign(
            request.asker,
            issuer=self._services.public_url,
            audience=self.card.report.endpoint,
            approver=request.decision.by if request.decision else None,
            by_operator=self.by_operator,
        )
        secret = (
            self.entry.secret.get_secret_value() if self.entry.secret and self._in_own_plain_fleet else ""
        )
        return {IDENTITY_HEADER: token, **((secret and plain_headers(secret, request.asker)) or {})}
