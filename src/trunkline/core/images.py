"""Recognising the raster images that both browsers and models take."""

import re

_SIGNATURES = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF.{4}WEBP)", re.DOTALL
)


def raster_type(content: bytes) -> str | None:
    """Return the media type that the first bytes show. A file's name and declared type prove nothing."""
    found = _SIGNATURES.match(content)
    return f"image/{found.lastgroup}" if found else None
