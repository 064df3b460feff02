"""Replies and drafts as Teams messages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import orjson
from microsoft_teams.api.activities.message.message import MessageActivityInput
from microsoft_teams.api.models.attachment.attachment import Attachment

from trunkline.core.events import Json
from trunkline.core.text import clipped, plain
from trunkline.core.translation import _
from trunkline.doors.messaging.blocks import Block, Paragraph, Span, Table, blocks_of
from trunkline.doors.messaging.replies import Draft, Reply, Step
from trunkline.doors.teams.cards import card
from trunkline.doors.teams.text import as_text, leading_paragraphs

MAX_CHARACTERS = 6000
MAX_BYTES = 80_000
"""Teams counts a message in UTF-16 and refuses it near 100 KB. Microsoft advises keeping to 80."""
MAX_SUMMARY_CHARACTERS = 80

_CARD_TYPE = "application/vnd.microsoft.card.adaptive"
_NO_TAGS = str.maketrans("<>\n", "   ")


def message(reply: Reply, is_targeted: bool = False) -> MessageActivityInput:
    """Make either text or one card. Teams would split a message with both, and then could not change it."""
    for activity in _forms(reply, is_targeted):
        if fits(activity):
            break
    return _with_thumbs(activity, reply)


def last_of_stream(reply: Reply) -> MessageActivityInput:
    """Make text that goes on from what was streamed, with a card for the rest."""
    if reply.buttons or reply.text_box:  # It will be changed later, so Teams must not split it.
        return message(reply)
    blocks = blocks_of(reply.text)
    paragraphs = leading_paragraphs(blocks)
    activity = MessageActivityInput(text=as_text(paragraphs), text_format="markdown")
    if len(paragraphs) < len(blocks) or _needs_card(reply):
        activity.attachments = [_attached(card(blocks[len(paragraphs) :], reply, False))]
    return _with_thumbs(activity, reply)


def fits(activity: MessageActivityInput) -> bool:
    written = orjson.dumps(activity.model_dump(exclude_none=True)).decode()
    return len(written.encode("utf-16")) <= MAX_BYTES


def draft_reply(draft: Draft) -> Reply:
    """Show a draft as a whole message, where it cannot be streamed."""
    return Reply(draft.text or "\n".join(f"- {plain(line)}" for line in progress_lines(draft)))


def progress_lines(draft: Draft) -> list[str]:
    return [_progress(step) for step in draft.steps] or [_("Still working")]


def _progress(step: Step) -> str:
    if step.outcome is not None:
        return f"{step.name} {'✗' if step.has_failed else '✓'}"
    return f"{step.name}: {step.progress}" if step.progress else _("Asking {agent}", agent=step.name)


def _forms(reply: Reply, is_targeted: bool) -> Iterator[MessageActivityInput]:
    """Yield ever plainer forms, since a card takes a hundred characters for each cell or style."""
    blocks = blocks_of(reply.text)
    paragraphs = leading_paragraphs(blocks)
    if len(paragraphs) == len(blocks) and not _needs_card(reply):
        yield MessageActivityInput(text=as_text(paragraphs) or "…", text_format="markdown")
    yield _card_message(blocks, reply, is_targeted)
    yield _card_message(
        [each.as_code() if isinstance(each, Table) else each for each in blocks], reply, is_targeted
    )
    texts = [reply.text, *(notice.text for notice in reply.notices)]
    raw = [Paragraph([Span(text)]) for text in texts if text]
    yield _card_message(raw, replace(reply, notices=[]), is_targeted)


def _with_thumbs(activity: MessageActivityInput, reply: Reply) -> MessageActivityInput:
    return activity.add_feedback() if reply.thumbs else activity


def _needs_card(reply: Reply) -> bool:
    return bool(reply.notices or reply.sources or reply.buttons or reply.text_box)


def _card_message(blocks: Sequence[Block], reply: Reply, is_targeted: bool) -> MessageActivityInput:
    attachment = _attached(card(blocks, reply, is_targeted))
    return MessageActivityInput.model_validate({"attachments": [attachment], "summary": _summary(blocks)})


def _summary(blocks: Sequence[Block]) -> str | None:
    """Write the preview for the list of chats and for notifications, which would only say "Sent a card"."""
    spans = (span for paragraph in leading_paragraphs(blocks)[:1] for span in paragraph.spans)
    text = "".join(span.text for span in spans).translate(_NO_TAGS)
    return clipped(text, MAX_SUMMARY_CHARACTERS) or None


def _attached(content: Json) -> Attachment:
    return Attachment(content_type=_CARD_TYPE, content=content)
