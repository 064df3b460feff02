"""Finding an OpenAPI document from a pasted URL, and fetching it with the files that it refers to."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

import orjson
from yarl import URL

from trunkline.a2a.client.addresses import parse_url
from trunkline.a2a.client.failures import failure_of_status
from trunkline.a2a.client.fetch import Fetched
from trunkline.connectors.base import unusable
from trunkline.connectors.openapi.description import absolute_url, describe
from trunkline.connectors.openapi.parsing import parse, refusal
from trunkline.connectors.openapi.references import References
from trunkline.core.blocking import compute
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.net.http import Access, Http, Response

MAX_BYTES = 32 * 2**20
MAX_REFERRED_BYTES = 8 * 2**20
MAX_PAGE_BYTES = 2**20
MAX_FILES = 200
MAX_ROUNDS = 20
FILES_AT_ONCE = 8
LARGE_BYTES = 2**20
LARGE_REFRESH_SECONDS = 3600

_USUAL_PATHS = ("/openapi.json", "/openapi.yaml", "/v3/api-docs", "/swagger/v1/swagger.json", "/swagger.json")
_DOCUMENT_PATH = re.compile(r"(\.json|\.ya?ml|/api-docs|/openapi)/?$", re.IGNORECASE)
_PAGE_PATH = re.compile(r"/(docs|redoc|scalar|swagger(-ui)?)(/index\.html|\.html)?/?$", re.IGNORECASE)
# This is how Swagger UI, Redoc and Scalar are told where the document is.
_LINK_IN_PAGE = re.compile(rb"""\burl["']?\s{0,9}[:=]\s{0,9}["']([^"'\s<>]{1,500})["']""")
_DECLARES_VERSION = re.compile(rb"""(?:^|["'])(?:openapi|swagger)["']?\s{0,9}:\s{0,9}["']?\d""", re.MULTILINE)


def names_a_document(url: URL) -> bool:
    return bool(_DOCUMENT_PATH.search(url.path) or _PAGE_PATH.search(url.path))


@dataclass
class Download:
    """Files that share one limit on their size."""

    http: Http
    access: Access
    limit: int = MAX_BYTES
    received: int = 0

    async def find(self, url: URL, etag: str | None) -> Fetched:
        """Return the document in the form that is stored. Raises `Failed`."""
        headers = {"Accept": "application/json, application/yaml, */*;q=0.8"}
        headers |= {"If-None-Match": etag} if etag else {}
        candidates = _candidates(url)
        failure = None
        for place, candidate in enumerate(candidates):
            async with self.http.request("GET", str(candidate), self.access, headers=headers) as response:
                status = response.status
                if status == 304 and etag:
                    return Fetched(None, str(candidate), etag)
                raw = await self._read(response) if status == 200 and not response.is_event_stream else b""
            if status in (401, 403):
                text = f"its OpenAPI document needs credentials, or refused those given (HTTP {status})"
                failure = failure or Failure("denied", text)
            elif status >= 500 or status == 429:
                failure = failure or failure_of_status(status)
            elif _is_page(raw):
                if candidate == url:
                    linked = _links(raw, URL(response.url))
                    candidates[place + 1 : place + 1] = [each for each in linked if each != url]
            elif fetched := await self._described(raw, response, str(candidate)):
                return fetched
        tried = " or ".join(candidate.raw_path for candidate in candidates[:2])
        raise Failed(failure) if failure else unusable(f"no OpenAPI document was found at {tried}")

    async def _described(self, raw: bytes, response: Response, source: str) -> Fetched | None:
        if not await compute(_DECLARES_VERSION.search, raw):
            return None
        document = await compute(parse, raw)
        if not (isinstance(document, dict) and document.keys() & {"openapi", "swagger"}):
            return None
        # The query may hold a key, which must not be stored or passed on.
        url = str(URL(response.url).with_query(None).with_fragment(None))
        references = References({url: document})
        others = Download(self.http, self.access, MAX_REFERRED_BYTES)
        for _ in range(MAX_ROUNDS):
            description = await compute(describe, url, references)
            if not references.missing:
                break
            references = References(references.files | await others.fetch_missing(references))
        else:
            raise refusal(f"has references that lead through more than {MAX_ROUNDS} files in a row")
        if not description.operations:
            reasons = "".join(f". In {name}, {why}" for name, why in list(description.left_out.items())[:1])
            raise refusal(f"has no operation that can be used{reasons}")
        is_whole = len(references.files) == 1
        etag = response.headers.get("ETag", "")
        etag = etag if is_whole and etag.isascii() and etag.isprintable() else ""
        max_age = None if is_whole and len(raw) < LARGE_BYTES else LARGE_REFRESH_SECONDS
        return Fetched(orjson.dumps(description), source, etag or None, max_age)

    async def fetch_missing(self, references: References) -> dict[str, Any]:
        urls = sorted(references.missing)
        if len(references.files) + len(urls) > MAX_FILES:
            raise refusal(f"is spread over more than {MAX_FILES} files. Bundle it into one")
        slots = asyncio.Semaphore(FILES_AT_ONCE)

        async def fetch(url: str) -> Any:
            try:
                async with slots, self.http.request("GET", url, self.access) as response:
                    if response.status != 200:
                        raise unusable(f"HTTP {response.status}")
                    raw = await self._read(response)
                return await compute(parse, raw)
            except Failed as error:
                raise refusal(f"has a $ref to {URL(url).path[:200]}, which was not read: {error}") from None

        try:
            async with asyncio.TaskGroup() as group:
                tasks = {url: group.create_task(fetch(url)) for url in urls}
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return {url: task.result() for url, task in tasks.items()}

    async def _read(self, response: Response) -> bytes:
        body = bytearray()
        while chunk := await response.chunk():
            body += chunk
            self.received += len(chunk)
            if self.received > self.limit:
                raise refusal(f"is over the limit of {self.limit // 2**20} MB")
            if len(body) > MAX_PAGE_BYTES and _is_page(body):
                break
        return bytes(body)


def _is_page(body: bytes | bytearray) -> bool:
    return body[:1000].lstrip().startswith(b"<")


def _candidates(url: URL) -> list[URL]:
    """People paste the document, the page that shows it, or the API's base URL."""
    if _DOCUMENT_PATH.search(url.path):
        return [url]
    base = _PAGE_PATH.sub("", url.raw_path).rstrip("/")
    usual = [url.with_path(base + path, encoded=True, keep_query=True) for path in _USUAL_PATHS]
    return [url, *usual] if _PAGE_PATH.search(url.path) else [*usual, url]


def _links(page: bytes, url: URL) -> list[URL]:
    """Only the page's own origin counts, since a fresh Swagger UI links to a sample API."""
    links = []
    for written in _LINK_IN_PAGE.findall(page)[:3]:
        link = parse_url(absolute_url(str(url), written.decode(errors="replace")))
        if link and link.origin() == url.origin():
            links.append(link if link.query else link.with_query(url.query))
    return links
