"""The catalogues are whole, and say nothing that the code cannot fill in."""

import re
import runpy
from functools import cache
from pathlib import Path
from string import Formatter

import pytest

from trunkline.core.translation import (
    FOLDER,
    LANGUAGES,
    _,
    lazy,
    ngettext,
    read_catalogue,
    speaking,
    translated,
)

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "translations.py"))
FIX = "Run scripts/translations.py, and translate what it leaves empty."


@cache
def in_source(domain):
    return {message.id for message in SCRIPT["sentences"](domain) if message.id}


def forms(text):
    return [text] if isinstance(text, str) else list(text)


def fixed_parts(template):
    """Placeholders with their formats, though a date's may differ, and what a user is told to type."""
    fields = [(name, "%" in spec or spec) for _text, name, spec, _how in Formatter().parse(template) if name]
    return sorted(fields), re.findall(r"`[^`]*`", template)


@pytest.mark.parametrize("language", LANGUAGES[1:])
@pytest.mark.parametrize("domain", SCRIPT["DOMAINS"])
def test_every_sentence_has_a_translation_with_the_same_placeholders(language, domain):
    catalogue = read_catalogue(language, domain)
    messages = [message for message in catalogue if message.id]

    assert {message.id for message in messages} == in_source(domain), FIX
    assert "Model-translated" in catalogue.header_comment
    for message in messages:
        translations = forms(message.string)
        assert all(translations) and not message.fuzzy, f"{message.id!r}: {FIX}"
        assert len(translations) == (catalogue.num_plurals if message.pluralizable else 1)
        for translation in translations:
            assert fixed_parts(translation) == fixed_parts(forms(message.id)[-1]), translation


def test_no_sentence_escapes_extraction():
    """Babel passes over an f-string, and its JavaScript lexer can lose its way."""
    known = {forms(sentence)[0] for sentence in in_source("browser")}
    for script in FOLDER.parent.rglob("*.js"):
        assert set(re.findall(r'\b(?:_|ngettext)\(\s*"([^"]+)"', script.read_text(encoding="utf-8"))) <= known
    for path in (*FOLDER.parent.rglob("*.js"), *FOLDER.parent.rglob("*.py")):
        assert not re.search(r"\b(_|lazy|ngettext)\(\s*(f[\"']|`)", path.read_text(encoding="utf-8")), path


@pytest.mark.parametrize(
    ("locale", "one", "many"),
    [
        ("de-CH", "1 Tag alt", "1.200 Tage alt"),
        ("ZH-Hans", "1 天前", "1,200 天前"),
        ("en-GB", "1 day old", "1,200 days old"),
        ("sw", "1 day old", "1,200 days old"),
    ],
)
def test_plurals_and_separators_follow_the_language(locale, one, many):
    with speaking(locale):
        assert [ngettext("{count:,} day old", "{count:,} days old", days) for days in (1, 1200)] == [
            one,
            many,
        ]


def test_lazy_text_is_english_until_it_is_shown():
    with speaking("es"):
        cause = lazy("{cause} (HTTP {status})", cause=lazy("it is busy or briefly unavailable"), status=503)

        assert cause == "it is busy or briefly unavailable (HTTP 503)"
        assert translated(str(ValueError(cause))) == "está ocupado o no disponible por el momento (HTTP 503)"
        assert _("{who} failed: {cause}.", who="{x}", cause="{y}") == "{x} falló: {y}."
