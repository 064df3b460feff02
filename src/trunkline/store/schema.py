"""What the tables share. Times are seconds since the epoch, and JSON is stored as text."""

from typing import Any

import orjson
from sqlalchemy import MetaData

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})


def encode(value: Any) -> str:
    return orjson.dumps(value).decode()
