"""How a call can fail, and what each kind of failure means for sending it again."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

FailureKind = Literal[
    "unreachable",  # no connection was made
    "busy",  # 429, 503, or the agent's own signal that the failure is transient
    "gateway",  # 502 or 504: the request may have arrived
    "disconnected",  # the connection broke after the request was sent
    "timeout",
    "denied",  # credentials were missing or refused
    "blocked",  # by the address policy
    "rejected",
    "canceled",
    "failed",
    "protocol",  # the reply made no sense
    "too_large",
    "context_full",
    "context_lost",  # the agent has forgotten the conversation
    "limit",  # a budget of the turn ran out
    "storage",
    "internal",
]


@dataclass(slots=True)
class Failure:
    type: ClassVar[str] = "failure"
    kind: FailureKind
    text: str
    """Short and safe to show: a clause, such as "it sent nothing for 60 s"."""
    retryable: bool = False
    """Whether asking again may help."""
    retry_after: float | None = None
    agent: str = ""
    resendable: bool = field(default=False, metadata={"private": True})
    """The request surely had no effect, so it may be sent again without asking anyone."""
    detail: str = field(default="", metadata={"private": True})
    """The raw cause, for the operator only."""

    @property
    def never_arrived(self) -> bool:
        """The request did not get as far as the other side's own code."""
        return self.kind in ("unreachable", "denied", "blocked")

    @property
    def was_turned_away(self) -> bool:
        """The request never arrived, or the other side was too busy to take it."""
        return self.never_arrived or self.kind == "busy"

    @property
    def was_cut_off(self) -> bool:
        """The request was sent and its end was never seen, so it may have been acted on."""
        return self.kind in ("disconnected", "timeout")

    @property
    def may_have_acted(self) -> bool:
        """The request may have changed something, so only a person may decide to send it again."""
        return self.was_cut_off or self.kind == "gateway"

    @property
    def was_abandoned(self) -> bool:
        """This side gave up on the reply, so the other side may still be working."""
        return self.kind in ("timeout", "too_large")

    @property
    def may_have_run(self) -> bool:
        """The other side may have done the work, and charged for it, though no usable reply came."""
        return self.was_cut_off or self.kind in ("protocol", "too_large")

    @property
    def is_network_error(self) -> bool:
        """The connection failed, or a gateway on the way did."""
        return self.kind in ("unreachable", "gateway", "disconnected")

    @property
    def is_transient(self) -> bool:
        """The cause lies in the network or in load, and says nothing about the request."""
        return self.is_network_error or self.kind in ("timeout", "busy")

    @property
    def needs_new_context(self) -> bool:
        """The conversation cannot go on in the context that the request named."""
        return self.kind in ("context_full", "context_lost")

    @property
    def invites_resend(self) -> bool:
        """A caller may send the request again by itself, in the same context or in a new one."""
        return self.resendable or self.kind == "context_full"
