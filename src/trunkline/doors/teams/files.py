"""Files from users, and to them. A user first consents to a file, and it then goes into their OneDrive."""

from microsoft_teams.api.activities.invoke.file_consent import FileConsentInvokeActivity
from microsoft_teams.api.activities.message.message import MessageActivityInput
from microsoft_teams.api.models.attachment.attachment import Attachment as TeamsAttachment
from microsoft_teams.api.models.file.file_consent_card import FileConsentCard
from microsoft_teams.api.models.file.file_info_card import FileInfoCard
from microsoft_teams.api.models.file.file_upload_info import FileUploadInfo
from yarl import URL

from trunkline.core.errors import BadInput, Failed, TooLarge, TrunklineError
from trunkline.core.events import File
from trunkline.core.failures import Failure
from trunkline.core.text import plain
from trunkline.core.translation import _, lazy, translated
from trunkline.doors.messaging.events import Attachment
from trunkline.doors.messaging.replies import Reply
from trunkline.doors.teams import messages
from trunkline.doors.teams.connector import Connector, Conversation
from trunkline.hub.hub import Hub
from trunkline.net.http import STRANGER, Response

_CONSENT_TYPE = "application/vnd.microsoft.teams.card.file.consent"
_INFO_TYPE = "application/vnd.microsoft.teams.card.file.info"
_NOT_IN_NAMES = str.maketrans(dict.fromkeys('"*:<>?/\\|', "_"))
"""OneDrive refuses these."""


class Files:
    def __init__(self, hub: Hub, connector: Connector) -> None:
        self._hub = hub
        self._connector = connector

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        if attachment.details.get("is_withheld"):
            raise BadInput(_("Teams gives me files only in a personal chat, so ask me there."))
        access = self._connector.access(attachment.url) if attachment.details.get("needs_token") else STRANGER
        try:
            async with self._hub.http.request("GET", attachment.url, access) as response:
                _check_status(response)
                return await response.read(max_bytes)
        except Failed as error:
            if error.failure.is_transient:
                raise
            kind = TooLarge if error.failure.kind == "too_large" else BadInput
            why = error.failure.text
            raise kind(
                _("The file `{name}` could not be fetched: {why}.", name=attachment.name, why=why)
            ) from None

    async def offer(self, conversation: Conversation, file: File, link: str) -> None:
        """The card carries the link's signature, so that any replica can find the file again."""
        context = {"file_id": file.id, "signature": URL(link).query["signature"]}
        consent = FileConsentCard(
            description=_("Save this file to your OneDrive?"),
            size_in_bytes=len(file.content),
            accept_context=context,
            decline_context={},
        )
        name = file.name.translate(_NOT_IN_NAMES)
        card = TeamsAttachment(
            content_type=_CONSENT_TYPE, name=name, content=consent.model_dump(exclude_none=True)
        )
        await self._connector.post(conversation, MessageActivityInput(attachments=[card]))

    async def answer_consent(self, conversation: Conversation, activity: FileConsentInvokeActivity) -> None:
        target = activity.value.upload_info
        if activity.value.action == "accept" and target:
            context = activity.value.context if isinstance(activity.value.context, dict) else {}
            try:
                file = await self._hub.open_file_link(
                    str(context.get("file_id")), str(context.get("signature"))
                )
                await self._upload(file, target)
            except TrunklineError as error:
                text = _("The file was not saved: {cause}", cause=plain(translated(str(error))))
                await self._connector.post(conversation, messages.message(Reply(text)))
                return
            await self._connector.post(conversation, _saved(target))
        if activity.reply_to_id:
            await self._connector.delete(conversation, activity.reply_to_id)

    async def _upload(self, file: File, target: FileUploadInfo) -> None:
        size = len(file.content)
        headers = {"Content-Range": f"bytes 0-{size - 1}/{size}", "Content-Type": "application/octet-stream"}
        async with self._hub.http.request(
            "PUT", target.upload_url or "", body=file.content, headers=headers
        ) as response:
            _check_status(response)


def _check_status(response: Response) -> None:
    if response.status not in (200, 201):
        text = lazy("it answered HTTP {status}", status=response.status)
        raise Failed(
            Failure("busy" if response.status == 429 or response.status >= 500 else "rejected", text)
        )


def _saved(target: FileUploadInfo) -> MessageActivityInput:
    content = FileInfoCard(unique_id=target.unique_id, file_type=target.file_type).model_dump(
        exclude_none=True
    )
    card = TeamsAttachment(
        content_type=_INFO_TYPE, name=target.name, content_url=target.content_url, content=content
    )
    return MessageActivityInput(attachments=[card])
