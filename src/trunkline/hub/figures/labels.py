"""Digits that are no figure: dates, times, ids, versions, links and the numbers of a list."""

# ruff: noqa: RUF001

import re

from trunkline.hub.figures.words import CURRENCIES, MONTHS, NAMING, NUMBERED, PIECES, UNITS, any_of

LETTER = "A-Za-zÀ-ÖØ-öø-ɏ"
"""Latin letters only, since Japanese and Chinese put no space between a word and a number."""

PLAIN_WORD = "[A-Za-z]{1,30}+[,.]?[ ]"
"""It is tried at each letter, so without a bound a very long word would take quadratic time."""

_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er)?"
_DAYS = rf"{_DAY}(?:\.? ?(?:[-–]|to|and|bis|und|au|et|al|y) ?{_DAY})?"
_MONTH = rf"(?:{MONTHS})(?![{LETTER}])"
_NO_AMOUNT = rf"(?!\d|[.,]\d| ?(?:{any_of(UNITS)}|{PIECES})(?![{LETTER}])|[件個个点])"
_YEAR = rf"(?:19|20)\d\d{_NO_AMOUNT}"
# In German, "12 am Montag" and "8 am Lager" are counts.
_CLOCK = (
    r"(?:(?:1[0-2]|0?\d)(?:[.:]\d\d)? ?[ap]\.?m\b(?! (?:\w+tag|mittwoch|lager|standort))"
    r"|\d\d?(?:[.:]\d\d)? ?(?:uhr\b|o'clock))"
)

_AT_A_DIGIT = (
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?",
    rf"(?:19|20)\d\d[-–/](?:[WQ]?\d\d?|{_YEAR})(?!\d)(?:/\d\d?)?",
    r"\d\d?/\d\d?/\d{2,4}|24/7|(?:0\d/\d\d|\d\d/0\d)(?!\d)",
    r"(?!\d{1,3}(?:\.\d{3})+(?!\.?\d))\d{1,4}(?:\.\d{1,4}){2,}",  # Thousands may be set apart by dots too.
    rf"{_DAYS}(?:\.| of| de)? ?(?!may |mar ){_MONTH}(?:\.?,?(?: de)? {_YEAR})?",
    rf"{_DAYS} (?-i:May|Mar)\b",
    r"\d{4} ?年(?!間)|\d\d? ?月(?: ?\d\d? ?[日号](?:[-–~〜至到]\d\d?日)?)?",
    r"\d\d?(?:時(?!間)(?:\d\d?分)?|点(?:半|\d\d?分))",
    r"\d\d?:\d\d(?::\d\d)?(?!\d)",
    rf"(?:\d\d? ?(?:[-–]|to|and|bis|und) ?)?{_CLOCK}|\d\d? ?h ?\d\d\b(?! min)|(?:19|20)\d0s\b",
    r"\d+(?:st|nd|rd|th|er|re|e|ème|º|ª|\.º|\.ª)\b|\d+(?:番|位(?![^\s、。,.)）でにのは]))",
    r"\d+(?:-\d+){2,}|\d{3}-(?!\d\d00)\d{4}(?!\d)|(?<!\d[ '])0\d[\d ]{0,12}\d(?![.,]?\d)",
    r"(?!\d+(?:e[+-]?|x)\d+\b)\d+[A-Z]+\d[A-Z\d-]*",
)
_AT_A_WORD = (
    rf"{_MONTH}\.?(?: de)? {_YEAR}",
    rf"(?<!\b[ie][nm] )(?!(?-i:may|mar) ){_MONTH}\.? {_DAYS}{_NO_AMOUNT}(?:,? {_YEAR})?",
    r"(?:am|bis|vom|zum|ab|dem) \d\d?\.\d\d?\.(?!\d)",
    rf"(?:{NAMING})[ *#`]{{0,4}}\d+(?:[.-]\d+)*{_NO_AMOUNT}",
    rf"(?:{NUMBERED})(?: number|nummer)?[ *#`]{{0,4}}\d{{3,}}{_NO_AMOUNT}",
    rf"(?!{any_of(CURRENCIES)}\d|x\d)(?<!\d)[A-Z]{{1,30}}(?:_|(?-i:(?<=[A-Z]))-)?\d(?:[A-Z\d_]|[.-](?=\d))*",
    r"(?:上午|下午|晚上|早上)\d\d?点|第 ?\d+",
)
_ANYWHERE = (
    r"https?://[^\s<>\"]+|\]\([^()\s]{1,500}\)|(?<![\w.+-])[\w.+-]{1,64}+@[\w-]+\.[\w.-]+",
    r"(?:#|№ ?)\d[A-Z\d-]*|\[\^?\d\d?\](?!,)",
    r"\+(?!\d+(?: \d{3})+(?! ?\d))\d{1,3}(?:[ -]\(?\d{1,8}\)?){2,5}(?!\d)|\(\d{3}\) ?\d{3}-\d{4}",
    r"^[ \t>#*]{0,20}\(?\d{1,3}(?:[.)](?=[ *])|、)|^[ \t]{0,20}- \d{1,4}:$|^ {0,3}```.*|\(\d\)(?= [a-z])",
    r"\d\ufe0f?\u20e3",
)
# This only saves time. No label but a link starts inside a word, and none at a space inside a line.
_MAY_START = r"(?-i:(?!(?<=[a-zA-Z])[a-gi-z]|(?<=.)[ ]))"
# These save time too. A label has digits in its first word or right after it, or after a linking word.
_PROSE = rf"(?-i:{PLAIN_WORD}(?=[A-Za-z])(?!(?i:de|in|number)[ *#`]{{0,4}}\d))++"
_NEAR_A_DIGIT = r"(?=[^\s\d]{1,31}+(?: de| in| number)?[ *#`]{0,4}\d)"
_LABEL = re.compile(
    rf"(?P<prose>{_PROSE})|{_MAY_START}(?:(?=\d)(?<![\d$€£¥])(?<!\d[.,])(?:{'|'.join(_AT_A_DIGIT)})"
    rf"|(?<![{LETTER}])(?=[^\W\d]){_NEAR_A_DIGIT}(?:{'|'.join(_AT_A_WORD)})|{'|'.join(_ANYWHERE)})",
    re.IGNORECASE | re.MULTILINE,
)
_NUMBERED_TABLE = re.compile(
    r"^\| ?(?:#|no\.?|nr\.?|n[°º]|id|rank|rang|platz|puesto|順位|排名|序号) ?\|.*\n(?:\|.*\n?)+", re.I | re.M
)
_FIRST_CELL = re.compile(r"^\|[ *]*\d+", re.MULTILINE)

BLANK = "\x1a"


def without_labels(text: str) -> str:
    """Blank every label. The text keeps its length, so that positions in it still hold."""
    text = _NUMBERED_TABLE.sub(lambda table: _FIRST_CELL.sub(blanked, table[0]), text)
    return _LABEL.sub(lambda found: found["prose"] or blanked(found), text)


def blanked(found: re.Match[str]) -> str:
    return BLANK * len(found[0])
