"""Time zones and language tags, as clients name them."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from zoneinfo import ZoneInfo

from trunkline.core.errors import BadInput

MAX_LENGTH = 64

_ZONE_NAME = re.compile(r"[A-Za-z][\w+-]*(/[\w+-]+){0,2}", re.ASCII)
_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{1,8}){0,6}")
_WEIGHTED_TAG = re.compile(rf"(?P<tag>{_LANGUAGE_TAG.pattern})(\s*;\s*[qQ]=(?P<weight>[01](\.\d*)?))?")


def checked_timezone(name: object) -> str:
    if isinstance(name, str) and len(name) <= MAX_LENGTH and _ZONE_NAME.fullmatch(name):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name).key
    raise BadInput(f"The timezone {name!r:.70} is not known. Give an IANA name, such as Europe/Berlin.")


def checked_locale(tag: object) -> str:
    """Many clients write `de_DE`, which is read as `de-DE`."""
    if isinstance(tag, str) and _LANGUAGE_TAG.fullmatch(tag):
        return tag.replace("_", "-")
    raise BadInput(f"The locale {tag!r:.70} is not a BCP 47 language tag, such as de or pt-BR.")


@cache
def machine_timezone() -> str:
    from tzlocal import get_localzone_name

    return get_localzone_name() or "UTC"


@lru_cache(256)
def accepted_locales(header: str) -> tuple[str, ...]:
    """Read an Accept-Language header, best first. Wildcards and what makes no sense are passed over."""
    found = filter(None, (_WEIGHTED_TAG.fullmatch(item.strip()) for item in header.split(",")[:20]))
    weights = {checked_locale(each["tag"]): float(each["weight"] or 1) for each in found}
    return tuple(sorted(filter(weights.get, weights), key=lambda tag: -weights[tag]))


def language_in(locale: str) -> str:
    """Return the language alone, such as `de` for `de-AT`."""
    return locale.partition("-")[0].lower()
