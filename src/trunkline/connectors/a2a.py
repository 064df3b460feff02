"""An agent that publishes an A2A card."""

import re

from yarl import URL

from trunkline.a2a.client.addresses import names_a_card
from trunkline.a2a.client.agent import RemoteAgent
from trunkline.a2a.client.cards import read_card
from trunkline.a2a.client.fetch import Fetched, fetch_card
from trunkline.connectors.base import AgentReport, Link, UrlConnector, unusable
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.agents import Agent
from trunkline.core.translation import lazy
from trunkline.net.http import Access, Http

_ONLY_ON_CARDS = re.compile(rb'"(skills|url|endpoint|supported_?interfaces)"\s*:', re.IGNORECASE)


class A2aConnector(UrlConnector):
    kind = "a2a"
    label = "an A2A agent"
    keys = ("endpoint", "version", "secret", "context_id")
    has_card = True
    has_tasks = True

    async def fetch(
        self, settings: ConnectorSettings, http: Http, access: Access, etag: str | None
    ) -> Fetched:
        return await fetch_card(http, settings.url, access, etag)

    def read(self, raw: bytes, source: str, settings: ConnectorSettings) -> AgentReport:
        read = read_card(raw, source, settings)
        if not read.usable:
            raise unusable(lazy("its card is not usable: {problems}", problems=" ".join(read.problems)))
        dialect = read.dialect.name
        report = AgentReport(
            read.card, read.endpoint, dialect, read.streaming, read.auth, warnings=read.warnings, parsed=read
        )
        # The root of many an API answers with its name and version.
        report.is_guess = not names_a_card(URL(source)) and not _ONLY_ON_CARDS.search(raw)
        return report

    def connect(self, report: AgentReport, link: Link) -> Agent:
        pinned = bool(link.settings.version)
        return RemoteAgent(report.parsed, link.host.http, link.access, identify=link.identify, pinned=pinned)
