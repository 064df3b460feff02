"""What may go into a request's headers."""

import re
from typing import Annotated

from pydantic import AfterValidator, SecretStr

from trunkline.core.extensions import IDENTITY_HEADER

MAX_VALUE_LENGTH = 16_384

_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]{1,200}", re.ASCII)
_RESERVED = {
    *("host", "connection", "upgrade", "expect", "te", "trailer", "transfer-encoding"),
    *("content-length", "content-type", "content-encoding", IDENTITY_HEADER.lower()),
}


def is_header_name(name: str) -> bool:
    """Say whether a credential may use this name: it is well formed, and does not frame the request."""
    return bool(_NAME.fullmatch(name)) and name.lower() not in _RESERVED


def is_header_value(value: str) -> bool:
    return bool(value.strip()) and len(value) <= MAX_VALUE_LENGTH and value.isascii() and value.isprintable()


def _checked_name(name: str) -> str:
    if not is_header_name(name):
        raise ValueError("a credential cannot go under this header name")
    return name


def _trimmed(secret: SecretStr) -> SecretStr:
    value = secret.get_secret_value().strip()  # One read from a file ends in a newline.
    if not value:
        raise ValueError("it is empty")
    return SecretStr(value)


def _checked_secret(secret: SecretStr) -> SecretStr:
    if not is_header_value(secret.get_secret_value()):
        raise ValueError(
            f"it goes into a header, so it must be one line of at most {MAX_VALUE_LENGTH} ASCII characters"
        )
    return secret


HeaderName = Annotated[str, AfterValidator(_checked_name)]
TrimmedSecret = Annotated[SecretStr, AfterValidator(_trimmed)]
HeaderSecret = Annotated[TrimmedSecret, AfterValidator(_checked_secret)]
