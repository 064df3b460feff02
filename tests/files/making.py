"""Files to attach. The made-up PDFs in `samples` were written by Chromium, ReportLab, pypdf and Pillow."""

import io
import zlib
from pathlib import Path

from PIL import Image

from trunkline import File

CSV = File("stock.csv", "text/csv", b"item,count\nlamp,43\n")


def sample(name):
    return File(name, "application/pdf", (Path(__file__).parent / "samples" / name).read_bytes())


def pdf(*pages, name="a.pdf"):
    """A page is its text, or the bytes of its drawing commands."""
    kids = b" ".join(b"%d 0 R" % (3 + 2 * at) for at in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Kids[%b]/Count %d>>" % (kids, len(pages))]
    font = b"/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    for page in pages:
        commands = page if isinstance(page, bytes) else b"BT /F 9 Tf 9 99 Td (%b) Tj ET" % page.encode()
        packed = zlib.compress(commands, 1)
        objects += [
            b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]%b/Contents %d 0 R>>" % (font, len(objects) + 2),
            b"<</Length %d/Filter/FlateDecode>>stream\n%b\nendstream" % (len(packed), packed),
        ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % each for each in enumerate(objects, 1))
    return File(name, "application/pdf", b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF")


def image(kind="PNG", size=(40, 30), mode="RGB", **options):
    written = io.BytesIO()
    Image.new(mode, size).save(written, kind, **options)
    return File(f"photo.{kind.lower()}", f"image/{kind.lower()}", written.getvalue())


def seen(model, call=-1):
    """All the text of one call to a scripted model."""
    return "\n".join(message.text for message in model.requests[call].messages)
