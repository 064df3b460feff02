"""A program that decodes one PDF or image from its standard input, and writes lines of JSON.

It runs in a process of its own, where a hostile file can use up only that process's time and memory.
It imports nothing of Trunkline's, so that it starts quickly.
"""

import io
import json
import os
import sys
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

CPU_SECONDS = 3
MEMORY_BYTES = 512 * 2**20
MAX_PAGES = 200
MAX_CHARACTERS = 1_000_000
MAX_PIXELS = 25_000_000
MAX_EDGE = 1568
"""Providers scale a larger image down themselves, or refuse it."""
MAX_UNCHANGED_BYTES = 2**19

_IMAGE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")

Results = Iterator[dict[str, Any]]


def pdf_pages(content: bytes) -> Results:
    """Yield each page as soon as it is read, so that a costly page does not lose those before it."""
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(content)
    except pdfium.PdfiumError as error:
        yield {"problem": "locked" if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD else "damaged"}
        return
    document.init_forms()
    room = MAX_CHARACTERS
    for number in range(min(len(document), MAX_PAGES)):
        # What was typed into a form becomes text of the page only once that is flattened and loaded again.
        with closing(document[number]) as page:
            pdfium.raw.FPDFPage_Flatten(page, pdfium.raw.FLAT_NORMALDISPLAY)
        with closing(document[number]) as page:
            text = page.get_textpage().get_text_range().strip()
            is_scan = not text and any(page.get_objects())
        # PDFium puts a non-character in place of a hyphen that ends a line.
        yield {"text": text[:room].replace("\ufffe", "-\n"), "is_scan": is_scan, "pages": len(document)}
        room -= len(text)
        if room < 0:
            yield {"problem": "costly"}
            return


def fitted_image(content: bytes) -> Results:
    """Yield the image upright, in a size and format that every provider takes, and without its EXIF data."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    Image.MAX_IMAGE_PIXELS = None
    try:
        image = Image.open(io.BytesIO(content), formats=_IMAGE_FORMATS)
    except UnidentifiedImageError:
        yield {"problem": "unsupported"}
        return
    is_small = max(image.size) <= MAX_EDGE and len(content) <= MAX_UNCHANGED_BYTES
    image.draft(None, (MAX_EDGE, MAX_EDGE))  # A JPEG can be decoded at a fraction of its size.
    if image.width * image.height > MAX_PIXELS:
        raise MemoryError
    image.load()
    is_plain = not (image.getexif() or "xmp" in image.info or getattr(image, "is_animated", False))
    if is_small and is_plain and image.format in ("PNG", "JPEG") and image.mode not in ("CMYK", "I;16"):
        yield {"media_type": f"image/{image.format.lower()}", "image": b64encode(content).decode()}
        return
    picture = ImageOps.exif_transpose(image)
    if picture.mode.startswith("I;16"):  # Pillow would clip 16 bits to 8, which leaves a white page.
        picture = picture.convert("I").point(lambda value: value / 256)
    picture = picture.convert("RGBA")
    picture.thumbnail((MAX_EDGE, MAX_EDGE))
    paper = Image.new("RGB", picture.size, "white")
    paper.paste(picture, mask=picture)
    written = io.BytesIO()
    paper.save(written, "JPEG", quality=85)
    share = 1 / getattr(image, "n_frames", 1) if image.format == "TIFF" else 1  # Its frames are pages.
    yield {"media_type": "image/jpeg", "image": b64encode(written.getvalue()).decode(), "share": share}


def _limit_resources() -> None:
    if sys.platform == "win32":
        return
    import resource

    os.nice(5)
    limits = {resource.RLIMIT_CPU: CPU_SECONDS, resource.RLIMIT_AS: MEMORY_BYTES, resource.RLIMIT_CORE: 0}
    for kind, limit in limits.items():
        with suppress(ValueError, OSError):  # macOS cannot limit memory.
            resource.setrlimit(kind, (limit, limit))


def main() -> None:
    _limit_resources()
    decode = pdf_pages if sys.argv[1] == "pdf" else fitted_image
    try:
        for result in decode(sys.stdin.buffer.read()):
            print(json.dumps(result), flush=True)
    except MemoryError:
        print(json.dumps({"problem": "costly"}))
    except ImportError:
        raise
    except Exception:
        print(json.dumps({"problem": "damaged"}))


if __name__ == "__main__":
    main()
