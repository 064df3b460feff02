"""Passing the text of files through middleware, so that a file is no way round what masks a message."""

from dataclasses import replace

from trunkline.core.askers import Asker
from trunkline.core.events import File
from trunkline.files.formats import kind_of, read_file
from trunkline.middleware.base import IncomingMessage
from trunkline.middleware.chain import Chain


async def screened_text(middleware: Chain, user: Asker, file_name: str, text: str) -> str:
    """Return the text as `on_message` leaves it. What a hook only adds around it is meant for messages."""
    if not text:
        return text
    result = await middleware.on_message(IncomingMessage(text, user, file_name=file_name))
    return text if text.strip() in result.text else result.text


async def screened_file(middleware: Chain, user: Asker, file: File) -> File:
    """If middleware changes the file's text, the result takes its place, so no agent gets the original."""
    if not middleware.message_hooks or kind_of(file) == "image":
        return file
    reading = await read_file(file, user)
    text = await screened_text(middleware, user, file.name, reading.text)
    if text == reading.text:
        return file
    if reading.share < 1:
        text += "\n[The rest of the file is left out.]"
    content = text.encode(errors="replace")
    if kind_of(file) == "pdf":
        return File(f"{file.name}.txt", "text/plain", content)
    return replace(file, content=content)
