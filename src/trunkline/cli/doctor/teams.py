"""Checking the Teams door's credentials."""

from trunkline.cli.doctor.findings import Finding, sentence
from trunkline.config.extras import missing_extra
from trunkline.core.errors import Failed
from trunkline.hub.door_settings import TeamsSettings
from trunkline.net.http import Http


async def check_teams(settings: TeamsSettings, public_url: str | None, http: Http) -> Finding:
    try:
        from trunkline.doors.teams.cloud import Cloud
    except ModuleNotFoundError:
        return Finding("door", "teams", "problem", str(missing_extra("teams", "doors.teams")))
    cloud = Cloud(settings, http)
    try:
        await cloud.credential.prove(None)
        await cloud.keys()
    except Failed as error:
        fix = "Let the hub reach Microsoft's login hosts."
        if error.failure.kind == "denied":
            fix = (
                "Check the ids, and that client_secret is a secret's value, not its id, and has not expired."
            )
        return Finding("door", "teams", "problem", sentence(error.failure.text), fix)
    if not (public_url or "").startswith("https://"):
        text = "Entra accepts the credentials, but Teams sends messages only to an https address."
        return Finding("door", "teams", "warning", text, "Set public_url to the hub's.")
    return Finding(
        "door", "teams", "ok", "Entra accepts the credentials, and the Bot Framework's keys can be read."
    )
