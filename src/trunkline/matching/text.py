"""The text that gets matched."""

import re

from trunkline.core.cards import Skill
from trunkline.core.words import words as words

MAX_CHARACTERS = 2000
MAX_EXAMPLES = 50

_SURROGATE = re.compile("[\ud800-\udfff]")
_NAME_GAP = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z])")


def bounded(text: str) -> str:
    """Cut a text to as much as is matched, with nothing that a tokenizer would refuse."""
    text = text.strip()
    if len(text) > MAX_CHARACTERS:
        # People put their request before or after what they paste.
        text = f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
    return _SURROGATE.sub(" ", text)


def singulars(text: str) -> tuple[str, ...]:
    return tuple(word.removesuffix("s") for word in words(text))


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


# A few cards are too little text to learn that these say little.
COMMON = vocabulary(
    "a about am an and any are as at be by can could d did do does for from get give has have how i if in is "
    "it its know like ll m me my need of on or our please s should show t tell that the there this to us "
    "want was we what when where which who will with would you your"
)


def texts_of(skill: Skill) -> list[str]:
    """List what a skill says of itself, and then its examples."""
    summary = f"{_NAME_GAP.sub(' ', skill.name)}: {skill.description}"
    examples = [example for example in skill.examples if example.strip()]
    return [bounded(text) for text in (summary, *examples[:MAX_EXAMPLES])]
