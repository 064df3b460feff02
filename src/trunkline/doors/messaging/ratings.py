"""The thumbs under an answer, and the private note that takes a comment and the asker's consent."""

from dataclasses import replace

from trunkline.core.events import Json, Notice
from trunkline.core.text import clipped, plain
from trunkline.core.translation import _
from trunkline.doors.messaging.context import only_for
from trunkline.doors.messaging.events import Click
from trunkline.doors.messaging.exchange import Exchange, Refusal
from trunkline.doors.messaging.messages import refusals_in_words
from trunkline.doors.messaging.replies import Button, Reply, TextBox
from trunkline.hub.messaging.conversations import Conversation

RATING_VERBS = ("up", "down", "comment", "share", "unshare", "withdraw")
SHOWN_COMMENT_CHARACTERS = 300


async def rate(clicked: Exchange[Click], conversation: Conversation, turn_id: str, verb: str) -> None:
    """`verb` is a thumb, or what was pressed on the note. The other thumb starts afresh, with no consent."""
    click = clicked.event
    feedback = clicked.door.hub.feedback
    user = replace(conversation.owner, email=clicked.user.email)
    is_thumb = verb in ("up", "down")
    with refusals_in_words():
        if verb == "withdraw":
            await feedback.withdraw(user, turn_id)
            reply = Reply(notices=[Notice("outcome", _("Your feedback is withdrawn."))])
        else:
            given = await feedback.get(user, turn_id)
            if is_thumb and not (given and given["rating"] == verb):
                given = {"rating": verb, "comment": "", "share": False}
            if given is None:
                raise Refusal(_("Your feedback is withdrawn."))
            share = verb == "share" or (given["share"] and verb != "unshare")
            comment = click.text or given["comment"]
            given = await feedback.rate(user, turn_id, given["rating"], comment, share=share)
            reply = _note(given, f"rate:{conversation.thread_id}:{turn_id}")
    if is_thumb:
        await clicked.respond(reply, only_for(click.user, click.place))
    else:
        await clicked.respond(reply, click.place, replaces=click.message)


def _note(given: Json, subject: str) -> Reply:
    thanks = [_("Thank you for your feedback."), _("Admins see your name, your rating and your comment.")]
    lines = [" ".join(thanks)]
    buttons = [Button(_("Withdraw feedback"), f"{subject}:withdraw")]
    if given["comment"]:
        lines.append(f"“{plain(clipped(given['comment'], SHOWN_COMMENT_CHARACTERS))}”")
    if given["share"]:
        lines.append(_("Admins may read that answer and the conversation before it."))
        buttons.insert(0, Button(_("Keep it private"), f"{subject}:unshare"))
    elif given["rating"] == "down":
        question = _("May admins also read that answer and the conversation before it?")
        about = _(
            "They may then keep it as a test. Later messages are not included, and you can take this back."
        )
        lines.append(f"{question} {about}")
        buttons.insert(0, Button(_("Let admins read it"), f"{subject}:share"))
    box = TextBox(_("Comment"), f"{subject}:comment", _("Send"))
    return Reply(notices=[Notice("outcome", "\n\n".join(lines))], buttons=buttons, text_box=box)
