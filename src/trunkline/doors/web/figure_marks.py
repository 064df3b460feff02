"""Marking an answer's figures in its HTML. The page looks up each mark's source by its number."""

import re
import secrets
from collections.abc import Sequence

from trunkline.core.events import Figure
from trunkline.doors.web.markdown import render

MAX_MARKS = 5_000


def render_with_figures(text: str, figures: Sequence[Figure]) -> str:
    """Carry the marks through Markdown as private characters, with a secret that no text can forge."""
    secret = secrets.token_hex(8)
    pieces = []
    done = 0
    for number, figure in enumerate(figures[:MAX_MARKS]):
        start = figure.start - text.endswith("\\", done, figure.start)  # An escape stays with its sign.
        end = figure.start + len(figure.text)
        pieces += [
            text[done:start],
            f"\ue000{secret}{number}\ue001",
            text[start:end],
            f"\ue000{secret}\ue001",
        ]
        done = end
    html = render("".join([*pieces, text[done:]]))
    opening = f"\ue000{secret}"
    # A mark that has landed inside a tag, or around one, is dropped.
    marked = re.compile(rf"<[^>]*>|{opening}(\d+)\ue001([^<\ue000]*){opening}\ue001")
    html = marked.sub(lambda it: f'<span data-figure="{it[1]}">{it[2]}</span>' if it[1] else it[0], html)
    return re.sub(rf"{opening}\d*\ue001", "", html)
