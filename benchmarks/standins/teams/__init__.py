"""A stand-in for Microsoft's side of a Teams bot, written from its documentation."""

from .client import Teams
from .state import Chat, Message, User

__all__ = ["Chat", "Message", "Teams", "User"]
