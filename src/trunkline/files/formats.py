"""Turning a file into text or a picture, whatever format it has."""

import asyncio
import logging
import os
import re
import sys
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Literal
from weakref import WeakValueDictionary

import orjson

from trunkline.core.askers import Asker
from trunkline.core.attachments import Reading
from trunkline.core.blocking import compute
from trunkline.core.events import File, Json
from trunkline.core.images import raster_type

log = logging.getLogger(__name__)

DECODERS = 4
"""How many decoders run at once. Each user has at most one of them."""
DECODER_SECONDS = 30

_DECODER = Path(__file__).with_name("decoder.py")
_INHERITED_VARIABLES = ("LD_LIBRARY_PATH", "SYSTEMROOT")
_CONTROL = re.compile(r"\x1b\[[\d;]{0,20}m|[\x00-\x08\x0e-\x1f]")

_places: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


def kind_of(file: File) -> Literal["pdf", "image", "text"]:
    """The first bytes count most, since clients often give a wrong type or none."""
    if raster_type(file.content):
        return "image"
    name = file.name.lower()
    media_type = file.media_type.lower()
    if file.content.startswith(b"%PDF-") or media_type == "application/pdf" or name.endswith(".pdf"):
        return "pdf"
    has_image_type = media_type.startswith("image/") and "svg" not in media_type
    return "image" if has_image_type or name.endswith((".avif", ".bmp", ".tif", ".tiff")) else "text"


async def read_file(file: File, user: Asker) -> Reading:
    """Read a file. One that cannot be read gives a reading with a `problem`."""
    kind = kind_of(file)
    if kind == "text":
        return await compute(_of_text, file.content)
    loop = asyncio.get_running_loop()
    own_place = _places.setdefault((loop, user.tenant, user.id), asyncio.Semaphore())
    async with own_place, _places.setdefault(loop, asyncio.Semaphore(DECODERS)):
        results = await _decode(kind, file.content)
    return _of_pages(results) if "pages" in results[0] else Reading(**results[0])


async def _decode(kind: str, content: bytes) -> list[Json]:
    """Run the decoder, which gets none of this process's secrets, and return at least one result."""
    variables = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", _DECODER, kind, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=variables
    )
    try:
        output, errors = await asyncio.wait_for(process.communicate(content), DECODER_SECONDS)
    except TimeoutError:
        return [{"problem": "costly"}]
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    results = list(map(orjson.loads, output.split(b"\n")[:-1]))
    if process.returncode:
        log.warning("The decoder of a file ended with status %s: %r", process.returncode, errors[-500:])
        results.append({"problem": "costly"})
    return results or [{"problem": "damaged"}]


def _of_text(content: bytes) -> Reading:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        return Reading(problem="unsupported")
    return Reading(problem="unsupported") if "\0" in text else Reading(_tidied(text))


def _of_pages(results: list[Json]) -> Reading:
    pages = {number: page for number, page in enumerate(results, 1) if "text" in page}
    scans = [number for number, page in pages.items() if page["is_scan"]]
    if not any(page["text"] for page in pages.values()):
        return Reading(problem=results[-1].get("problem", "no_text"))
    text = "\n\n".join(f"[Page {number}]\n{page['text']}" for number, page in pages.items())
    share = len(pages) / results[0]["pages"]
    return Reading(_tidied(text), min(share, 0.99) if "problem" in results[-1] else share, scans)


def _tidied(text: str) -> str:
    return _CONTROL.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
