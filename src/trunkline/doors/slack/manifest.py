"""The Slack app that an admin creates for the hub."""

from trunkline.core.events import Json

EVENTS_PATH = "/slack/events"

SCOPES = {
    "app_mentions:read": "hear mentions",
    "im:history": "hear direct messages",
    "chat:write": "answer",
    "im:write": "begin a direct conversation",
    "users:read": "tell members from guests",
    "users:read.email": "find a member's account",
    "channels:read": "tell whether a channel has outsiders",
    "groups:read": "tell whether a private channel has outsiders",
    "files:read": "read attachments",
    "files:write": "send files",
}
"""Each of the bot's scopes, and what the hub needs it for."""


def manifest(name: str = "Trunkline", public_url: str | None = None) -> Json:
    """With a `public_url` the app uses the Events API, and without one, Socket Mode."""
    address = {"request_url": public_url.rstrip("/") + EVENTS_PATH} if public_url else {}
    return {
        "display_information": {"name": name, "description": "One assistant in front of all your agents."},
        "features": {
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
            "bot_user": {"display_name": name, "always_online": True},
        },
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {"bot_events": ["app_mention", "message.im"], **address},
            "interactivity": {"is_enabled": True, **address},
            "socket_mode_enabled": not public_url,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }
