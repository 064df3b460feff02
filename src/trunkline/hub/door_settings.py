"""The `doors` section of trunkline.yaml: the doors that stay shut until they are set up."""

import re
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field, model_validator
from yarl import URL

from trunkline.config.settings import Settings
from trunkline.net.headers import HeaderSecret, TrimmedSecret
from trunkline.net.urls import WebUrl

_HOST = re.compile(r"[a-z0-9._:-]+")


def _as_origin(text: str) -> str:
    """Write an origin as a browser sends it: in lower case and ASCII, without a default port."""
    if "*" in text:
        raise ValueError("an origin cannot hold `*`. List each site, such as https://intranet.example.com")
    url = URL(text)
    if url.scheme not in ("http", "https") or not _HOST.fullmatch(url.raw_host or ""):
        raise ValueError("write an origin as SCHEME://HOST, such as https://intranet.example.com")
    origin = str(url.origin())
    if url.raw_path != "/" or text.endswith("/") or any(mark in text for mark in "?#@"):
        raise ValueError(f"an origin has no path, trailing slash or user name. Write {origin}")
    return origin


class EmbedSettings(Settings):
    origins: list[Annotated[str, AfterValidator(_as_origin)]] = Field(default_factory=list)
    """The sites that may embed the chat, and call the hub from a browser, such as `https://app.example.com`."""


class SlackSettings(Settings):
    bot_token: HeaderSecret
    """The app's bot token, which begins with `xoxb-`."""
    signing_secret: TrimmedSecret | None = None
    """Verifies what Slack sends to `/slack/events`."""
    app_token: HeaderSecret | None = None
    """For Socket Mode, which needs no public address. It begins with `xapp-`."""
    tenant: str = "default"
    """The tenant whose users may ask."""
    api_url: WebUrl = "https://slack.com/api/"
    """Where Slack's Web API is."""

    @model_validator(mode="after")
    def _can_hear_slack(self) -> "SlackSettings":
        if not (self.signing_secret or self.app_token):
            raise ValueError("set app_token for Socket Mode, or signing_secret for the Events API")
        return self


def _as_guid(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise ValueError(
            "copy the id from Entra. It looks like 00000000-0000-0000-0000-000000000000"
        ) from None


Guid = Annotated[str, AfterValidator(_as_guid)]


class TeamsAddresses(Settings):
    """Addresses in place of those of the cloud."""

    login_url: WebUrl | None = None
    """Entra, which gives the bot its token."""
    openid_url: WebUrl | None = None
    """The OpenID document that names the keys of the Bot Framework."""
    service_url: WebUrl | None = None
    """The Bot Connector, for a notice to someone who has never written to the bot."""


class TeamsSettings(Settings):
    client_id: Guid
    """The bot's application id in Entra."""
    client_secret: TrimmedSecret
    """The value of one of its secrets."""
    directory_id: Guid
    """The Entra directory that the bot is registered in, and whose members may ask."""
    tenant: str = "default"
    """The tenant whose users may ask."""
    cloud: Literal["public", "gcc", "gcc_high", "dod", "china"] = "public"
    """Which of Microsoft's clouds the directory is in."""
    targeted_messages: bool = False
    """Show private answers in the group. It is a preview, and a client may show them to everyone."""
    addresses: TeamsAddresses = Field(default_factory=TeamsAddresses)
    """Addresses in place of the cloud's own, as for a test."""


class DoorSettings(Settings):
    slack: SlackSettings | None = None
    """The assistant in Slack."""
    teams: TeamsSettings | None = None
    """The assistant in Microsoft Teams."""
    embed: EmbedSettings = Field(default_factory=EmbedSettings)
    """The chat in your own web pages."""

    @property
    def messaging(self) -> list[str]:
        """The names of the messaging doors that are set up."""
        return [name for name in ("slack", "teams") if getattr(self, name)]

    def messaging_for(self, tenant: str | None) -> list[str]:
        return [name for name in self.messaging if getattr(self, name).tenant == tenant]
