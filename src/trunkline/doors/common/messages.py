"""Reading the messages and attachments of a conversation that a client sends."""

import base64
import mimetypes
from collections.abc import Sequence
from typing import Any

from trunkline.core.errors import BadInput, TooLarge
from trunkline.core.events import File, Json
from trunkline.hub.external_threads import ClientMessage

MAX_MESSAGES = 10_000
MAX_CHARACTERS = 8_000_000
MAX_INSTRUCTIONS = 100_000


def check_length(messages: Sequence[Any]) -> None:
    if len(messages) > MAX_MESSAGES:
        raise TooLarge(f"There are {len(messages):,} messages. The limit is {MAX_MESSAGES:,}.")


def check_size(messages: Sequence[ClientMessage], instructions: str) -> None:
    if sum(len(message.text) for message in messages) > MAX_CHARACTERS:
        raise TooLarge(f"The messages are over the limit of {MAX_CHARACTERS:,} characters of text.")
    if len(instructions) > MAX_INSTRUCTIONS:
        raise TooLarge(f"The system messages are over the limit of {MAX_INSTRUCTIONS:,} characters.")


def message_of(role: str, parts: list[str | File]) -> ClientMessage:
    text = "\n".join(part for part in parts if isinstance(part, str))
    return ClientMessage(role, text, [part for part in parts if isinstance(part, File)])


def attachment(encoded: str, media_type: str, name: str | None, number: int) -> File:
    """Decode a file from base64. One that has no name is called by its number."""
    try:
        content = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise BadInput(f"Attachment {number} is not valid base64.") from None
    media_type = media_type[:255] or "application/octet-stream"
    name = name or f"attachment-{number}{mimetypes.guess_extension(media_type) or ''}"
    return File(name[:255], media_type, content)


def linked(url: str, name: str | None, number: int) -> File | str:
    """Read a data URL. Any other stays a link, since fetching it would let a caller make the hub dial it."""
    if not url.startswith("data:"):
        return f"[A link to a file, which was not opened: {url}]"
    head, _, encoded = url.partition(",")
    return attachment(encoded, head.removeprefix("data:").partition(";")[0], name, number)


def form_of(field: str, kind: str) -> Json:
    """Make the JSON Schema of a form with one field."""
    properties = {field: {"type": kind, "title": field.capitalize()}}
    return {"type": "object", "properties": properties, "required": [field]}
