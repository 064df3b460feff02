"""Who gets to read a finished turn, and in which messages."""

import time
from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound
from trunkline.core.events import Json, Notice, Turn
from trunkline.core.text import plain
from trunkline.core.translation import _, speaking
from trunkline.doors.messaging import composing
from trunkline.doors.messaging.channels import answers_in_public
from trunkline.doors.messaging.context import DoorContext, DoorSender, load_address, load_place, only_for
from trunkline.doors.messaging.delivery import Content, Delivery, Part, with_draft
from trunkline.doors.messaging.drafts import HOLD_SECONDS, Drafter
from trunkline.doors.messaging.events import Place
from trunkline.doors.messaging.notes import add_note, telling_failure
from trunkline.doors.messaging.replies import Button, Reply
from trunkline.hub.messaging.conversations import Conversation
from trunkline.hub.messaging.service import answer_job
from trunkline.hub.outbox import Message, Postponed, Undeliverable
from trunkline.hub.turns.live import TurnStream

LOOK_SECONDS = 1.0
PRESENT_SECONDS = 120.0
"""For this long the asker is taken to be still in the channel, where a private message may not be kept."""


async def follow(
    door: DoorContext, user: Asker, conversation: Conversation, stream: TurnStream, is_late: bool = False
) -> bool:
    """Have a turn delivered, and show drafts until then. Returns False if that was seen to already."""
    asker, place = load_address(conversation.address)
    if conversation.is_open:
        # The model knows the codes of the thread's approvals, and what came of one is not for others.
        shows_drafts = not await door.messaging.prompts.codes(stream.thread_id)
    else:
        shows_drafts = place.is_direct or not is_late
        place = only_for(asker, place)
    job = answer_job(door.name, user, conversation.thread_id, stream.turn_id, HOLD_SECONDS, is_late=is_late)
    if not await door.messaging.add_answer(
        door.name, conversation, replace(job, progress=with_draft(place, None))
    ):
        door.messaging.jobs.wake()
        return False
    door.hub.spawn(Drafter(door, conversation, stream, place, shows_drafts).run())
    return True


async def is_fit_for_others(door: DoorContext, turn: Turn) -> bool:
    """A model or an agent may have put an approval's code or a sign-in link into the answer itself."""
    if turn.pending or turn.sign_ins:
        return False
    return not any(code in turn.reply for code in await door.messaging.prompts.codes(turn.thread_id))


class _TurnSender(DoorSender):
    async def send(self, message: Message) -> None:
        payload = message.payload
        messaging = self.door.messaging
        delivery = Delivery(self.door, payload["job"], await messaging.jobs.progress(payload["job"]))
        with speaking(payload["locale"] or "en"):
            with suppress(NotFound):
                if conversation := await messaging.conversations.get(payload["thread_id"]):
                    turn = await messaging.finished_turn(conversation.owner, payload["turn_id"])
                    if turn is None:
                        raise Postponed(LOOK_SECONDS)
                    await delivery.find_draft(payload["at"])
                    await self._deliver(conversation, turn, payload, delivery)
                    return
            await delivery.find_draft(payload["at"])
            await delivery.end_draft(_("This answer is no longer available."))

    @abstractmethod
    async def _deliver(
        self, conversation: Conversation, turn: Turn, payload: Json, delivery: Delivery
    ) -> None:
        """Each attempt must send the same list of parts, or reset the delivery's count."""

    def _answer(self, turn: Turn, heading: str, is_public: bool, at: float) -> list[Reply]:
        """`at` is the same in each attempt, so that the text is, and is cut at the same places."""
        limit = self.door.platform.max_characters
        links = self.door.hub.file_links(turn.thread_id)
        notices = composing.shown_notices(turn, is_public)
        if not turn.answer.strip():
            notices += [notice for notice in turn.notices if notice.kind == "file"]
        notices = [Notice(notice.kind, links.sign(notice.text)) for notice in notices]
        text = "\n\n".join(filter(None, [heading, links.sign(turn.answer)]))
        return composing.packed(text, notices, composing.data_sources(turn.sources, at, limit), limit)


