"""Encrypting secrets at rest, with a key that is kept outside the database."""

import hmac
import os
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from trunkline.core.errors import ConfigError

KEY_VARIABLE = "TRUNKLINE_SECRET_KEY"
OLD_KEYS_VARIABLE = "TRUNKLINE_OLD_SECRET_KEYS"
MIN_KEY_LENGTH = 20
_NONCE_BYTES = 12


class CannotUnseal(ConfigError):
    """The text was changed, or sealed with another key."""


def new_key() -> str:
    return secrets.token_urlsafe(32)


def given_key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


class Vault:
    """AES-256-GCM. It seals with the first key, and unseals with any."""

    def __init__(self, key: str, *old_keys: str) -> None:
        self._ciphers = [
            AESGCM(hmac.digest(os.fsencode(each), b"trunkline vault", "sha256")) for each in (key, *old_keys)
        ]
        self._hashing_key = hmac.digest(os.fsencode(key), b"trunkline fingerprint", "sha256")

    @classmethod
    def load(cls, key_file: Path | None) -> "Vault":
        """Take the key from the environment, or else from `key_file` (made if need be), or make one up."""
        key = given_key() or (_key_in(key_file) if key_file else new_key())
        if len(key) < MIN_KEY_LENGTH:
            source = KEY_VARIABLE if given_key() else f"The key in {key_file}"
            raise ConfigError(
                f"{source} is too short: it needs {MIN_KEY_LENGTH} or more random characters. "
                "Make one with: openssl rand -base64 32"
            )
        old = os.environ.get(OLD_KEYS_VARIABLE, "")
        # The whole value is tried too, since a key may have a comma in it.
        return cls(key, *filter(None, (each.strip() for each in {old, *old.split(",")})))

    def fingerprint(self, secret: bytes) -> str:
        """Make a hash against which nobody without the key can test a guess."""
        return hmac.digest(self._hashing_key, secret, "sha256")[:16].hex()

    def seal(self, text: str) -> str:
        nonce = os.urandom(_NONCE_BYTES)
        return urlsafe_b64encode(nonce + self._ciphers[0].encrypt(nonce, text.encode(), None)).decode()

    def unseal(self, sealed: str) -> str:
        for cipher in self._ciphers:
            with suppress(InvalidTag, ValueError):
                raw = urlsafe_b64decode(sealed)
                return cipher.decrypt(raw[:_NONCE_BYTES], raw[_NONCE_BYTES:], None).decode()
        raise CannotUnseal("A stored secret cannot be read: it is damaged, or was sealed with another key.")


def _key_in(file: Path) -> str:
    try:
        if not file.exists():
            _create(file)
        return file.read_text("utf-8-sig").strip()
    except OSError as error:
        raise ConfigError(f"Cannot use the key file {file}: {error.strerror}. Set {KEY_VARIABLE}.") from None
    except UnicodeError:
        raise ConfigError(f"The key file {file} is not UTF-8 text.") from None


def _create(file: Path) -> None:
    """Create the key file whole, private and on disk, or not at all. The first process to try wins."""
    with NamedTemporaryFile("w", dir=file.parent, prefix=f".{file.name}.") as draft:
        draft.write(new_key() + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, file)
    if os.name == "posix":
        folder = os.open(file.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
