"""A file as a conversation remembers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from trunkline.core.events import File, Json
from trunkline.core.records import load_record

Problem = Literal[
    "unsupported",
    "damaged",
    "locked",
    "no_text",
    "costly",  # decoding it passed a limit on time or memory
    "refused",  # by middleware
    "gone",
    "no_room",
    "no_vision",
    "no_model",
    "switched_off",
]


@dataclass(frozen=True, slots=True)
class Reading:
    """What a file holds, in a form that a model can take: text, an image, or else a problem."""

    text: str = ""
    share: float = 1.0
    """How much of the file the text covers, from its start."""
    scanned_pages: Sequence[int] = ()
    """The pages of a PDF that hold only pictures."""
    image: str = ""
    """The image, in base64."""
    media_type: str = ""
    problem: Problem | None = None


@dataclass(slots=True, eq=False)
class Attachment:
    """A hub keeps files, so it remembers the `id`. A specialist keeps none, and remembers the `reading`."""

    name: str
    media_type: str
    id: str = ""
    reading: Reading | None = None

    @classmethod
    def of(cls, file: File) -> "Attachment":
        return cls(file.name, file.media_type, file.id)

    @classmethod
    def load(cls, stored: Json) -> "Attachment":
        reading = stored["reading"] and load_record(Reading, stored["reading"])
        return cls(stored["name"], stored["media_type"], stored["id"], reading)
