"""Following a document's `$ref`s, among the files that have been fetched."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urldefrag, urljoin

from referencing import Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import EMPTY_REGISTRY

from trunkline.a2a.client.values import as_dict, line
from trunkline.connectors.openapi.parsing import refusal
from trunkline.core.events import Json
from trunkline.net.urls import MAX_URL_LENGTH, is_web_url

MAX_CHAIN = 32
MAX_STEPS = 1_000_000


class Unsupported(Exception):
    """One operation cannot be used, though the others may. The message says why."""


@dataclass(frozen=True, slots=True)
class Node:
    """An object in a document, with the URL of its file."""

    fields: Json
    file: str


class References:
    def __init__(self, files: dict[str, Any]) -> None:
        self.files = files
        self.missing: set[str] = set()
        """Files that are referred to and not yet fetched. What refers to one reads as empty."""
        self._targets: dict[tuple[str, str], Node] = {}
        self._steps = 0

    def spend(self, steps: int) -> None:
        """Count work, which references can multiply far beyond the size of the document."""
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise refusal(f"has more than {MAX_STEPS:,} parts, with its references written out")

    def follow(self, value: Any, file: str) -> Node:
        """Return the object itself, or the one at the end of its references."""
        node = Node(as_dict(value), file)
        for _ in range(MAX_CHAIN):
            self.spend(1)
            reference = node.fields.get("$ref")
            if not isinstance(reference, str):
                return node
            key = node.file, reference
            if key not in self._targets:
                self._targets[key] = self._look_up(*key)
            node = self._targets[key]
        raise refusal(f"has a circular $ref, which leads to nothing but itself: {line(reference, 200)}")

    def _look_up(self, file: str, reference: str) -> Node:
        try:
            url, pointer = urldefrag(urljoin(file, reference[:MAX_URL_LENGTH]))
            if url not in self.files:
                if not is_web_url(url):
                    raise refusal(f"has a $ref that is not to an http or https URL: {line(reference, 200)}")
                self.missing.add(url)
                return Node({}, file)
            found = Resource.opaque(self.files[url]).pointer(pointer, EMPTY_REGISTRY.resolver())
        except (Unresolvable, ValueError, TypeError):
            raise Unsupported(f"the $ref {line(reference, 200)} leads nowhere") from None
        return Node(as_dict(found.contents), url)
