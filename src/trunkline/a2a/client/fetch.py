"""Finding and fetching an agent's card."""

import asyncio
import re
from dataclasses import dataclass

from yarl import URL

from trunkline.a2a.client.addresses import base_of, names_a_card
from trunkline.a2a.client.cards import MAX_CARD_BYTES
from trunkline.a2a.client.failures import failure_of_status
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.translation import lazy
from trunkline.net.http import Access, Http, Response, SignInNeeded, origin_of

CARD_SECONDS = 20
_WELL_KNOWN = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_LOOKS_LIKE_A_CARD = re.compile(rb'"(name|skills|url|supportedInterfaces)"\s*:')


@dataclass(frozen=True, slots=True)
class Fetched:
    raw: bytes | None
    """The card, or None if it has not changed since `etag`."""
    url: str
    """Where the card is. Pass it next time."""
    etag: str | None = None
    max_age: float | None = None
    """For how many seconds the server says that it stays fresh."""


async def fetch_card(http: Http, url: str, access: Access, etag: str | None = None) -> Fetched:
    """Fetch the card at `url`, or under it. Raises `Failed`."""
    origin_of(url)
    headers = {"Accept": "application/json", "A2A-Version": "1.0"} | ({"If-None-Match": etag} if etag else {})
    try:
        async with asyncio.timeout(CARD_SECONDS):
            return await _search(http, _candidate_urls(URL(url)), access, headers)
    except TimeoutError:
        text = lazy("fetching its card timed out after {seconds} s", seconds=CARD_SECONDS)
        raise Failed(Failure("timeout", text, retryable=True)) from None
    except SignInNeeded:
        raise Failed(
            Failure("denied", lazy("its card can only be read by a user who has signed in"))
        ) from None


def _candidate_urls(url: URL) -> list[str]:
    """List where the card may be. That is never the host's root, whose card may be another agent's."""
    base = base_of(url).raw_path.rstrip("/")
    known = [str(url.with_path(base + path, encoded=True, keep_query=True)) for path in _WELL_KNOWN]
    if not names_a_card(url):
        return [*known, str(url)]
    return list(dict.fromkeys([str(url), *known])) if url.path.endswith(_WELL_KNOWN) else [str(url)]


async def _search(http: Http, urls: list[str], access: Access, headers: dict[str, str]) -> Fetched:
    denied: Failure | None = None
    unreadable: Fetched | None = None
    for url in urls:
        async with http.request("GET", url, access, headers=headers) as response:
            status = response.status
            etag = response.headers.get("ETag")
            if status == 304 and "If-None-Match" in headers:
                return Fetched(None, url, etag or headers["If-None-Match"], _max_age(response))
            named = names_a_card(URL(url))
            if status == 200 and not response.is_event_stream:
                raw = await response.read(MAX_CARD_BYTES, lazy("its card"))
                etag = etag if etag and etag.isascii() and etag.isprintable() else None
                fetched = Fetched(raw, url, etag, _max_age(response))
                # Many sites answer every path with their home page.
                if _LOOKS_LIKE_A_CARD.search(raw) and not raw.lstrip().startswith(b"<"):
                    return fetched
                unreadable = unreadable or (fetched if named else None)
            elif status in (401, 403):
                text = lazy(
                    "its card needs credentials, or refused those given (HTTP {status})", status=status
                )
                denied = denied or Failure("denied", text)
            elif named and (status >= 500 or status == 429):
                raise Failed(failure_of_status(status, response.retry_after))
    if unreadable and not denied:
        return unreadable
    tried = " or ".join(URL(url).raw_path for url in urls)
    raise Failed(denied or Failure("protocol", lazy("no agent card was found at {tried}", tried=tried)))


def _max_age(response: Response) -> float | None:
    control = response.headers.get("Cache-Control", "").lower()
    if "no-cache" in control or "no-store" in control:
        return 0
    found = re.search(r"\bmax-age=\"?([0-9]{1,9})", control)
    return float(found[1]) if found else None
