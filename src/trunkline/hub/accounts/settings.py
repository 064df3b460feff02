"""The `auth` section of a config file."""

from typing import Literal

from trunkline.core.settings import Settings


class AccountSettings(Settings):
    mode: Literal["accounts", "none"] = "accounts"
    """`none` has one local user and no sign-in, and listens on loopback only."""
