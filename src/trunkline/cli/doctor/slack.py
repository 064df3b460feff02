"""Checking the Slack app's tokens and scopes."""

from functools import partial

from trunkline.cli.doctor.findings import Finding
from trunkline.config.extras import missing_extra
from trunkline.core.errors import TrunklineError
from trunkline.doors.slack.manifest import SCOPES
from trunkline.hub.door_settings import SlackSettings

_finding = partial(Finding, "door", "slack")


async def check_slack(settings: SlackSettings) -> Finding:
    try:
        from trunkline.doors.slack.api import SlackApi
    except ModuleNotFoundError:
        return _finding("problem", str(missing_extra("slack", "doors.slack")))
    api = SlackApi(settings)
    async with api.running():
        try:
            home = await api.installation()
        except TrunklineError as error:
            fix = "Check api_url, and that bot_token is the Bot User OAuth Token under OAuth & Permissions."
            return _finding("problem", f"{error}.", fix)
        try:
            if settings.app_token:
                await api.call("apps.connections.open", app_token=settings.app_token.get_secret_value())
        except TrunklineError as error:
            fix = "Turn on Socket Mode, and set app_token to an app-level token with connections:write."
            return _finding("problem", f"{error}.", fix)
    if home.scopes is None:
        return _finding("warning", f"The token works in {home.team_name}, but Slack did not list its scopes.")
    if missing := [f"{scope} (to {use})" for scope, use in SCOPES.items() if scope not in home.scopes]:
        fix = "Add that under OAuth & Permissions, and reinstall the app."
        return _finding("problem", f"The token lacks {', '.join(missing)}.", fix)
    transport = "Socket Mode" if settings.app_token else "the Events API"
    return _finding("ok", f"The app is installed in {home.team_name}, and listens by {transport}.")
