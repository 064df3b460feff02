"""A finished turn, an approval and a question, as messages."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.core.events import Notice, Source, Turn
from trunkline.core.extensions import DATA_CONTEXT
from trunkline.core.provenance import worded_age
from trunkline.core.text import clipped, plain
from trunkline.core.translation import _
from trunkline.doors.messaging.replies import Button, DataSource, Reply, TextBox
from trunkline.doors.messaging.splitting import split_markdown
from trunkline.hub.messaging.prompts import ApprovalView

MAX_FACTS = 8
MAX_NOTES = 10
"""How many notices and sources one message has."""

_PUBLIC_KINDS = (
    "caveat",
    "definition",
    "unsourced",
    "failure",
    "tool_error",
    "empty",
    "background",
    "interrupted",
    "stopped",
)
_SENT_APART = ("approval", "question", "file")


def shown_notices(turn: Turn, is_public: bool) -> list[Notice]:
    """List the notices that go with the answer. Others read only those that qualify it."""
    notices = [each for each in turn.notices if each.kind == "stopped" or each.text not in turn.answer]
    if not is_public:
        return [each for each in notices if each.kind not in _SENT_APART]
    public = [each for each in notices if each.kind in _PUBLIC_KINDS]
    # A warning may be about the asker's budget, or may say that the answer is incomplete.
    if any(each.kind == "warning" for each in notices):
        public.append(Notice("warning", _("This answer came with a warning, which only its asker sees.")))
    return public


def questions_of(turn: Turn) -> list[str]:
    return [notice.text for notice in turn.notices if notice.kind == "question"]


def data_sources(sources: Sequence[Source], now: float, limit: int) -> list[DataSource]:
    """Each takes at most `limit` characters."""
    return [_data_source(source, now, limit) for source in sources if source.uri == DATA_CONTEXT]


def _data_source(source: Source, now: float, limit: int) -> DataSource:
    envelope = source.payload
    facts = [(entry["source"], worded_age(entry, now)) for entry in envelope.get("lineage", [])]
    facts += [(meaning["term"], meaning["definition"]) for meaning in envelope.get("semantics", [])]
    room = min(limit // (4 * MAX_FACTS), 300)
    title = _("Data source: {agent}", agent=source.agent) if source.agent else _("Data source")
    return DataSource(
        clipped(title, 100),
        [(clipped(label, room), clipped(text, room)) for label, text in facts[:MAX_FACTS]],
        clipped(envelope.get("query", {}).get("text", ""), limit // 3),
    )


def packed(text: str, notices: Sequence[Notice], sources: Sequence[DataSource], limit: int) -> list[Reply]:
    """Put an answer and its notes into as few messages as hold them."""
    replies = [Reply(part) for part in split_markdown(text, limit)]
    pieces = [Notice(notice.kind, part) for notice in notices for part in split_markdown(notice.text, limit)]
    notes: list[Notice | DataSource] = [*pieces, *sources]
    for note in notes:
        if not (replies and _has_room(replies[-1], note, limit)):
            replies.append(Reply())
        if isinstance(note, Notice):
            replies[-1].notices.append(note)
        else:
            replies[-1].sources.append(note)
    return replies


def _has_room(reply: Reply, note: Notice | DataSource, limit: int) -> bool:
    notes: list[Notice | DataSource] = [*reply.notices, *reply.sources, note]
    return len(notes) <= MAX_NOTES and len(reply.text) + sum(map(_length, notes)) <= limit


def _length(note: Notice | DataSource) -> int:
    if isinstance(note, Notice):
        return len(note.text)
    return len(note.title) + len(note.query) + sum(len(label) + len(text) for label, text in note.facts)


def question_messages(thread_id: str, turn: Turn, number: int, limit: int) -> list[Reply]:
    question = questions_of(turn)[number]
    is_said = question.strip() in turn.answer
    *first, last = packed(_("What is your answer?") if is_said else question, (), (), limit)
    box = TextBox(_("Your answer"), f"answer:{thread_id}:{turn.turn_id}:{number}", _("Send"))
    return [*first, replace(last, text_box=box)]


def approval_message(view: ApprovalView, limit: int, public_url: str) -> Reply:
    """Show an approval as it stands. It has buttons only while it waits."""
    approval = view.approval
    summary = plain(clipped(approval.summary, limit // 8))
    notices = [Notice("outcome", clipped(view.worded_outcome, limit // 8))] if view.outcome else []
    if view.state != "pending":
        return Reply(f"**{_final_heading(view.state)}** {summary}", notices)
    action = view.action.replace("`", "\\u0060")
    is_whole = len(action) <= limit // 3 and len(approval.summary) <= limit // 8
    text = f"**{_waiting_heading(view)}** {summary}\n\n```\n{clipped(action, limit // 3)}\n```"
    subject = f"{view.thread_id}:{approval.id}"
    if view.is_own and approval.role:
        return Reply(text, notices, buttons=[Button(_("Withdraw"), f"withdraw:{subject}")])
    approve = Button(_("Approve"), f"approve:{subject}", style="primary")
    if not is_whole:  # Nobody may approve what they were not shown.
        notices.append(Notice("warning", _("This is too long to show here, so approve it in the hub.")))
        approve = Button(
            _("Open the hub"), url=public_url + (f"/threads/{view.thread_id}" if view.is_own else "")
        )
    return Reply(text, notices, buttons=[approve, Button(_("Decline"), f"decline:{subject}", style="danger")])


def _waiting_heading(view: ApprovalView) -> str:
    if view.is_own and view.approval.role:
        return _("Waiting for approval by {role}:", role=plain(view.approval.role))
    if view.asked_by and not view.is_own:
        return _("{person} asks for your approval:", person=plain(view.asked_by))
    return _("Approval needed:")


def _final_heading(state: str) -> str:
    headings = {
        "approved": _("Approved:"),
        "declined": _("Declined:"),
        "withdrawn": _("Withdrawn:"),
        "expired": _("Expired:"),
    }
    return headings.get(state, _("No longer waiting:"))
