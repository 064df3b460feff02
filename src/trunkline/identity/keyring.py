"""The keys that all of a hub's replicas share, and the identity tokens that they sign."""

import hashlib
import hmac
import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import orjson
from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, derive_private_key
from joserfc import jws
from joserfc.jwk import ECKey
from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError
from trunkline.core.events import Json
from trunkline.identity.claims import claims_of
from trunkline.identity.vault import KEY_VARIABLE, OLD_KEYS_VARIABLE, CannotUnseal, Vault, given_key, new_key
from trunkline.net.caching import ExpiringCache
from trunkline.store.database import Database
from trunkline.store.secrets import any_sealed_key, reseal_key, settle_key

TOKEN_SECONDS = 300
REUSE_SECONDS = 120
PSEUDONYMS_KEPT = 4096


class Keyring:
    """The hub's keys. They are stored under the outside key, so changing that one touches no other table."""

    def __init__(self, data_key: str, signing_key: str, pseudonym_key: str) -> None:
        self.vault = Vault(data_key)
        self._signing_seed = signing_key.encode()
        self._signing_key = _derive_key(self._signing_seed)
        self._pseudonym = lru_cache(PSEUDONYMS_KEPT)(partial(_derive_pseudonym, pseudonym_key.encode()))
        self._tokens: ExpiringCache[str] = ExpiringCache()

    @classmethod
    async def open(cls, database: Database, key_file: Path | None) -> "Keyring":
        """Create or load the keys, and move them from an old outside key to the current one."""
        if (database.path or not database.is_sqlite) and not (key_file or given_key()):
            # A key in memory would lock this database for good at the next start.
            raise ConfigError(f"Set {KEY_VARIABLE} to a long random string. It encrypts the stored secrets.")
        is_missing = key_file is not None and not given_key() and not key_file.exists()
        if key_file and is_missing and (sealed := await database.read(any_sealed_key)):
            _find_key_file(key_file, sealed)
        outside = Vault.load(key_file)

        def settle(connection: Connection) -> list[str]:
            keys = []
            for name in ("data", "signing", "pseudonym"):
                key = outside.unseal(settle_key(connection, name, outside.seal(new_key())))
                keys.append(key)
                reseal_key(connection, name, outside.seal(key))
            return keys

        try:
            return cls(*await database.write(settle))
        except CannotUnseal:
            used = KEY_VARIABLE if given_key() or not key_file else key_file
            raise ConfigError(
                f"This database was encrypted with another key than {used}. Set {KEY_VARIABLE} to that key, "
                f"or, to change keys, put it in {OLD_KEYS_VARIABLE}."
            ) from None

    def jwks(self) -> Json:
        public = self._signing_key.as_dict(private=False)
        # The hub's id is a hash of this document, so the order of its fields is fixed.
        return {"keys": [{name: public[name] for name in ("crv", "kty", "x", "y", "kid", "use", "alg")}]}

    def shown_to(self, asker: Asker, agent_key: str, share_identity: bool) -> Asker:
        """Return as much of the user as this agent may know. No two agents see the same id."""
        pseudonym = self._pseudonym(agent_key, asker.tenant, asker.id)
        if not share_identity:
            return Asker(pseudonym, timezone=asker.timezone, locale=asker.locale)
        return Asker(
            pseudonym,
            asker.tenant,
            asker.email,
            asker.role,
            dict(asker.attributes),
            timezone=asker.timezone,
            locale=asker.locale,
            groups=asker.groups,
        )

    def sign_file_link(self, thread_id: str, file_id: str, expires: str) -> str:
        key = hmac.digest(self._signing_seed, b"file links", "sha256")
        return hmac.digest(key, orjson.dumps([thread_id, file_id, expires]), "sha256")[:16].hex()

    def sign(
        self,
        asker: Asker,
        *,
        issuer: str,
        audience: str,
        approver: Asker | None = None,
        by_operator: bool = False,
    ) -> str:
        """Sign a token for the agent at the endpoint `audience`. Pass both people as `shown_to` gives them.

        `by_operator` says that the agent is from the operator's config, not one that a tenant added.
        """
        claims = claims_of(asker) | {"iss": issuer.rstrip("/"), "aud": audience}
        claims["registered_by"] = "operator" if by_operator else "tenant"
        if approver:
            # A long list of groups would not fit twice.
            claims["approver"] = claims_of(
                replace(approver, groups=()) if approver.id == asker.id else approver
            )
        key = orjson.dumps(claims)
        if token := self._tokens.get(key):
            return token
        now = int(time.time())
        header = {"alg": "ES256", "typ": "JWT", "kid": self._signing_key.kid}
        payload = orjson.dumps(claims | {"iat": now, "exp": now + TOKEN_SECONDS})
        token = jws.serialize_compact(header, payload, self._signing_key)
        return self._tokens.put(key, token, now + REUSE_SECONDS)


def _derive_pseudonym(key: bytes, agent_key: str, tenant: str | None, user_id: str) -> str:
    return hmac.digest(key, orjson.dumps([agent_key, tenant, user_id]), "sha256")[:16].hex()


def _derive_key(seed: bytes) -> ECKey:
    """Derive the same P-256 key from the same seed, with its RFC 7638 thumbprint as its id."""
    curve = SECP256R1()
    number = int.from_bytes(hashlib.sha512(seed).digest()) % (curve.group_order - 1) + 1
    key = ECKey.import_key(derive_private_key(number, curve), {"use": "sig", "alg": "ES256"})
    key.ensure_kid()
    return key


def _find_key_file(wanted: Path, sealed: str) -> None:
    """A restored or renamed database needs the key that it had. A new key would only lock it."""
    with suppress(CannotUnseal):
        Vault.load(None).unseal(sealed)
        return  # The operator is moving from an old key to a new file.
    for file in sorted(wanted.parent.glob("*.key")):
        with suppress(ConfigError, OSError):
            Vault.load(file).unseal(sealed)
            wanted.hardlink_to(file)
    if not wanted.exists():
        raise ConfigError(
            f"This database is encrypted, and its key is missing. Copy the hub's .key file to {wanted}, "
            f"or set {KEY_VARIABLE} to its key."
        )
