"""What goes to Slack's other addresses: files both ways, and the answers to clicks."""

import orjson
from yarl import URL

from trunkline.core.errors import BadInput, RateLimited, TooLarge, Unavailable
from trunkline.core.events import File, Json
from trunkline.core.translation import _
from trunkline.doors.messaging.events import Attachment, Place
from trunkline.doors.slack.api import DEFAULT_RETRY_AFTER, SlackApi, SlackRefusal
from trunkline.doors.slack.escaping import literal
from trunkline.hub.door_settings import SlackSettings
from trunkline.hub.outbox import Undeliverable
from trunkline.net.http import Access, Http, Response, origin_of

_SLACK_DOMAINS = (".slack.com", ".slack-gov.com")


class Transfers:
    def __init__(self, api: SlackApi, http: Http, settings: SlackSettings) -> None:
        self._api = api
        self._http = http
        self._settings = settings

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        url = attachment.url or await self._look_up(attachment)
        if not (access := self._access_to(url)):
            raise BadInput(_("{name} is not kept in Slack. Upload the file itself.", name=attachment.name))
        # These headers are not sent on to another origin.
        token = {"Authorization": f"Bearer {self._settings.bot_token.get_secret_value()}"}
        async with self._http.request("GET", url, access, private_headers=token) as response:
            _check_passing(response)
            if response.status != 200 or _is_sign_in_page(response, attachment):
                raise _withheld(attachment)
            content = bytearray()
            while chunk := await response.chunk():
                content += chunk
                if len(content) > max_bytes:
                    raise TooLarge(f"The file is over the limit of {max_bytes} bytes.")
        return bytes(content)

    async def upload(self, place: Place, file: File) -> None:
        name = literal(file.name)
        ticket = await self._api.call("files.getUploadURLExternal", filename=name, length=len(file.content))
        await self._post(ticket["upload_url"], file.content, "application/octet-stream")
        await self._api.call(
            "files.completeUploadExternal",
            files=[{"id": ticket["file_id"], "title": name}],
            channel_id=place.channel,
            thread_ts=place.thread or None,
        )

    async def replace_clicked(self, response_url: str, content: Json) -> None:
        """This is the only way to change an ephemeral message."""
        await self._post(response_url, orjson.dumps(content | {"replace_original": True}), "application/json")

    async def _look_up(self, attachment: Attachment) -> str:
        """In a shared channel, an event has only the file's id."""
        try:
            found = await self._api.call("files.info", file=attachment.details["id"])
        except SlackRefusal:
            raise _withheld(attachment) from None
        return str(found["file"].get("url_private", ""))

    async def _post(self, url: str, body: bytes, media_type: str) -> None:
        if not (access := self._access_to(url)):
            raise Undeliverable("Slack named an address that is not its own")
        headers = {"Content-Type": media_type}
        async with self._http.request("POST", url, access, body=body, headers=headers) as response:
            _check_passing(response)
            if response.status >= 300:
                raise Undeliverable(f"Slack answered HTTP {response.status}")

    def _access_to(self, address: str) -> Access | None:
        try:
            url = URL(address)
        except ValueError:
            return None
        is_slack = url.scheme == "https" and (url.host or "").endswith(_SLACK_DOMAINS)
        if is_slack or (url.scheme and url.host and url.origin() == URL(self._settings.api_url).origin()):
            return Access(origin_of(address), trusted=True)
        return None


def _check_passing(response: Response) -> None:
    if response.status == 429:
        raise RateLimited("Slack limits the rate", retry_after=response.retry_after or DEFAULT_RETRY_AFTER)
    if response.status >= 500:
        raise Unavailable(f"Slack answered HTTP {response.status}")


def _is_sign_in_page(response: Response, attachment: Attachment) -> bool:
    """Slack answers a token that may not read a file with a web page, and a status of 200."""
    is_page = response.headers.get("Content-Type", "").startswith("text/html")
    return is_page and attachment.media_type != "text/html"


def _withheld(attachment: Attachment) -> BadInput:
    return BadInput(_("Slack did not hand over {name}.", name=attachment.name))
