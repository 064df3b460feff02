"""Links to a thread's files that open with no session, for people who read a reply in another program."""

import hmac
import re
import time

from trunkline.core.errors import Unauthenticated
from trunkline.core.events import File
from trunkline.core.translation import _
from trunkline.hub.services import Services
from trunkline.store import doors

LINK_SECONDS = 24 * 3600

_START = "](/api/files/"
_ID_LENGTH = 32
_LINK = re.compile(rf"\]\(/api/files/([0-9a-f]{{{_ID_LENGTH}}})\)")
_SIGNED = re.compile(r"\]\(https?://[^\s\]]{1,300}(/api/files/[0-9a-f]{32})\?signature=[\w.]+\)")


class FileLinks:
    """A signature covers the thread too, so a link that an agent or a model makes up opens nothing else."""

    def __init__(self, services: Services, thread_id: str) -> None:
        self._services = services
        self._thread_id = thread_id
        self._expires = str(int(time.time()) + LINK_SECONDS)
        self._held = ""

    def url(self, file_id: str) -> str:
        signature = _signature(self._services, self._thread_id, file_id, self._expires)
        return f"{self._services.public_url}/api/files/{file_id}?signature={signature}"

    def sign(self, text: str) -> str:
        return _LINK.sub(lambda link: f"]({self.url(link[1])})", text)

    def feed(self, delta: str) -> str:
        """Sign the next piece of a text, holding back what may be the start of a link."""
        text = self._held + delta
        at = text.rfind("]", -len(_START) - _ID_LENGTH)
        if at < 0 or not _START.startswith(text[at : at + len(_START)]):
            at = len(text)
        self._held = text[at:]
        return self.sign(text[:at])

    def flush(self) -> str:
        held = self._held
        self._held = ""
        return held


def without_signatures(text: str) -> str:
    """Turn a reply that a client sent back into the text that its thread holds."""
    return _SIGNED.sub(r"](\1)", text)


async def open_signed_file(services: Services, file_id: str, signature: str) -> File:
    expires = signature.partition(".")[0]
    found = await services.database.read(lambda db: doors.file_with_thread(db, file_id))
    file, thread_id = found or (None, "")
    expected = _signature(services, thread_id, file_id, expires)
    if file is None or not hmac.compare_digest(signature.encode(), expected.encode()):
        raise Unauthenticated(_("This link is not valid, or its file has been deleted."))
    if int(expires) < time.time():
        raise Unauthenticated(_("This link has expired. Ask for the file again."))
    return file


def _signature(services: Services, thread_id: str, file_id: str, expires: str) -> str:
    return f"{expires}.{services.keyring.sign_file_link(thread_id, file_id, expires)}"
