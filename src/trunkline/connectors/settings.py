"""The keys of an agent's entry that a connector reads."""

from pydantic import Field

from trunkline.a2a.client.cards import MAX_DESCRIPTION
from trunkline.a2a.client.settings import RemoteSettings


class ConnectorSettings(RemoteSettings):
    kind: str | None = None
    """What is at `url`: `a2a` or `openai`. By default the hub finds out."""
    description: str | None = Field(None, max_length=MAX_DESCRIPTION)
    """What it can do, in place of what it says itself. Questions are routed by this and by `examples`."""
    model: str | None = Field(None, max_length=500)
    """For an `openai` agent, the model to ask. It is needed where the server lists several."""
    tools: list[str] | None = None
    """For a kind that offers tools, those that may be used."""
    instructions: str | None = Field(None, max_length=20_000)
    """For a kind that offers tools, what the hub's model is told about using them."""

    @property
    def signs_in_each_user(self) -> bool:
        """Whether the credentials are each user's own, so that the hub's own requests carry none."""
        return False
