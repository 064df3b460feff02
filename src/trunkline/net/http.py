"""The HTTP client behind every outbound request: address policy, deadlines, size caps and credentials."""

import asyncio
import errno
import socket
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import lru_cache
from ssl import SSLContext
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from trunkline.core.askers import Asker
from trunkline.core.errors import Failed
from trunkline.core.failures import Failure
from trunkline.core.tracing import add_trace_headers
from trunkline.core.translation import lazy
from trunkline.net.policy import AddressPolicy, is_internal
from trunkline.net.resolver import Resolver
from trunkline.net.sse import MAX_EVENT_BYTES, SseEvent, SseParser, too_large

MAX_REDIRECTS = 5
# Below the 5 s after which uvicorn and Node close an idle connection: a request sent into that race
# would have an unknown outcome.
KEEP_ALIVE_SECONDS = 4
REST_SECONDS = 0.08
_THE_REPLY = lazy("the reply")


def origin_of(url: str) -> str:
    """Return the scheme, host and port. Raise `Failed` for anything but a plain http(s) URL."""
    return _origin_of(url.partition("?")[0])


@lru_cache(maxsize=4096)
def _origin_of(url: str) -> str:
    with suppress(ValueError, IndexError):  # yarl raises the latter for an address such as `http://[]@`.
        parsed = URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port is not None:
            return f"{parsed.scheme}://{parsed.host_subcomponent}:{parsed.port}"
    raise Failed(Failure("blocked", lazy("its address is not an http or https URL"), detail=url[:200]))


_cached_url = lru_cache(maxsize=4096)(URL)
_timeout = lru_cache(maxsize=256)(aiohttp.ClientTimeout)


@dataclass(frozen=True, slots=True)
class Proof:
    """What a credential adds to one request."""

    headers: Mapping[str, str]
    query: Mapping[str, str] | None = None
    ssl: SSLContext | None = None


class Credential(ABC):
    @abstractmethod
    async def prove(self, user: Asker | None) -> Proof:
        """Return what to add to a request, or raise `Failed` or `SignInNeeded`."""

    def refused(self, proof: Proof, user: Asker | None) -> bool:
        """Take note of a 401, and return whether a new proof might do better."""
        return False


@dataclass(slots=True)
class CallState:
    """Lets whoever began a call tell whether its trouble lay in reaching the peer."""

    lacks_credential: bool = False
    """The latest request still waits for its credential, or never got it."""
    was_accepted: bool = False
    """The latest request got a status of success, whatever became of the body."""
    awaits_server: bool = False
    """An agent that runs in the hub has had no answer from its server, whatever it has said itself."""


current_call: ContextVar[CallState] = ContextVar("current_call")


class SignInNeeded(Exception):
    """The user has to link their account first."""

    def __init__(self, url: str) -> None:
        self.url = url


@dataclass(frozen=True, slots=True)
class Access:
    """How to reach one peer. Trust, the credential and `private_headers` hold only at `origin`."""

    origin: str = ""
    trusted: bool = False
    """The operator named this origin, so the address policy does not apply to it."""
    credential: Credential | None = None
    connect_timeout: float = 10
    idle_timeout: float = 30


STRANGER = Access()


class _Blocked(OSError):
    """The address policy refused the address that was about to be dialled."""


class Response:
    def __init__(self, raw: aiohttp.ClientResponse, url: str, idle_timeout: float) -> None:
        self.status = raw.status
        self.headers = raw.headers
        self.url = url
        """Where it came from, after any redirects."""
        self.received = 0
        """Bytes read so far, after decompression."""
        self._raw = raw
        self._idle_timeout = idle_timeout
        self._rest = False

    @property
    def is_event_stream(self) -> bool:
        return self.headers.get("Content-Type", "").lower().startswith("text/event-stream")

    @property
    def is_whole(self) -> bool:
        """Whether all of the body has arrived, so that reading on will not wait."""
        return self._raw.content.is_eof()

    @property
    def retry_after(self) -> float | None:
        value = self.headers.get("Retry-After", "").strip()
        if value.replace(".", "", 1).isdecimal():
            return float(value[:12])
        with suppress(ValueError, OverflowError):
            return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
        return None

    async def chunk(self) -> bytes:
        """Return whatever has arrived, decompressed. At the end of the body, that is empty."""
        try:
            chunk = await self._raw.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise _broken(error, self._idle_timeout) from error
        self.received += len(chunk)
        return chunk

    async def read(self, limit: int, what: str = _THE_REPLY) -> bytes:
        body = bytearray()
        while chunk := await self.chunk():
            body += chunk
            if len(body) > limit:
                raise too_large(what, limit)
        return bytes(body)

    async def events(self, limit: int = MAX_EVENT_BYTES) -> AsyncGenerator[list[SseEvent], None]:
        """Yield server-sent events, in batches of all that has arrived. A keep-alive gives an empty one."""
        parser = SseParser(limit)
        while chunk := await self.chunk():
            yield parser.feed(chunk)
            if self._rest and len(chunk) < 8192:
                await self._pause()
            self._rest = False
        if last := parser.finish():
            yield last

    def rest(self) -> None:
        """Let chunks gather before the next batch. When text trickles in, wake-ups are the main cost."""
        self._rest = True

    async def _pause(self) -> None:
        transport = self._raw.connection and self._raw.connection.transport
        if transport and transport.is_reading() and not self._raw.content.is_eof():
            transport.pause_reading()
            try:
                await asyncio.sleep(REST_SECONDS)
            finally:
                if not transport.is_closing():
                    transport.resume_reading()


