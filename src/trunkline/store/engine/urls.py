"""Reading a database's URL whatever its password holds, and naming the database without it."""

import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

# A question mark starts the options only before one of libpq's names. Any other may be in the password.
_OPTIONS = re.compile(
    r"\?(?=(?:host|hostaddr|port|dbname|user|pass\w+|options|service|ssl\w+|keepalives|\w+_\w+)=)"
)
_CREDENTIALS = re.compile(r"(?!/)(?:(.*)@(?=[^@/]*/)|([^/]*(?::.*)?)@)", re.S)
_SHOWN_OPTIONS = ("host", "port", "dbname")


def parse_url(text: str) -> URL | None:
    """Return None if it is no URL. SQLAlchemy by itself would take all after a password's @ for the host."""
    scheme, _, rest = text.partition("://")
    if not scheme.startswith("sqlite"):
        options = _OPTIONS.search(rest)
        found = _CREDENTIALS.match(rest, 0, options.start() if options else len(rest))
        end = found.end() if found else 0
        credentials = rest[: end - 1].replace("@", "%40") + "@" if found else ""
        text = f"{scheme}://{credentials}{rest[end:].replace('@', '%40')}"
    try:
        return make_url(text)
    except (ArgumentError, ValueError):
        return None


def escaped(path: Path) -> Path:
    """Escape a path as it has to be written after `sqlite:///`."""
    return Path(str(path).replace("%", "%25").replace("?", "%3F"))


def shown_url(url: URL) -> str:
    """Write a URL without its password, and without the options that could hold one."""
    options = {name: value for name, value in url.query.items() if name in _SHOWN_OPTIONS}
    return str(url.set(drivername=url.get_backend_name(), query=options))
