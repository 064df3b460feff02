"""Verifying JWTs against the keys that their issuer publishes."""

import logging
import math
import reprlib
import time
from base64 import urlsafe_b64decode
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

import orjson
from joserfc import jwk, jws
from joserfc.errors import JoseError

from trunkline.core.clocks import SteadyClock
from trunkline.core.errors import Failed, Unauthenticated, Unavailable
from trunkline.core.events import Json
from trunkline.net.caching import ExpiringCache, SingleFlight
from trunkline.net.urls import canonical

log = logging.getLogger(__name__)

MAX_TOKEN_LENGTH = 60_000  # room for a thousand groups, within the 64 KiB of headers that uvicorn takes
MAX_KEYS = 100
CLOCK_SKEW_SECONDS = 30
KEYS_FRESH_SECONDS = 300
KEYS_STALE_SECONDS = 3600
"""How long the last good keys serve while their issuer is down."""
REFETCH_SECONDS = 5

# No HMAC: a published key would be its secret.
ALGORITHMS = (
    *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    *("EdDSA", "Ed25519"),
)


def _quoted(value: Any) -> str:
    """Quote a stranger's value briefly, however long or deep it is."""
    return repr(value[:200]) if isinstance(value, str) else reprlib.repr(value)


class _PublishedKeys:
    def __init__(self, issuer: str, fetch: Callable[[], Awaitable[Json]], max_keys: int) -> None:
        self._issuer = issuer
        self._fetch = fetch
        self._max_keys = max_keys
        self._keys: list[Json] = []
        self._fetched = -math.inf
        self._next_try = -math.inf
        self._clock = SteadyClock()
        self._problem = ""
        self._fetching: SingleFlight[None] = SingleFlight()

    async def named(self, kid: Any) -> list[Json]:
        keys = self._matching(kid)
        if keys and self._problem:
            self._fetching.start(None, self._refetch)  # nobody waits again for an issuer that is down
        elif not keys or self._clock.now() > self._fetched + KEYS_FRESH_SECONDS:
            await self._fetching.run(None, self._refetch)
            keys = self._matching(kid)
        if self._problem and not keys:
            raise Unavailable(f"The token cannot be checked with {self._issuer}, since {self._problem}.")
        return keys

    def _matching(self, kid: Any) -> list[Json]:
        usable = self._keys if self._clock.now() < self._fetched + KEYS_STALE_SECONDS else []
        return [key for key in usable if kid in (None, key.get("kid"))]

    async def _refetch(self) -> None:
        if self._clock.now() < self._next_try:
            return
        try:
            keys = (await self._fetch()).get("keys")
            self._problem = "" if isinstance(keys, list) else "its JWKS has no list of keys"
        except Failed as error:
            keys = None
            self._problem = error.failure.text
        # Anyone can make up a key id, so looking for one is rationed. A first success starts no wait.
        if self._problem or self._fetched > 0:
            self._next_try = self._clock.now() + (REFETCH_SECONDS if self._keys else 1)
        if isinstance(keys, list):
            self._keys = [key for key in keys[: self._max_keys] if isinstance(key, dict)]
            self._fetched = self._clock.now()
        else:
            log.warning("Cannot fetch the keys of %r: %r", self._issuer, self._problem)