def _broken(error: Exception, idle_timeout: float) -> Failed:
    if isinstance(error, TimeoutError):
        text = lazy("it timed out, having sent nothing for {seconds:g} s", seconds=idle_timeout)
        return Failed(Failure("timeout", text, detail=repr(error)))
    # Some of aiohttp's errors quote the request, with its credentials.
    return Failed(Failure("disconnected", lazy("the connection broke"), detail=type(error).__name__))


def _not_connected(error: aiohttp.ClientError, url: URL, access: Access) -> Failed:
    place = f"{url.host}:{url.port}"
    if isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
        # The error itself would quote the proxy's password.
        what = (
            lazy("answered HTTP {status}", status=error.status)
            if isinstance(error, aiohttp.ClientHttpProxyError)
            else lazy("is down")
        )
        text = lazy("it could not be reached: the proxy in HTTPS_PROXY {what}", what=what)
        return Failed(Failure("unreachable", text, retryable=True, resendable=True, detail=place))
    cause = getattr(error, "os_error", error)
    if isinstance(cause, _Blocked) or _Blocked.__name__ in str(cause):
        text = lazy(
            "{address} is a private address. The operator can list it under network.allow", address=place
        )
        return Failed(Failure("blocked", text))
    detail = f"{place}: {cause!r}"
    if isinstance(error, aiohttp.ClientSSLError):
        text = lazy("its TLS certificate or handshake was not accepted (for a private CA, set SSL_CERT_FILE)")
        return Failed(Failure("unreachable", text, detail=detail))
    if isinstance(error, TimeoutError):
        text = lazy("connecting timed out after {seconds:g} s", seconds=access.connect_timeout)
        return Failed(Failure("unreachable", text, retryable=True, detail=place))
    text = lazy("it could not be reached")
    return Failed(Failure("unreachable", text, retryable=True, resendable=True, detail=detail))


