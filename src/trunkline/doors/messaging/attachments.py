"""Fetching a message's files from the platform, within the hub's limits."""

import asyncio
from collections.abc import Sequence
from pathlib import PurePosixPath

from trunkline.core.errors import BadInput, TooLarge, TrunklineError
from trunkline.core.events import File
from trunkline.core.text import plain
from trunkline.core.translation import _
from trunkline.doors.messaging.events import Attachment
from trunkline.doors.messaging.exchange import Refusal
from trunkline.doors.messaging.platform import Platform
from trunkline.hub.outbox import Undeliverable
from trunkline.hub.turns.requests import MAX_FILE_BYTES, MAX_FILES, too_many_files

DOWNLOAD_SECONDS = 12.0
ATTEMPTS = 3


async def download(platform: Platform, attachments: Sequence[Attachment], attempt: int) -> list[File]:
    """A message is never answered without one of its files."""
    if len(attachments) > MAX_FILES or sum(each.size or 0 for each in attachments) > MAX_FILE_BYTES:
        raise Refusal(too_many_files())
    files: list[File] = []
    deadline = asyncio.get_running_loop().time() + DOWNLOAD_SECONDS
    for attachment in attachments:
        room = MAX_FILE_BYTES - sum(len(file.content) for file in files)
        try:
            async with asyncio.timeout_at(deadline):
                content = await platform.download(attachment, room)
        except TooLarge:
            raise Refusal(too_many_files()) from None
        except (TrunklineError, TimeoutError) as error:
            if attempt < ATTEMPTS and not isinstance(error, BadInput | Undeliverable):
                raise
            problem = _("{file} could not be fetched, so nothing was asked.", file=attachment.name)
            raise Refusal(plain(str(error) if isinstance(error, BadInput) else problem)) from None
        files.append(File(_unused_name(attachment.name, files), attachment.media_type, content))
    return files


def _unused_name(name: str, files: Sequence[File]) -> str:
    """Every pasted picture has the same name."""
    if all(file.name != name for file in files):
        return name
    path = PurePosixPath(name)
    return f"{path.stem} ({len(files) + 1}){path.suffix}"