class AnswerSender(_TurnSender):
    job = "answer"

    async def _deliver(
        self, conversation: Conversation, turn: Turn, payload: Json, delivery: Delivery
    ) -> None:
        async with telling_failure(self.door, payload["job"], load_address(conversation.address)[1]):
            await delivery.send(await self._parts(conversation, turn, payload, delivery), conversation)

    async def _parts(
        self, conversation: Conversation, turn: Turn, payload: Json, delivery: Delivery
    ) -> list[Part]:
        asker, place = load_address(conversation.address)
        is_fit = not place.is_direct and await is_fit_for_others(self.door, turn)
        progress = delivery.progress
        may_be_public = is_fit and not turn.decision and progress.get("audience", "channel") == "channel"
        if may_be_public and await answers_in_public(self.door, conversation):
            progress["audience"] = "channel"
            return self._public_parts(conversation, turn, payload["at"])
        if delivery.draft_place and delivery.draft_place != only_for(asker, place):
            await delivery.end_draft(_("This was answered privately."))
        if progress.get("audience", "channel") == "channel":  # What the channel got is sent again, whole.
            is_late = payload["is_late"] or time.time() - payload["at"] > PRESENT_SECONDS
            stays = self.door.platform.is_private_in_groups and (delivery.draft_place or not is_late)
            is_moved = not (place.is_direct or stays)
            progress |= {"audience": "direct" if is_moved else "asker", "sent": 0}
        heading = ""
        target = only_for(asker, place)
        if progress["audience"] == "direct":
            target = await self.door.platform.direct_place(asker, place)
            heading = f"*{_about(place)}*"
        if conversation.is_open and turn.sign_ins:
            # Signing in would tie a personal account to the answers that everyone reads.
            # The thread ends too, since the model may quote the link.
            await self.door.messaging.conversations.end(conversation.thread_id)
            advice = _("That needs an account of your own, so ask me in a direct message.")
            return [Part(target, Reply(notices=[Notice("sign_in", advice)]))]
        replies = self._answer(turn, heading, False, payload["at"])
        if is_fit and (turn.answer.strip() or turn.files):
            share = Button(_("Share in the channel"), f"share:{conversation.thread_id}:{turn.turn_id}")
            replies[-1] = replace(replies[-1], buttons=[share])
        return self._with_the_rest(target, replies, conversation, turn)

    def _public_parts(self, conversation: Conversation, turn: Turn, at: float) -> list[Part]:
        asker, place = load_address(conversation.address)
        parts = self._with_the_rest(place, self._answer(turn, "", True, at), conversation, turn)
        public = composing.shown_notices(turn, is_public=True)
        private = [each for each in composing.shown_notices(turn, is_public=False) if each not in public]
        aside = composing.packed("", private, (), self.door.platform.max_characters)
        return [*parts, *(Part(only_for(asker, place), reply) for reply in aside)]

    def _with_the_rest(
        self, place: Place, replies: list[Reply], conversation: Conversation, turn: Turn
    ) -> list[Part]:
        limit = self.door.platform.max_characters
        questions = [
            reply
            for number in range(len(composing.questions_of(turn)))
            for reply in composing.question_messages(conversation.thread_id, turn, number, limit)
        ]
        if replies:
            replies = [*replies[:-1], replace(replies[-1], thumbs=f"rate:{turn.thread_id}:{turn.turn_id}")]
        contents: list[Content] = [*replies, *turn.files, *questions, *turn.pending]
        nothing = Reply(notices=[Notice("empty", _("There is no answer to show here."))])
        return [Part(place, content) for content in contents or [nothing]]


class ShareSender(_TurnSender):
    job = "share"

    async def _deliver(
        self, conversation: Conversation, turn: Turn, payload: Json, delivery: Delivery
    ) -> None:
        """The private answer gives way only once the channel has all of it."""
        asker, place = load_address(conversation.address)
        clicked_in = load_place(payload["clicked_in"])
        heading = _("Shared by {person}:", person=plain(payload["name"]))
        contents: list[Content] = [*self._answer(turn, f"*{heading}*", True, payload["at"]), *turn.files]
        try:
            await delivery.send([Part(place, content) for content in contents], conversation)
        except Undeliverable:
            failed = Reply(notices=[Notice("warning", _("I could not post that in the channel."))])
            await add_note(self.door, f"{payload['job']}-failed", only_for(asker, clicked_in), failed)
            raise
        await delivery.note_sent(len(contents))
        shared = Reply(notices=[Notice("outcome", _("You have shared this answer."))])
        await add_note(self.door, payload["job"], clicked_in, shared, replaces=payload["clicked"])


def _about(channel: Place) -> str:
    if channel.name:
        return _("About your question in {channel}:", channel=plain(channel.name))
    return _("About your question in a channel:")
