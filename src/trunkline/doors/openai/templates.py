"""Telling what a person typed from the template that their chat client put around it."""

import re

from trunkline.hub.bookmarks import TEMPLATE_EDGE, TEMPLATE_PLACES

_LOBECHAT_PASSAGES = "<knowledge_base_qa_info>"
_QUERY_COPY = re.compile(r"\s*<user_query>.*?</user_query>", re.DOTALL)


def split_template(message: str) -> tuple[str, str]:
    """Separate the person's words from what the client added, such as passages from an attached file."""
    words, opening, passages = message.partition(_LOBECHAT_PASSAGES)
    if opening and words.strip():
        return words.strip(), opening + passages
    # Open WebUI puts its whole template first. A file may hold the closing tag too, so the last one counts.
    template, closing, words = message.rpartition("</context>")
    if not (template.startswith("### Task:") or "<source" in template):
        return message, ""
    if copy := _QUERY_COPY.match(words):
        closing += copy[0]
        words = words[copy.end() :]
    return words.strip(), template + closing


def find_in_template(pattern: str, message: str, earlier_message: str, earlier_words: str) -> str | None:
    """Match `pattern` at the place in an unknown template where the person's words stood the last time."""
    pieces = earlier_message.split(earlier_words, TEMPLATE_PLACES) if earlier_words else []
    for at in range(1, len(pieces)):
        before = earlier_words.join(pieces[:at])
        after = earlier_words.join(pieces[at:])
        start = re.escape(before[-TEMPLATE_EDGE:]) or r"\A"
        end = re.escape(after[:TEMPLATE_EDGE]) or r"\Z"
        if found := re.search(f"{start}({pattern}){end}", message):
            return found[1]
    return None
