"""The `notify` section of the config."""

from base64 import b64decode
from email.utils import getaddresses

from pydantic import Field, field_validator
from yarl import URL

from trunkline.config.settings import Settings
from trunkline.hub.accounts.people import is_address
from trunkline.net.urls import WebUrl

MIN_SECRET_BYTES = 16
_URL_FORM = (
    "write it as smtp://USER:PASSWORD@HOST:587 or smtps://USER:PASSWORD@HOST:465, "
    "with signs such as / ? # % in the password percent-encoded"
)


class EmailSettings(Settings):
    url: str = Field(repr=False)
    """`smtp://USER:PASSWORD@HOST:PORT` for STARTTLS, or `smtps://…` for TLS from the start."""
    sender: str
    """The `From` address, with or without a name: `Assistant <assistant@example.com>`."""
    require_tls: bool = True
    """False lets e-mail, with its password links, go unencrypted to a relay that has no STARTTLS."""

    @field_validator("url")
    @classmethod
    def _smtp_url(cls, text: str) -> str:
        try:
            url = URL(text.strip())
        except ValueError:
            raise ValueError(_URL_FORM) from None  # The library's own words may quote the password.
        has_more = url.path.strip("/") or url.query_string or url.fragment
        if url.scheme not in ("smtp", "smtps") or not url.host or has_more:
            raise ValueError(_URL_FORM)
        if bool(url.user) != bool(url.password):
            raise ValueError("give both a user and a password, or neither")
        return text.strip()

    @field_validator("sender")
    @classmethod
    def _one_address(cls, text: str) -> str:
        listed = getaddresses([text])
        if not (text.isprintable() and len(listed) == 1 and is_address(listed[0][1])):
            raise ValueError("write it as an e-mail address, such as assistant@example.com")
        return text


class WebhookSettings(Settings):
    url: WebUrl = Field(repr=False)
    """Where each event is posted."""
    secret: str = Field(repr=False)
    """`whsec_` and a key in base64, as Standard Webhooks has it."""
    tenants: tuple[str, ...] = ()
    """If set, only these tenants' events are posted."""

    @field_validator("secret")
    @classmethod
    def _long_key(cls, secret: str) -> str:
        if len(_decoded(secret)) < MIN_SECRET_BYTES:
            raise ValueError(
                f"write it as whsec_ and {MIN_SECRET_BYTES} or more random bytes in base64. "
                "Make one with: echo whsec_$(openssl rand -base64 32)"
            )
        return secret

    @property
    def key(self) -> bytes:
        return _decoded(self.secret)


class NotifySettings(Settings):
    email: EmailSettings | None = None
    """The mail server for notifications, invitations and password resets."""
    webhook: WebhookSettings | None = None
    """The operator's receiver of signed events."""


def _decoded(secret: str) -> bytes:
    text = secret.strip().removeprefix("whsec_").rstrip("=")
    try:
        return b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return b""