class JwtChecker:
    """Checks signature, issuer, audience and time. `setting` is what a refusal calls the issuer."""

    def __init__(
        self,
        issuer: str,
        audiences: Sequence[str],
        fetch_keys: Callable[[], Awaitable[Json]],
        setting: str,
        *,
        needs_subject: bool = True,
        max_keys: int = MAX_KEYS,
    ) -> None:
        self._issuer = issuer
        self._audiences = audiences
        self._setting = setting
        self._needs_subject = needs_subject
        self._keys = _PublishedKeys(issuer, fetch_keys, max_keys)
        self._verified: ExpiringCache[Json] = ExpiringCache()

    async def claims(self, token: str) -> Json:
        """Return the claims, or raise `Unauthenticated`, or `Unavailable` if the keys cannot be had."""
        if claims := self._verified.get(token):
            return claims
        header, claims = unverified(token)
        if header.get("alg") not in ALGORITHMS:
            raise Unauthenticated(
                f"The token is signed with {_quoted(header.get('alg'))}. "
                "Only public-key algorithms, such as RS256 and ES256, are accepted."
            )
        self._check_issuer(claims)
        keys = await self._keys.named(header.get("kid"))
        if not any(self._may_sign(key, claims) and _signed_by(key, token, header) for key in keys):
            raise Unauthenticated(f"The token is not signed by a key that {self._issuer} publishes.")
        self._check_audience(claims.get("aud"))
        _check_times(claims)
        subject = claims.get("sub")
        if self._needs_subject and not (isinstance(subject, str) and subject and subject.isprintable()):
            raise Unauthenticated("The token names no subject (sub).")
        # Not for longer than the keys, so that withdrawing a key ends its tokens.
        return self._verified.put(token, claims, min(claims["exp"], time.time() + KEYS_FRESH_SECONDS))

    def names_issuer(self, claims: Json) -> bool:
        """Say whether claims, which nobody has checked yet, say that they are from this issuer."""
        issuer = claims.get("iss")
        return isinstance(issuer, str) and canonical(issuer) == canonical(self._issuer)

    def _check_issuer(self, claims: Json) -> None:
        if not self.names_issuer(claims):
            raise Unauthenticated(
                f"The token is from {_quoted(claims.get('iss'))}, but {self._setting} is {self._issuer!r}."
            )

    def _may_sign(self, key: Json, claims: Json) -> bool:
        return True

    def _check_audience(self, named: Any) -> None:
        received = [each for each in (named if isinstance(named, list) else [named]) if isinstance(each, str)]
        if set(map(canonical, self._audiences)).isdisjoint(map(canonical, received)):
            raise Unauthenticated(
                f"The token's audience is {_quoted(named)}, but this service answers to "
                f"{' or '.join(map(repr, self._audiences))}. Make the two agree."
            )


def check_length(token: str, limit: int) -> None:
    if len(token) > limit:
        raise Unauthenticated(f"The token is longer than the limit of {limit} characters.")


def unverified(token: str) -> tuple[Json, Json]:
    """Return the header and claims, before anyone has checked them."""
    check_length(token, MAX_TOKEN_LENGTH)
    if token.count(".") == 2:
        with suppress(ValueError):
            header, claims = (orjson.loads(urlsafe_b64decode(part + "==")) for part in token.split(".")[:2])
            if isinstance(header, dict) and isinstance(claims, dict):
                return header, claims
    raise Unauthenticated("The token is not a signed JWT.")


def _signed_by(key: Json, token: str, header: Json) -> bool:
    # Providers put fields of their own in the header, and whole certificates.
    registry = jws.JWSRegistry(algorithms=[header["alg"]], strict_check_header=False)
    registry.max_header_length = MAX_TOKEN_LENGTH
    try:
        jws.deserialize_compact(token, jwk.import_key(key), registry=registry)
    except (JoseError, ValueError, TypeError, KeyError, RecursionError):
        return False
    return True


def _check_times(claims: Json) -> None:
    now = time.time()
    expires = claims.get("exp")
    begins = claims.get("nbf", 0)
    if not isinstance(expires, int | float) or not isinstance(begins, int | float):
        raise Unauthenticated("The token has no expiry time (exp), or a time in it is not a number.")
    if now > expires + CLOCK_SKEW_SECONDS:
        raise Unauthenticated(
            f"The token expired {now - expires:.0f} s ago. Get a new one, or check the clocks."
        )
    if now < begins - CLOCK_SKEW_SECONDS:
        raise Unauthenticated(f"The token is not valid for another {begins - now:.0f} s. Check the clocks.")
