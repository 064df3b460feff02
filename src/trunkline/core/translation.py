"""Saying the product's own sentences in the user's language, from the gettext catalogues in `locales/`.

`_` and `ngettext` translate at once, into the language of the running request or turn. `lazy` is for a
constant, and for text that is also logged or shared between users: it is English until it is `translated`.
"""

import gettext
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from io import BytesIO
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING, Any

from trunkline.core.locales import language_in

if TYPE_CHECKING:
    from babel.messages import Catalog

FOLDER = Path(__file__).parent.parent / "locales"
LANGUAGES = ("en", "de", "es", "fr", "ja", "zh")

current_language = ContextVar("language", default="en")


def best_language(*locales: str | None) -> str:
    """Return the language of the first locale that has a catalogue, or else English."""
    wanted = (language_in(locale) for locale in locales if locale)
    return next((language for language in wanted if language in LANGUAGES), "en")


@contextmanager
def speaking(locale: str | None) -> Iterator[None]:
    """Translate for this locale meanwhile. With none, the language stays as it is."""
    token = current_language.set(best_language(locale) if locale else current_language.get())
    try:
        yield
    finally:
        current_language.reset(token)


class LazyText(str):
    """English text that remembers how it was made. Joining or cutting it gives a plain string."""

    template: str
    values: dict[str, Any]

    def __str__(self) -> str:
        return self  # An error's message thereby stays lazy.

    def in_english(self, wording: str) -> "LazyText":
        """Return the same message, with a wording that only English allows."""
        text = LazyText(wording)
        vars(text).update(vars(self))
        return text


def lazy(template: str, /, **values: Any) -> LazyText:
    text = LazyText(template.format(**values))
    text.template = template
    text.values = values
    return text


def translated(text: str) -> str:
    """Translate lazy text. Once stored it is a plain string, which is found only if nothing varies in it."""
    language = current_language.get()
    if language == "en" or not text:
        return text
    if isinstance(text, LazyText):
        return _(text.template, **text.values)
    return _translations(language).gettext(text)


def _(template: str, /, **values: Any) -> str:
    return _filled(_translations(current_language.get()).gettext(template), values)


def ngettext(singular: str, plural: str, count: int, /, **values: Any) -> str:
    """The templates get the number as `count`."""
    template = _translations(current_language.get()).ngettext(singular, plural, count)
    return _filled(template, values | {"count": count})


def read_catalogue(language: str, domain: str) -> "Catalog":
    from babel.messages.pofile import read_po

    with (FOLDER / language / f"{domain}.po").open("rb") as file:
        return read_po(file, abort_invalid=True)


@cache
def _translations(language: str) -> gettext.NullTranslations:
    """Compile a catalogue in memory, so that there is no compiled file to go stale."""
    if language == "en":
        return gettext.NullTranslations()
    from babel.messages.mofile import write_mo

    compiled = BytesIO()
    write_mo(compiled, read_catalogue(language, "messages"))
    return gettext.GNUTranslations(BytesIO(compiled.getvalue()))


def _filled(template: str, values: dict[str, Any]) -> str:
    if current_language.get() == "en":
        return template.format(**values)
    return _LocalFormatter().format(template, **values)


class _LocalFormatter(Formatter):
    """Translates lazy values, and gives a formatted number the separators of the language."""

    def format_field(self, value: Any, format_spec: str) -> str:
        from babel.numbers import get_decimal_symbol, get_group_symbol

        text = format(translated(value) if isinstance(value, LazyText) else value, format_spec)
        if not (format_spec and isinstance(value, int | float)):
            return text
        language = current_language.get()
        return text.translate({ord(","): get_group_symbol(language), ord("."): get_decimal_symbol(language)})
