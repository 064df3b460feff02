"""Replies and drafts as Slack's messages."""

from trunkline.core.events import Json
from trunkline.core.text import clipped
from trunkline.core.translation import _
from trunkline.doors.messaging.replies import Button, DataSource, Draft, Reply, Step
from trunkline.doors.slack.escaping import escaped, literal
from trunkline.doors.slack.rich_text import RichText, plain_text

MAX_TEXT_BYTES = 4000
MAX_SECTION = 3000
MAX_LABEL = 75
MAX_STEP = 150
TEXT_BOX = "text_box"

_WARNINGS = ("failure", "caveat", "unsourced", "tool_error", "interrupted", "warning")
_STEP_MARKS = {"in_progress": "⏳", "complete": "✓", "error": "✗"}


def reply_message(reply: Reply, thread: str) -> Json:
    """Return the `blocks` and `text` of a message."""
    content = RichText([])
    content.add_markdown(reply.text)
    if content.blocks and reply.notices:
        content.blocks.append({"type": "divider"})
    for notice in reply.notices:
        content.add_markdown(f"⚠️ {notice.text}" if notice.kind in _WARNINGS else notice.text)
    for source in reply.sources:
        content.blocks.append(_small_print([_described(source)]))
        if source.query:
            content.add_code(source.query)
    return _message(content.blocks + _controls(reply, thread) + _thumbs(reply, thread))


def unformatted_message(reply: Reply, thread: str) -> Json:
    """Slack has limits that it does not document, and this form is well within them."""
    sources = [f"{_described(source)}\n{source.query}" for source in reply.sources]
    text = "\n\n".join([reply.text, *(notice.text for notice in reply.notices), *sources]).strip()
    text = literal(text)
    pieces = [text[at : at + MAX_SECTION] for at in range(0, len(text), MAX_SECTION)]
    sections = [{"type": "section", "text": _plain(piece, MAX_SECTION)} for piece in pieces]
    return {"blocks": sections + _controls(reply, thread), "text": _notification(text)}


def draft_message(draft: Draft) -> Json:
    content = RichText([])
    if draft.steps:
        content.blocks.append(_small_print([_step_line(step) for step in draft.steps]))
    content.add_markdown(draft.text)
    return _message(content.blocks) if content.blocks else begun_message(draft)


def marked(message: Json, key: str) -> Json:
    """Give a first draft the id by which it can be found again."""
    first, *rest = message["blocks"]
    return message | {"blocks": [first | {"block_id": key}, *rest]}


def begun_message(draft: Draft) -> Json:
    agents = ", ".join(step.name for step in draft.steps)
    return _message([_small_print([_("Asking {agent}", agent=agents) if agents else _("Still working")])])


def task_update(step: Step) -> Json:
    """Show progress in the title, since Slack replaces a task's title and appends to its details."""
    return {"type": "task_update", "id": step.id, "title": _step_title(step), "status": _status(step)}


def thread_of(action_id: str) -> str:
    return action_id.partition("|")[2]


def _message(blocks: list[Json]) -> Json:
    words = "\n".join(filter(None, (plain_text(block) for block in blocks)))
    return {"blocks": blocks, "text": _notification(words)}


def _notification(words: str) -> str:
    """Notifications and screen readers use this in place of the blocks."""
    return escaped(words).encode()[:MAX_TEXT_BYTES].decode(errors="ignore").strip() or "…"


def _plain(text: str, limit: int) -> Json:
    return {"type": "plain_text", "text": clipped(literal(text), limit) or " ", "emoji": False}


def _small_print(lines: list[str]) -> Json:
    return {"type": "context", "elements": [_plain(line, MAX_SECTION) for line in lines]}


def _described(source: DataSource) -> str:
    return "\n".join([source.title, *(f"{label}: {text}" for label, text in source.facts)])


def _controls(reply: Reply, thread: str) -> list[Json]:
    blocks: list[Json] = []
    buttons = reply.buttons
    if box := reply.text_box:
        field = {"type": "plain_text_input", "action_id": TEXT_BOX}
        blocks.append({"type": "input", "label": _plain(box.label, MAX_STEP), "element": field})
        buttons = [Button(box.send_label, box.value, style="primary"), *buttons]
    if buttons:
        # A private answer may stand outside its thread, so each button names the thread itself.
        elements = [_button(button, f"{at}|{thread}") for at, button in enumerate(buttons)]
        blocks.append({"type": "actions", "elements": elements})
    return blocks


def _thumbs(reply: Reply, thread: str) -> list[Json]:
    if not reply.thumbs:
        return []
    element = {
        "type": "feedback_buttons",
        "action_id": f"thumbs|{thread}",
        "positive_button": {"text": _plain(_("Good answer"), MAX_LABEL), "value": f"{reply.thumbs}:up"},
        "negative_button": {"text": _plain(_("Bad answer"), MAX_LABEL), "value": f"{reply.thumbs}:down"},
    }
    return [{"type": "context_actions", "elements": [element]}]


def _button(button: Button, action_id: str) -> Json:
    element = {"type": "button", "action_id": action_id, "text": _plain(button.label, MAX_LABEL)}
    target = {"url": button.url} if button.url else {"value": button.value}
    return element | target | ({} if button.style == "default" else {"style": button.style})


def _status(step: Step) -> str:
    if step.outcome is None:
        return "in_progress"
    return "error" if step.has_failed else "complete"


def _step_title(step: Step) -> str:
    title = f"{step.name}: {step.progress}" if step.progress and step.outcome is None else step.name
    return clipped(literal(" ".join(title.split())), MAX_STEP)


def _step_line(step: Step) -> str:
    return f"{_STEP_MARKS[_status(step)]} {_step_title(step)}"