class Http:
    """The client. It raises only `Failed` and `SignInNeeded`, and leaves any status to the caller."""

    def __init__(self, policy: AddressPolicy | None = None) -> None:
        self._policy = policy or AddressPolicy()
        self.resolver = Resolver()
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._retired: list[aiohttp.ClientSession] = []
        self._proxy_for = lru_cache(maxsize=1024)(proxy_for)

    @property
    def policy(self) -> AddressPolicy:
        return self._policy

    @policy.setter
    def policy(self, policy: AddressPolicy) -> None:
        self._policy = policy
        # Its pooled connections were checked under the old policy.
        if guarded := self._sessions.pop(True, None):
            self._retired.append(guarded)

    async def __aenter__(self) -> "Http":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._retired += self._sessions.values()
        self._sessions.clear()
        while self._retired:
            await self._retired.pop().close()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: str | URL,
        access: Access = STRANGER,
        *,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        private_headers: Mapping[str, str] | None = None,
        user: Asker | None = None,
        once: bool = False,
        redirects: bool = True,
    ) -> AsyncIterator[Response]:
        """Send a request. A `URL` is sent as it is encoded, and a string is normalized.

        One that is not a plain GET or HEAD follows only a 307 or 308, and only within its origin.
        With `once`, a GET, PUT or DELETE is not repeated when its connection drops.
        """
        only_reads = body is None and method in ("GET", "HEAD")
        call = current_call.get(None) or CallState()
        renewed = False
        for _ in range(MAX_REDIRECTS + 1):
            origin = origin_of(str(url))
            home = origin == access.origin
            credential = access.credential if home else None
            call.lacks_credential = True
            proof = await credential.prove(user) if credential else None
            call.lacks_credential = False
            sent = {**(headers or {}), **(private_headers or {} if home else {})}
            call.was_accepted = False
            raw = await self._send(method, url, access, home, body, sent, proof, once)
            call.was_accepted = raw.status < 300
            try:
                if raw.status == 401 and proof and credential and not renewed:
                    renewed = credential.refused(proof, user)
                    if renewed:
                        continue
                elif redirects and (target := _redirect(raw, url, origin, only_reads)):
                    url = target
                    continue
                yield Response(raw, str(url), access.idle_timeout)
                return
            finally:
                raw.release()
        raise Failed(Failure("protocol", lazy("it redirected more than {limit} times", limit=MAX_REDIRECTS)))

    async def _send(
        self,
        method: str,
        address: str | URL,
        access: Access,
        home: bool,
        body: bytes | None,
        headers: dict[str, str],
        proof: Proof | None,
        once: bool,
    ) -> aiohttp.ClientResponse:
        # A query may hold a key that outlives its agent, so it is not cached.
        url = URL(address) if isinstance(address, URL) or "?" in address else _cached_url(address)
        exempt = (home and access.trusted) or self._policy.allows_name(url.raw_host or "", url.port or 0)
        add_trace_headers(headers)
        if proof:
            headers |= proof.headers
            if proof.query:
                url = url.without_query_params(*proof.query).extend_query(proof.query)
        try:
            return await self._session(guarded=not exempt).request(
                method,
                url,
                data=body,
                headers=headers,
                allow_redirects=False,
                # Behind a proxy the address dialled cannot be judged, so only the operator's origins use it.
                proxy=self._proxy_for(access.origin) if home and access.trusted else None,
                ssl=(proof and proof.ssl) or True,
                timeout=_timeout(connect=access.connect_timeout, sock_read=access.idle_timeout),
                middlewares=(_never_repeated,) if once else None,
            )
        except (
            aiohttp.ClientConnectorError,
            aiohttp.ConnectionTimeoutError,
            aiohttp.ClientHttpProxyError,
        ) as error:
            raise _not_connected(error, url, access) from None
        except ValueError as error:
            text = lazy("its address, or a header for it, is not valid")
            raise Failed(Failure("blocked", text, detail=type(error).__name__)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise _broken(error, access.idle_timeout) from None

    def _session(self, guarded: bool) -> aiohttp.ClientSession:
        if guarded not in self._sessions:
            connector = aiohttp.TCPConnector(
                limit=0,
                resolver=self.resolver,
                keepalive_timeout=KEEP_ALIVE_SECONDS,
                socket_factory=self._guarded_socket if guarded else None,
            )
            self._sessions[guarded] = aiohttp.ClientSession(
                connector=connector, cookie_jar=aiohttp.DummyCookieJar(), headers={"User-Agent": "trunkline"}
            )
        return self._sessions[guarded]

    def _guarded_socket(self, info: tuple[Any, ...]) -> socket.socket:
        """Judge the address really dialled, so that DNS rebinding and odd spellings gain nothing."""
        family, kind, protocol, _, (address, port, *_) = info
        with suppress(ValueError):
            if self._policy.allows_address(address, port):
                return socket.socket(family, kind, protocol)
        raise _Blocked(errno.EACCES, _Blocked.__name__)


async def _never_repeated(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Hide the errors on which aiohttp sends a request with an idempotent method again."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise aiohttp.ClientConnectionError from None


def proxy_for(origin: str) -> URL | None:
    """Find the proxy for an origin. Only TLS is tunnelled, so that the proxy reads no credential."""
    url = URL(origin)
    proxy = url.scheme == "https" and not is_internal(url.host or "") and getproxies().get("https")
    if not proxy or proxy_bypass(f"{url.raw_host}:{url.port}"):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


def _redirect(raw: aiohttp.ClientResponse, url: str | URL, origin: str, only_reads: bool) -> str | None:
    if raw.status not in (301, 302, 303, 307, 308) or "Location" not in raw.headers:
        return None
    try:
        target = str(URL(url).join(URL(raw.headers["Location"])))
    except ValueError:
        return None
    return target if only_reads or (raw.status >= 307 and origin_of(target) == origin) else None
