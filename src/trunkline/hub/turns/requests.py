"""What a turn was asked to do, in a form that another process can take over."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from trunkline.core.askers import Asker
from trunkline.core.errors import BadInput, TooLarge
from trunkline.core.event_json import as_json
from trunkline.core.events import File, Json
from trunkline.core.records import load_record
from trunkline.core.requests import Decision
from trunkline.core.translation import _
from trunkline.store.schema import encode

MAX_MESSAGE_CHARACTERS = 100_000
MAX_FILES = 10
MAX_FILE_BYTES = 5 * 2**20
"""For all of a message's files together."""


@dataclass(frozen=True, slots=True)
class PendingAction:
    """Where an action waits for approval."""

    agent_key: str
    """Empty for the assistant's own tools."""
    context_id: str | None
    task_id: str | None
    action_id: str
    digest: str
    job_id: str = ""
    """The turn whose request goes on once this is decided, if any does."""
    is_final: bool = False
    """The model expects the agent's answer to settle that request."""

    @property
    def task(self) -> tuple[str, str | None]:
        return self.agent_key, self.task_id


@dataclass(frozen=True, slots=True)
class ApprovalDecision:
    approval_id: str
    action: PendingAction
    approve: bool
    by: Asker
    role: str | None = None
    """The role that the approval asked for."""

    def passed_on(self, by: Asker) -> Decision:
        """Return the decision as whoever holds the action is told it."""
        return Decision(self.action.action_id, self.action.digest, self.approve, by)


@dataclass(frozen=True, slots=True)
class TurnRequest:
    user: Asker
    message: str = ""
    agent: str | None = None
    """The one agent to talk to, with no routing."""
    files: Sequence[File] = ()
    route: Sequence[str] = ()
    instructions: str = ""
    """What the user's client adds, such as a system message."""
    response_format: Json | None = None
    decision: ApprovalDecision | None = None
    job_id: str = ""
    """The earlier turn whose request this one goes on with."""

    @property
    def decision_for_agent(self) -> ApprovalDecision | None:
        """The decision, if the action waits at an agent and not at one of the assistant's own tools."""
        return self.decision if self.decision and self.decision.action.agent_key else None

    def dump(self) -> str:
        """All but the message and the files' content, which have their own places, and the user's token."""
        decision = self.decision and (self.decision.approval_id, self.decision.action, self.decision.approve)
        return encode(
            {
                "user": dump_asker(self.user),
                "agent": self.agent,
                "files": list(map(as_json, self.files)),
                "route": self.route,
                "instructions": self.instructions,
                "response_format": self.response_format,
                "job_id": self.job_id,
                "verdict": decision,
                "by": self.decision and dump_asker(self.decision.by),
                "by_role": self.decision and self.decision.role,
            }
        )

    @classmethod
    def load(cls, stored: str, message: str) -> "TurnRequest":
        fields = orjson.loads(stored)
        decision = None
        if fields["verdict"]:
            approval_id, action, approve = fields["verdict"]
            by = load_record(Asker, fields["by"])
            decision = ApprovalDecision(
                approval_id, load_record(PendingAction, action), approve, by, fields.get("by_role")
            )
        return cls(
            load_record(Asker, fields["user"]),
            message,
            fields["agent"],
            [load_record(File, file) for file in fields["files"]],
            fields["route"],
            fields["instructions"],
            fields.get("response_format"),
            decision,
            fields.get("job_id", ""),
        )


def dump_asker(user: Asker) -> Json:
    names = ("id", "tenant", "email", "role", "groups", "key_id", "timezone", "locale")
    return {name: getattr(user, name) for name in names} | {"attributes": dict(user.attributes)}


def check_text(text: str, what: str) -> None:
    """Refuse what no database or wire can hold."""
    if "\0" in text:
        raise BadInput(f"The {what} holds a NUL character.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadInput(f"The {what} holds a lone surrogate, which is not valid Unicode.") from None


def too_many_files() -> str:
    return _(
        "A message may have {count} files, of {megabytes} MB together.",
        count=MAX_FILES,
        megabytes=MAX_FILE_BYTES // 2**20,
    )


def check_message(message: str, files: Sequence[File]) -> None:
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise TooLarge(
            _(
                "The message has {count:,} characters. The limit is {limit:,}.",
                count=len(message),
                limit=MAX_MESSAGE_CHARACTERS,
            )
        )
    if not message.strip():
        raise BadInput(_("The message is empty."))
    check_text(message, "message")
    if len(files) > MAX_FILES or sum(len(file.content) for file in files) > MAX_FILE_BYTES:
        raise TooLarge(too_many_files())
    for file in files:
        check_text(file.name + file.media_type, "name or type of a file")
    if len({file.name for file in files}) < len(files):
        raise BadInput(_("Two of the files have the same name. Rename one."))
