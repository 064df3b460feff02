"""Where a remote agent is, and how long to wait for it."""

from typing import Literal

from pydantic import Field, field_validator

from trunkline.a2a.client.addresses import parse_url
from trunkline.config.settings import Settings


class RemoteSettings(Settings):
    url: str
    """The agent's base URL, or the URL of its card."""
    endpoint: str | None = None
    """Where to send messages, in place of the address on the card."""
    version: Literal["1.0", "0.3"] | None = None
    """Speak only this version of A2A. By default the card decides, and the other is tried if it is wrong."""
    connect_timeout: float = Field(10, gt=0)
    """Seconds to wait for a connection."""
    idle_timeout: float = Field(120, gt=0)
    """Seconds of silence after which a connection is given up. A task that still works is followed on."""

    @field_validator("url", "endpoint")
    @classmethod
    def _is_http(cls, given: str | None) -> str | None:
        if given is None:
            return None
        url = parse_url(given.strip())
        if url is None or not url.port:
            raise ValueError("write a full http or https URL, such as https://agents.example.com/orders")
        if url.user or url.password:
            raise ValueError("a URL must not hold a user name or password. Put them under auth")
        return given.strip()

    @field_validator("version", mode="before")
    @classmethod
    def _as_text(cls, given: object) -> object:
        return str(float(given)) if given in (1, 0.3) and isinstance(given, int | float) else given
