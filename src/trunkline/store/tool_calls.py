"""Queries on the assistant's calls to its own tools."""

from sqlalchemy import Connection, update

from trunkline.store.tables.threads import turns


def save_tool_calls(connection: Connection, turn_id: str, tool_calls: str) -> None:
    connection.execute(update(turns).where(turns.c.id == turn_id).values(tool_calls=tool_calls))
