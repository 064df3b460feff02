"""Storing a platform's events, and then finding out whose each is."""

from dataclasses import asdict

from trunkline.core.askers import Asker
from trunkline.core.events import Json, Notice, NoticeKind
from trunkline.core.records import load_record
from trunkline.core.text import plain
from trunkline.core.translation import _, speaking
from trunkline.doors.messaging.clicks import handle_click
from trunkline.doors.messaging.context import DoorSender, id_of, load_address, localized, only_for
from trunkline.doors.messaging.events import Attachment, Click, IncomingMessage, PlatformEvent, Profile
from trunkline.doors.messaging.exchange import Exchange, Refusal, note
from trunkline.doors.messaging.messages import handle_message, refusals_in_words
from trunkline.doors.messaging.notes import add_note
from trunkline.doors.messaging.replies import Button
from trunkline.hub.external_threads import fingerprint
from trunkline.hub.messaging.jobs import Job
from trunkline.hub.messaging.links import Person
from trunkline.hub.messaging.sign_ins import CODE_DIGITS
from trunkline.hub.outbox import Message, Undeliverable

SILENT_ATTEMPTS = 3


class Inbox(DoorSender):
    job = "event"
    give_up_seconds = 3600  # Later, what someone asked for might take them by surprise.

    async def receive(self, event: PlatformEvent) -> None:
        door = self.door
        tenant = door.platform.tenant
        is_click = isinstance(event, Click)
        queue = fingerprint(door.name, id_of(event.user), event.place.channel)
        payload = {"click" if is_click else "message": asdict(event)}
        job = Job(self.kind, fingerprint(queue, is_click, event.id), tenant, payload, queue)
        await door.messaging.add_event(door.name, id_of(event.user), job)

    async def send(self, message: Message) -> None:
        door = self.door
        event = _load_event(message.payload)
        key = message.payload["job"]
        if message.attempt == SILENT_ATTEMPTS + 1:
            with speaking(event.locale):
                delayed = _("I could not get to that yet, and will keep trying for up to an hour.")
            await self._tell(event, f"{key}-delayed", delayed)
        await door.messaging.jobs.wait_in_queue(key)
        try:
            profile = await door.platform.profile(event.user, event.place)
        except Undeliverable:
            with speaking(event.locale):
                await self._tell(event, key, _("I could not find out who you are. Tell an admin."))
            raise
        with speaking(event.locale or profile.locale or "en"):
            try:
                await self._handle(event, profile, key, message.attempt)
            except Refusal as refusal:
                await self._tell(event, key, str(refusal))

    async def _handle(self, event: PlatformEvent, profile: Profile, key: str, attempt: int) -> None:
        door = self.door
        person = door.person(event.user, event.place, profile)
        with refusals_in_words():
            account = await door.messaging.links.identify(person)
        if account is None:
            await self._offer_sign_in(event, person, key)
            return
        user = localized(account, event.timezone or profile.timezone, event.locale or profile.locale)
        if isinstance(event, Click):
            await handle_click(Exchange(door, event, key, attempt, person, user))
        else:
            await handle_message(Exchange(door, event, key, attempt, person, user))

    async def _offer_sign_in(self, event: PlatformEvent, person: Person, key: str) -> None:
        door = self.door
        if user := await self._signed_in_by_code(event, person):
            name = plain(user.email or user.id)
            text = _("You are linked to {name}. Ask your question again.", name=name)
            await self._tell(event, key, text, kind="outcome")
            return
        button = Button(_("Sign in"), url=await door.messaging.sign_ins.begin(person), style="primary")
        await self._tell(
            event, key, _("I do not know your account yet. Sign in, and then ask again."), button
        )

    async def _tell(
        self, event: PlatformEvent, key: str, text: str, *buttons: Button, kind: NoticeKind = "warning"
    ) -> None:
        reply = note(self.door, Notice(kind, text), *buttons)
        await add_note(self.door, key, only_for(event.user, event.place), reply)

    async def _signed_in_by_code(self, event: PlatformEvent, person: Person) -> Asker | None:
        code = event.text.strip()
        is_code = len(code) == CODE_DIGITS and code.isdecimal()
        return await self.door.messaging.sign_ins.finish(person, code) if is_code else None


def _load_event(payload: Json) -> PlatformEvent:
    fields = payload.get("click") or payload["message"]
    user, place = load_address(fields)
    fields |= {"user": user, "place": place}
    if "click" in payload:
        return load_record(Click, fields)
    attachments = [load_record(Attachment, each) for each in fields["attachments"]]
    return load_record(IncomingMessage, fields | {"attachments": attachments})
