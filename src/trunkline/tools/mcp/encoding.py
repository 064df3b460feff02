"""UTF-8 that mends what an MCP server sends, since the SDK refuses a whole message for half an emoji.

JavaScript writes half a surrogate pair wherever it cuts a text short. This is a codec because the SDK's
stdio transport takes nothing else between the pipe and its parser.
"""

import codecs
import re
from typing import Any

MENDING_UTF8 = "trunkline_mending_utf8"

_PAIR = r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_ESCAPE = re.compile(rf"(\\\\|{_PAIR})|\\u[dD][89a-fA-F][0-9a-fA-F]{{2}}")
_MAY_GO_ON = rb"\u0123456789abcdefABCDEF" + bytes(range(0x80, 0x100))


class MendingDecoder(codecs.BufferedIncrementalDecoder):
    def _buffer_decode(self, input: Any, errors: str, final: bool) -> tuple[str, int]:
        # A chunk may end within an escape, a pair of them, or a character.
        whole = bytes(input) if final else bytes(input).rstrip(_MAY_GO_ON)
        text = _ESCAPE.sub(lambda found: found[1] or "\ufffd", whole.decode(errors="replace"))
        return text, len(whole)


def _find_codec(name: str) -> codecs.CodecInfo | None:
    if name != MENDING_UTF8:
        return None
    plain = codecs.lookup("utf-8")
    return codecs.CodecInfo(plain.encode, plain.decode, incrementaldecoder=MendingDecoder, name=name)


codecs.register(_find_codec)
