"""The hub above this one."""

from trunkline.config.settings import Settings
from trunkline.net.urls import WebUrl


class UpperHub(Settings):
    url: WebUrl
    """Its public URL. Its word is taken for who is asking at `/a2a`, and for their role."""
    tenant: str = "default"
    """The tenant of this hub that its users belong to."""
    tenants: tuple[str, ...] = ()
    """If set, only the users of these tenants of the upper hub are let in."""
