"""Microsoft Entra's issuers, which name a directory, or stand for any directory."""

import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

from yarl import URL

from trunkline.core.errors import Unauthenticated
from trunkline.core.events import Json
from trunkline.identity.jwts import JwtChecker
from trunkline.net.urls import canonical

GUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
ANY_DIRECTORY = "{tenantid}"
"""Stands for a token's `tid` in the issuer that discovery gives, and in a key's."""

_ISSUER = re.compile(rf"(https?://[^/]+)/(common|organizations|{GUID})(?:/v2\.0)?/?")
_V1_ORIGIN = "https://sts.windows.net"
_V2_ORIGIN = "https://login.microsoftonline.com"


@dataclass(frozen=True, slots=True)
class Authority:
    """It is known by the shape of its URL, since each of Microsoft's clouds has other hosts."""

    origin: str
    directory_id: str | None
    """None for a multi-tenant issuer."""

    @classmethod
    def of(cls, issuer: str) -> "Authority | None":
        if not (found := _ISSUER.fullmatch(issuer)):
            return None
        return cls(found[1], found[2] if re.fullmatch(GUID, found[2]) else None)

    def v2_issuer(self, directory_id: str) -> str:
        origin = _V2_ORIGIN if self.origin == _V1_ORIGIN else self.origin
        return f"{origin}/{directory_id}/v2.0"

    def issues_as(self, issuer: object, directory_id: str) -> bool:
        """Say whether this is the directory's issuer. An API's registration chooses between v1 and v2."""
        is_in_china = (URL(self.origin).host or "").endswith(".cn")
        v1_origin = "https://sts.chinacloudapi.cn" if is_in_china else _V1_ORIGIN
        own = [self.v2_issuer(directory_id), f"{v1_origin}/{directory_id}", f"{self.origin}/{directory_id}"]
        return isinstance(issuer, str) and canonical(issuer) in map(canonical, own)


class EntraChecker(JwtChecker):
    """Ties a token's `tid` to its `iss` and to its key's issuer, since all directories share their keys."""

    def __init__(
        self,
        issuer: str,
        authority: Authority,
        directories: Collection[str],
        audience: str,
        fetch_keys: Callable[[], Awaitable[Json]],
    ) -> None:
        # A v1 token may name the application by its URI.
        audiences = [audience, f"api://{audience}"] if re.fullmatch(GUID, audience) else [audience]
        super().__init__(issuer, audiences, fetch_keys, "the trusted issuer")
        self._authority = authority
        self._directories = [authority.directory_id] if authority.directory_id else directories

    def names_issuer(self, claims: Json) -> bool:
        return self._authority.issues_as(claims.get("iss"), self._directory_of(claims))

    def _check_issuer(self, claims: Json) -> None:
        super()._check_issuer(claims)
        if self._directory_of(claims) not in self._directories:
            raise Unauthenticated(
                f"The token is from the directory {self._directory_of(claims)}, which is not allowed here."
            )

    def _may_sign(self, key: Json, claims: Json) -> bool:
        if "issuer" not in key:
            return True
        directory_id = self._directory_of(claims)
        issuer = str(key["issuer"]).lower().replace(ANY_DIRECTORY, directory_id)
        return self._authority.issues_as(issuer, directory_id)

    def _directory_of(self, claims: Json) -> str:
        """Tokens of Azure AD B2C, whose issuer has the same shape, have no `tid`."""
        named = str(claims.get("tid"))
        return named if re.fullmatch(GUID, named) else self._authority.directory_id or "(none)"
