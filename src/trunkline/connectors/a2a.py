"""An agent that publishes an A2A card."""

import re
from dataclasses import replace

from yarl import URL

from trunkline.a2a.client.addresses import names_a_card
from trunkline.a2a.client.agent import RemoteAgent
from trunkline.a2a.client.cards import read_card
from trunkline.a2a.client.fetch import Fetched, fetch_card
from trunkline.connectors.base import AgentReport, Link, UrlConnector, unusable
from trunkline.connectors.settings import ConnectorSettings
from trunkline.core.agents import Agent
from trunkline.core.errors import Failed
from trunkline.core.translation import lazy
from trunkline.net.http import Access, Http, origin_of

_ONLY_ON_CARDS = re.compile(rb'"(skills|url|endpoint|supported_?interfaces)"\s*:', re.IGNORECASE)
_WELL_KNOWN = re.compile(r"/\.well-known/agent(-card)?\.json$")
_KEPT_FOR_ENDPOINT = (
    "its URL needs credentials, which go only to `endpoint`. If it has an A2A card that should get them too, "
    "set `kind: a2a`, or give the card's own URL under /.well-known/"
)


class A2aConnector(UrlConnector):
    kind = "a2a"
    label = "an A2A agent"
    keys = ("endpoint", "version", "secret", "context_id")
    has_card = True
    has_tasks = True

    async def fetch(
        self, settings: ConnectorSettings, http: Http, access: Access, etag: str | None
    ) -> Fetched:
        is_apart = origin_of(settings.endpoint or settings.url) != access.origin
        if access.credential and is_apart and not settings.kind:
            # The credentials are the endpoint's, and the URL may be that of any host that keeps files.
            try:
                return await fetch_card(http, settings.url, replace(access, credential=None), etag)
            except Failed as error:
                if error.failure.kind != "denied":
                    raise
                if not _WELL_KNOWN.search(URL(settings.url).path):
                    raise Failed(replace(error.failure, text=_KEPT_FOR_ENDPOINT)) from None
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
