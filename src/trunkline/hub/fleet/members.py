"""One registered agent: in this process, or at a URL, with what describes it kept fresh."""

import asyncio
import logging
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from trunkline.a2a.client.fetch import Fetched
from trunkline.connectors.base import AgentReport, Connector, Link, OfferedTool, UrlConnector, unusable
from trunkline.connectors.imported import ImportConnector
from trunkline.connectors.kinds import KINDS, find_kind, possible_kinds, url_connector
from trunkline.connectors.specialists import approved_tools, chosen_tools
from trunkline.core.agents import Agent
from trunkline.core.askers import Asker
from trunkline.core.cards import Card
from trunkline.core.errors import Failed, TooLarge, TrunklineError, Unavailable
from trunkline.core.extensions import IDENTITY_HEADER
from trunkline.core.failures import Failure
from trunkline.core.requests import Request
from trunkline.core.translation import lazy
from trunkline.hub.fleet.cards import ReadCard
from trunkline.hub.fleet.entries import AgentEntry
from trunkline.hub.fleet.health import Health
from trunkline.hub.fleet.masking import hidden
from trunkline.hub.fleet.redaction import NotedCredential, RedactedAgent, Secrets
from trunkline.hub.services import Services
from trunkline.identity.plain import plain_headers
from trunkline.net.auth_settings import AuthorizationCodeAuth
from trunkline.net.credentials import build_credential
from trunkline.net.http import Access, origin_of
from trunkline.net.schemes import ResourceScheme, Scheme
from trunkline.specialist.agent import Specialist
from trunkline.store import agents as stored

log = logging.getLogger(__name__)

REFRESH_SECONDS = 300
SHORTEST_REFRESH = 10
LONGEST_REFRESH = 3600
LONGEST_RETRY = 30


def without_query(url: str) -> str:
    return url.partition("?")[0]


@dataclass(eq=False, repr=False)
class Member(ABC):
    services: Services
    key: str
    """It stays the same when the agent is renamed or edited. Contexts and pseudonyms hang on it."""
    entry: AgentEntry
    on_change: Callable[[], None]
    by_operator: bool = field(kw_only=True)

    def __post_init__(self) -> None:
        self.agent: Agent | None = None
        self.problem: str | None = None
        """Why it cannot be asked, or why its card could not be refreshed."""
        self.health = Health(self.entry.concurrency)
        self.tried = asyncio.Event()
        """This is set once it can be asked, or the first attempt at that has failed."""

    @property
    @abstractmethod
    def connector(self) -> Connector: ...

    @abstractmethod
    async def keep(self) -> None:
        """Keep the agent ready, until cancelled."""

    @property
    def shares(self) -> Sequence[str]:
        return self.entry.share or ()

    @property
    def timeout(self) -> float:
        defaults = self.services.config.delegation
        return self.entry.timeout or (defaults.slow_timeout if self.entry.slow else defaults.timeout)

    def shown(self, user: Asker) -> Asker:
        return self.services.keyring.shown_to(user, self.key, "identity" in self.shares)


@dataclass(eq=False, repr=False)
class LocalMember(Member):
    given: Agent | Specialist

    @property
    def connector(self) -> Connector:
        return KINDS["import"]

    async def keep(self) -> None:
        try:
            async with ImportConnector.running(self.given, self.services.host) as self.agent:
                self.on_change()
                self.tried.set()
                await asyncio.Event().wait()
        except TrunklineError as error:
            self.problem = str(error)
        except (Exception, SystemExit) as error:
            self.problem = lazy("it raised {error}", error=type(error).__name__)
            log.exception("A hook of the agent %r failed", self.given.card.name)
        finally:
            self.tried.set()


