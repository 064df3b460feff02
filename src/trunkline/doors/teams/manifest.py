"""The app that an admin uploads to Teams: its manifest, and the package with its icons."""

import json
from io import BytesIO
from zipfile import ZipFile

from PIL import Image, ImageDraw
from yarl import URL

from trunkline.core.events import Json

SCHEMA_VERSION = "1.25"
COLOUR = "#0f766e"

# The logo: a trunk with three branches, on a grid of 30 by 30.
_LINES = [[(7, 15), (23, 15)], [(12, 15), (18, 9), (23, 9)], [(12, 15), (18, 21), (23, 21)]]
_SCALE = 32


def manifest(client_id: str, public_url: str, name: str, version: str) -> Json:
    commands = {"help": "What I can do", "new": "Begin a new conversation", "stop": "Stop the answer"}
    scopes = ["personal", "team", "groupChat"]
    listed = [{"title": title, "description": description} for title, description in commands.items()]
    return {
        "$schema": f"https://developer.microsoft.com/json-schemas/teams/v{SCHEMA_VERSION}/MicrosoftTeams.schema.json",
        "manifestVersion": SCHEMA_VERSION,
        "version": version,
        "id": client_id,
        "name": {"short": name},
        "description": {
            "short": "One assistant in front of all your agents",
            "full": "Write to it, or mention it in a channel. It asks your organisation's agents for you.",
        },
        "developer": {"name": name}
        | dict.fromkeys(("websiteUrl", "privacyUrl", "termsOfUseUrl"), public_url),
        "icons": {"color": "color.png", "outline": "outline.png"},
        "accentColor": COLOUR,
        "bots": [
            {
                "botId": client_id,
                "scopes": scopes,
                "supportsFiles": True,
                "commandLists": [{"scopes": scopes, "commands": listed}],
            }
        ],
        "supportsChannelFeatures": "tier1",
        "validDomains": [URL(public_url).raw_host],
    }


def package(document: Json) -> bytes:
    content = BytesIO()
    with ZipFile(content, "w") as archive:
        archive.writestr("manifest.json", json.dumps(document, indent=2))
        archive.writestr("color.png", _icon(192, COLOUR))
        archive.writestr("outline.png", _icon(32, "#ffffff00"))
    return content.getvalue()


def _icon(pixels: int, background: str) -> bytes:
    """Draw it large and shrink it, which smooths the lines."""
    image = Image.new("RGBA", (30 * _SCALE, 30 * _SCALE), background)
    pen = ImageDraw.Draw(image)
    for line in _LINES:
        points = [(x * _SCALE, y * _SCALE) for x, y in line]
        pen.line(points, "white", 2 * _SCALE)
        for point in points:
            pen.circle(point, _SCALE, "white")
    content = BytesIO()
    image.resize((pixels, pixels)).save(content, "PNG")
    return content.getvalue()
