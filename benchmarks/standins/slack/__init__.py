"""A stand-in for Slack, written from its documentation. It refuses what Slack says that it refuses."""

from .server import Slack, serve_slack
from .workspace import APP_TOKEN, BOT, BOT_TOKEN, SIGNING_SECRET, TEAM, Message

__all__ = ["APP_TOKEN", "BOT", "BOT_TOKEN", "SIGNING_SECRET", "TEAM", "Message", "Slack", "serve_slack"]