@dataclass(eq=False, repr=False)
class RemoteMember(Member):
    last_good: stored.StoredCard | None = None
    sealed: str = ""
    """A tenant's entry as it is stored. Without it, a tenant's member is a draft, and stores nothing."""
    is_preview: bool = False
    """It is only looked at, so its entry may have choices left to make."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.card: ReadCard | None = None
        self.proposed: ReadCard | None = None
        """A newer card that changes the endpoint, the authentication or the tools, and waits for approval."""
        self._usable_tools: Sequence[OfferedTool] = ()
        self._etag: str | None = None
        self._secrets = Secrets(self.entry)
        self._refreshing = asyncio.Lock()
        self._card_access = cache(
            lambda connector: self._access(origin_of(self.entry.url), connector.schemes)
        )
        if self.last_good:
            try:
                self._adopt(self._read(*self.last_good))
                self.tried.set()
            except Failed as error:
                self.problem = str(error)
            self.last_good = None  # a card may be large, and is not kept once it is replaced
        # The operator approves a card by starting the hub; a tenant's admin approved the stored one.
        self._approved = bool(self.sealed)

    @property
    def connector(self) -> UrlConnector:
        return url_connector(self.card.kind) if self.card else possible_kinds(self.entry)[0]

    @property
    def shares(self) -> Sequence[str]:
        if self.entry.share is None and self._uses_shared_secret:
            return ("identity", "history")
        return super().shares

    @property
    def _uses_shared_secret(self) -> bool:
        return bool(self.entry.secret and self.card and self.card.report.dialect == "plain")

    async def keep(self) -> None:
        retry = 1.0
        while True:
            try:
                wait = await self.refresh()
                retry = 1.0
            except (Failed, Unavailable):
                wait = retry
                retry = min(retry * 2, LONGEST_RETRY)
            finally:
                self.tried.set()
            await asyncio.sleep(wait * random.uniform(1, 1.2))

    async def refresh(self) -> float:
        """Fetch the card, and return how long it stays fresh. On `Failed`, the last good one stays in use."""
        try:
            async with self._refreshing:
                fetched, card = await self._fetch()
                if card:
                    await self._review_card(card)
        except Failed as error:
            if self.problem != str(error):
                url = without_query(self.entry.url)
                detail = self._secrets.removed_from(error.failure.detail)
                log.warning("The agent at %r is not usable: %r %r", url, str(error), detail)
                self.problem = str(error)
                self.on_change()
            raise
        self._etag = fetched.etag
        self.problem = None
        fresh_for = REFRESH_SECONDS if fetched.max_age is None else fetched.max_age
        return min(max(fresh_for, SHORTEST_REFRESH), LONGEST_REFRESH)

    async def _fetch(self) -> tuple[Fetched, ReadCard | None]:
        """An agent keeps its kind, but the operator's may have been replaced while the hub was down."""
        entry = self.entry
        http = self.services.http
        if self.card:
            connector = self.connector
            try:
                fetched = await connector.fetch(entry, http, self._card_access(connector), self._etag)
                return fetched, None if fetched.raw is None else self._read(
                    fetched.raw, fetched.url, connector.kind
                )
            except Failed as error:
                if self._approved or error.failure.kind != "protocol":
                    raise
        connector, fetched, report = await find_kind(possible_kinds(entry), entry, http, self._card_access)
        card = self._checked(fetched.raw or b"", fetched.url, connector.kind, report)
        if self.by_operator:
            log.info("Found %s at %r.", connector.label, without_query(entry.url))
        return fetched, card

    async def load_listings(self) -> None:
        """Catch up with the tools that users were told on other replicas, which no fetch would show."""
        if not (self.sealed and self.card and self.card.report.lists_per_user):
            return
        async with self._refreshing:
            read = partial(stored.load_listings, key=self.key, sealed=self.sealed)
            listings = await self.services.database.read(read)
            has_moved = self.proposed and self.proposed.destination != self.card.destination
            held = [card.stored for card in (self.card, self.proposed) if card]
            if listings and listings != held and not has_moved:
                approved, *waiting = (self._read(*listing) for listing in listings)
                self._adopt(approved)
                self.proposed = None
                for card in waiting:
                    self._propose(card)

    async def _review_listing(self, raw: bytes, as_first: bytes) -> Sequence[OfferedTool]:
        """Treat the tools that a user was told like those of a fetched card."""
        assert self.card
        if raw == self.card.raw:
            return self._usable_tools
        if self.by_operator:
            # No user speaks for the operator, or for other tenants, so a list counts only for its own user.
            tools = self._read(raw, self.card.source, self.card.kind).tools
            return tools if self.entry.tools else [replace(tool, read_only=False) for tool in tools]
        await self.load_listings()
        async with self._refreshing:
            for listing in (as_first, raw) if self.card.report.awaits_tools else (raw,):
                new = self._read(listing, self.card.source, self.card.kind)
                is_known = self.proposed and self.proposed.raw == listing
                if not is_known and new.destination == (self.proposed or self.card).destination:
                    await self._review_card(new)
        return self._usable_tools

    async def _review_card(self, new: ReadCard) -> None:
        old = self.card
        has_credentials = self.entry.auth or self.entry.secret or new.report.lists_per_user
        is_sensitive = not self.by_operator or has_credentials or self.shares
        has_moved = old is None or new.destination != old.destination
        if self._approved and new.report.awaits_tools and not has_moved:
            # It tells the hub itself no tools, so what users were told stands.
            if self.proposed and self.proposed.destination != new.destination:
                self.proposed = None
            return
        if self._approved and ((is_sensitive and has_moved) or new.tools_beyond(old)):
            if self.proposed is None:
                until = "the hub is restarted" if self.by_operator else "an admin approves it"
                text = "The card at %r changed its endpoint, auth or tools. It waits until %s"
                log.warning(text, new.source, until)
            if new.report.lists_per_user and not has_moved:
                await self._renew(new, waits=True)
            self._propose(new)
            return
        was_waiting = self.proposed is not None
        self.proposed = None
        if old is None or was_waiting or new.stored != old.stored:
            await self._renew(new)
            self._adopt(new)
            self.tried.set()
            if self.by_operator:
                await self.services.database.write(lambda db: stored.save_card(db, self.key, *new.stored))
        self._approved = True

    def _propose(self, new: ReadCard) -> None:
        if self.card and new.destination == self.card.destination:
            # A tool that has gone, or has begun to write, must not be used as before meanwhile.
            self._connect(replace(new, tools=approved_tools(new.tools, self.card.tools)))
        # Approving reads the card again, so its bulk need not be held, unless only a user can read it.
        report = replace(new.report, card=Card(""), parsed=None)
        self.proposed = replace(new, raw=new.raw if report.lists_per_user else b"", report=report)

    async def _renew(self, card: ReadCard, waits: bool = False) -> None:
        if not self.sealed:
            return
        renew = partial(stored.renew_card, key=self.key, sealed=self.sealed, card=card.stored, waits=waits)
        try:
            await self.services.database.write(renew)
        except TooLarge as error:
            raise Failed(Failure("too_large", f"its new card is not used. {error}")) from None

    def _read(self, raw: bytes, source: str, kind: str) -> ReadCard:
        connector = url_connector(kind)
        if connector not in possible_kinds(self.entry):
            raise unusable(f"it is {connector.label}, which its settings do not fit")
        query = self.entry.url.removeprefix(without_query(self.entry.url))
        return self._checked(
            raw, source, kind, connector.read(raw, without_query(source) + query, self.entry)
        )

    def _checked(self, raw: bytes, source: str, kind: str, report: AgentReport) -> ReadCard:
        if report.lacks and not self.is_preview:
            raise unusable(report.lacks)
        tools = chosen_tools(report, self.entry)
        missing = set(self.entry.tools or ()) - {tool.name for tool in tools}
        if missing and not report.awaits_tools:
            report.warnings.append(f"It does not offer these chosen tools: {', '.join(sorted(missing))}.")
        return ReadCard(raw, without_query(source), kind, report, tools)

    def _adopt(self, card: ReadCard) -> None:
        entry = self.entry
        origin = origin_of(card.report.endpoint)
        has_credentials = entry.auth or (entry.secret and card.report.dialect == "plain")
        if has_credentials and origin != origin_of(entry.endpoint or entry.url):
            fix = "To send its credentials there, set its `endpoint`"
            raise Failed(Failure("blocked", f"its card names an endpoint at {origin}. {fix}"))
        self._connect(card)
        self.card = card

    def _connect(self, card: ReadCard) -> None:
        report = card.report
        connector = url_connector(card.kind)
        access = self._access(origin_of(report.endpoint), card.schemes or connector.schemes)
        # A call in flight keeps to its endpoint, so its token has to as well.
        identify = partial(self._identity_headers, report.endpoint)
        services = self.services
        link = Link(
            self.key,
            self.entry,
            services.host,
            access,
            identify,
            services.spawn,
            self._redact,
            self._review_listing,
        )
        agent = connector.connect(replace(report, tools=card.tools), link)
        description = self.entry.description or report.card.description
        shown = replace(agent.card, name=report.card.name, description=description)
        self._usable_tools = card.tools
        self.agent = RedactedAgent(agent, shown, self._secrets)
        self.on_change()

    def _redact(self, text: str, user: Asker | None) -> str:
        return str(hidden(text, self._secrets.sent_for(user)))

    def _access(self, origin: str, schemes: Sequence[Scheme]) -> Access:
        entry = self.entry
        trusted = self.by_operator and origin in map(origin_of, (entry.url, entry.endpoint or entry.url))
        credential = None
        auth = entry.auth
        if auth is None and any(isinstance(scheme, ResourceScheme) for scheme in schemes):
            auth = AuthorizationCodeAuth()  # Such a server says all that is needed for users to sign in.
        if auth:
            links = self.services.links.of(self.key)
            credential = build_credential(
                auth, schemes, self.services.http, trusted=self.by_operator, origin=origin, links=links
            )
            credential = NotedCredential(credential, self._secrets)
        return Access(origin, trusted, credential, entry.connect_timeout, entry.idle_timeout)

    def _identity_headers(self, endpoint: str, request: Request) -> Mapping[str, str]:
        """Return the headers that say who is asking."""
        token = self.services.keyring.sign(
            request.asker,
            issuer=self.services.public_url,
            audience=endpoint,
            approver=request.decision.by if request.decision else None,
            by_operator=self.by_operator,
        )
        headers = {IDENTITY_HEADER: token}
        if self.entry.secret and self._uses_shared_secret:
            headers |= plain_headers(self.entry.secret.get_secret_value(), request.asker) or {}
        return headers
