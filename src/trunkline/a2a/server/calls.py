"""One authenticated HTTP request, and the limits on its body."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from starlette.requests import Request as HttpRequest

from trunkline.core.agents import Agent
from trunkline.core.errors import BadInput, TooLarge, TrunklineError
from trunkline.core.events import Json
from trunkline.core.requests import HistoryMessage
from trunkline.core.tracing import span
from trunkline.identity.gate import Caller
from trunkline.net.bodies import check_shape, parse_json

if TYPE_CHECKING:
    from opentelemetry.trace import Span

MAX_BODY_BYTES = 32 * 2**20
MAX_TEXT_CHARACTERS = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 50_000

_ROLES = ("user", "assistant")


@dataclass(slots=True)
class InboundCall:
    """An authenticated HTTP request to a served agent."""

    http: HttpRequest
    caller: Caller
    agent: Agent
    owner: dict[str, str]
    """The agent and the asker whose tasks it may see."""
    extensions: list[str]
    """The URIs that its headers opt in to."""
    extended_card: Callable[[], Awaitable[Json]] | None
    refusal: TrunklineError | None = None
    """An error that has an HTTP status of its own, which the SDK would not keep."""
    asks: bool = False
    """The latest update of its stream was that the task waits for input."""

    @property
    def is_from_agent_framework(self) -> bool:
        return "agent-framework" in self.http.headers.get("user-agent", "")

    def span(self) -> AbstractContextManager["Span | None"]:
        name = self.agent.card.name
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return span(f"invoke_agent {name}", attributes, kind="SERVER", headers=self.http.headers)


def checked_text(text: str) -> str:
    if "\0" in text:
        raise BadInput("The message holds a NUL character.")
    if len(text) > MAX_TEXT_CHARACTERS:
        raise TooLarge(f"The message's text is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
    return text


def read_history(items: list[Any], text_key: str) -> list[HistoryMessage]:
    """Keep the user's and the assistant's messages, and leave out any other, such as a system message."""
    kept = (item for item in items if isinstance(item, dict) and isinstance(item.get(text_key), str))
    return [HistoryMessage(item["role"], item[text_key]) for item in kept if item.get("role") in _ROLES]


def parse_body(body: bytes) -> Any:
    check_shape(body, MAX_VALUES, MAX_DEPTH)
    return parse_json(body)
