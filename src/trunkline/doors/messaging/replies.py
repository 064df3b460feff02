"""What a door shows. An agent may have written any of these texts, so none may ping, unfurl or pose."""

from dataclasses import dataclass, field
from typing import Literal

from trunkline.core.events import Notice, Outcome


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    value: str = ""
    """Comes back in a `Click`. It has at most 500 characters."""
    url: str = ""
    """With this, the button only opens a page. The door ignores its click."""
    style: Literal["default", "primary", "danger"] = "default"


@dataclass(frozen=True, slots=True)
class TextBox:
    """Takes the answer to a question. What is typed comes back in a `Click`."""

    label: str
    value: str
    send_label: str


@dataclass(frozen=True, slots=True)
class DataSource:
    """Where an agent's figures come from, in plain text in the user's language."""

    title: str
    facts: list[tuple[str, str]] = field(default_factory=list)
    """Labels and their texts, such as a table and its age."""
    query: str = ""


@dataclass(frozen=True, slots=True)
class Reply:
    """One message. Its text, notices and sources together fit in `Platform.max_characters`."""

    text: str = ""
    """Markdown, which may have tables and code."""
    notices: list[Notice] = field(default_factory=list)
    """The hub's own words, in Markdown, to be set apart from the text."""
    sources: list[DataSource] = field(default_factory=list)
    buttons: list[Button] = field(default_factory=list)
    text_box: TextBox | None = None
    thumbs: str = ""
    """If set, the platform's own thumbs are shown. Their values are this, followed by `:up` or `:down`."""


@dataclass(frozen=True, slots=True)
class Step:
    """One call to an agent or a tool."""

    id: str
    name: str
    progress: str = ""
    """One short line."""
    outcome: Outcome | None = None
    """None while it runs."""

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "stopped", "unknown")


@dataclass(frozen=True, slots=True)
class Draft:
    """An answer that is still being written."""

    text: str
    """All the Markdown so far, up to `Platform.max_characters`. It usually grows, but it can be replaced."""
    steps: list[Step] = field(default_factory=list)
    key: str = "draft"
    """Names the answer, for `Platform.find_draft`."""
