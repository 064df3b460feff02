"""The audit log as a CSV file."""

import codecs
import csv
import io
import re
from collections.abc import AsyncGenerator, Iterable
from datetime import UTC, datetime

import orjson

from trunkline.core.askers import Asker
from trunkline.core.events import Json
from trunkline.hub.accounts.records import EntryKind, audit_page
from trunkline.hub.services import Services
from trunkline.store.records import AuditSearch

PAGE = 500
COLUMNS = ("time", "actor", "action", "subject", "key", "details")
# Where the list separator is not a comma, a spreadsheet starts a new cell inside a quoted one.
_CELL_BREAK = re.compile(r"([;\t\r\n])")
_FORMULA = re.compile(r'[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20]')


async def audit_csv(
    services: Services, admin: Asker, kind: EntryKind, search: AuditSearch
) -> AsyncGenerator[bytes, None]:
    """Yield every entry that matches, newest first."""
    # Excel reads UTF-8 only after a byte order mark.
    yield codecs.BOM_UTF8 + _lines([COLUMNS])
    cursor = ""
    while cursor is not None:
        page = await audit_page(services, admin, kind, search, cursor, PAGE)
        yield _lines(map(_cells, page["entries"]))
        cursor = page["next"]


def _cells(entry: Json) -> Iterable[str]:
    time = datetime.fromtimestamp(entry["at"], UTC).isoformat(timespec="milliseconds")
    details = orjson.dumps(entry["details"]).decode()
    return map(
        _as_text, (time, entry["actor"], entry["action"], entry["subject"], entry["key"] or "", details)
    )


def _as_text(cell: str) -> str:
    """Put an apostrophe before whatever a spreadsheet could run as a formula."""
    return "".join(f"'{part}" if _FORMULA.match(part) else part for part in _CELL_BREAK.split(cell))


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
