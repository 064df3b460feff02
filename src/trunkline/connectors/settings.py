"""The keys of an agent's entry that a connector reads."""

from typing import Self

from pydantic import Field, model_validator

from trunkline.a2a.client.cards import MAX_DESCRIPTION
from trunkline.a2a.client.settings import RemoteSettings


class ConnectorSettings(RemoteSettings):
    kind: str | None = None
    """What is at `url`: `a2a`, `openai`, `openapi` or `mcp`. By default the hub finds out."""
    description: str | None = Field(None, max_length=MAX_DESCRIPTION)
    """What it can do, in place of what it says itself. Questions are routed by this and by `examples`."""
    model: str | None = Field(None, max_length=500)
    """For an `openai` agent, the model to ask. It is needed where the server lists several."""
    tools: list[str] | None = None
    """For a kind that offers tools, those that may be used."""
    approval: list[str] | None = None
    """Those of `tools` that wait for the user's approval, although they only read."""
    instructions: str | None = Field(None, max_length=20_000)
    """For a kind that offers tools, what the hub's model is told about using them."""

    @property
    def signs_in_each_user(self) -> bool:
        """Whether the credentials are each user's own, so that the hub's own requests carry none."""
        return False

    @property
    def names_token_source(self) -> bool:
        """Whether the entry says where users' tokens come from, so that discovery may fail."""
        return False

    @property
    def credential_names(self) -> list[str]:
        """The headers and parameters that the entry's credentials fill."""
        return []

    @model_validator(mode="after")
    def _marks_chosen_tools(self) -> Self:
        # A misspelt name would leave the tool that was meant to run unasked.
        if unknown := sorted({*(self.approval or ())} - {*(self.tools or ())}):
            raise ValueError(f"approval names what is not under tools: {', '.join(unknown)}")
        return self
