"""Logging in to the mail server. Nothing is sent."""

from yarl import URL

from trunkline.cli.doctor.findings import Finding, sentence
from trunkline.core.errors import TrunklineError
from trunkline.hub.notifications.settings import EmailSettings
from trunkline.hub.notifications.smtp import Mailer


async def check_mail(settings: EmailSettings, public_url: str | None) -> Finding:
    url = URL(settings.url)
    name = str(url.with_user(None))
    try:
        async with Mailer(settings).connection() as server:
            await server.noop()
    except TrunklineError as error:
        return Finding("email", name, "problem", sentence(str(error)), "Check notify.email.url.")
    text = "It takes the login." if url.user else "It answers."
    if not public_url:
        fix = "Set public_url, or the links in e-mails lead to the address that the hub listens on."
        return Finding("email", name, "warning", text, fix)
    return Finding("email", name, "ok", text)
