"""Handing an e-mail to the operator's mail server. Errors name no host, since tenants' admins read them."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP as SMTP_POLICY
from email.utils import formatdate, parseaddr

import aiosmtplib
from yarl import URL

from trunkline.core.errors import TrunklineError, Unavailable
from trunkline.core.text import clipped
from trunkline.hub.accounts.people import is_address
from trunkline.hub.notifications.settings import EmailSettings
from trunkline.hub.outbox import Undeliverable
from trunkline.net.listening import is_loopback

log = logging.getLogger(__name__)

COMMAND_SECONDS = 15
# A link must stay in one piece, and no line may pass SMTP's limit.
_BODY_POLICY = SMTP_POLICY.clone(max_line_length=998, cte_type="7bit")


class Mailer:
    def __init__(self, settings: EmailSettings) -> None:
        self._url = URL(settings.url)
        self._requires_tls = settings.require_tls
        name, address = parseaddr(settings.sender)
        self._address = _with_ascii_domain(address)
        self._from = Address(name, *self._address.rsplit("@", 1))

    async def send(self, message_id: str, to: str, subject: str, text: str) -> None:
        """Raise `Undeliverable` after a permanent refusal, and `Unavailable` after any other."""
        if not is_address(to) or "=?" in to:  # A header's parser would decode what follows that.
            raise Undeliverable("the user's e-mail address is not valid")
        to = _with_ascii_domain(to)
        message = EmailMessage(_BODY_POLICY)
        message["From"] = self._from
        message["To"] = to
        message["Subject"] = " ".join(subject.split())
        message["Date"] = formatdate(usegmt=True)
        message["Message-ID"] = f"<{message_id}@{self._from.domain}>"
        message["Auto-Submitted"] = "auto-generated"  # No out-of-office reply answers it.
        message.set_content(text)
        async with self.connection() as server:
            await server.send_message(message, sender=self._address, recipients=[to])

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[aiosmtplib.SMTP]:
        """Connect and log in. TLS is used wherever it is offered, with a verified certificate."""
        url = self._url
        is_implicit = url.scheme == "smtps"
        port = url.port or (465 if is_implicit else 587)
        try:
            async with aiosmtplib.SMTP(
                hostname=url.raw_host, port=port, use_tls=is_implicit, timeout=COMMAND_SECONDS
            ) as server:
                is_private = server.get_transport_info("sslcontext") or is_loopback(url.host or "")
                if self._requires_tls and not is_private:
                    raise Unavailable(
                        "the mail server offers no STARTTLS (for a relay on a trusted network, "
                        "set notify.email.require_tls to false)"
                    )
                if url.user and url.password:
                    if not is_private:
                        raise Unavailable("the mail server offers no STARTTLS, so the password was not sent")
                    await server.login(url.user, url.password)
                yield server
        except (aiosmtplib.SMTPException, OSError) as error:
            log.info("The mail server at %s:%s failed: %r", url.host, port, error)
            raise _explained(error) from None


def _with_ascii_domain(address: str) -> str:
    """Few servers take an address that is not ASCII, but any takes a domain in Punycode."""
    name, _, domain = address.rpartition("@")
    try:
        return f"{name}@{URL.build(host=domain).raw_host}"
    except ValueError:
        raise Undeliverable("the domain of the e-mail address is not valid") from None


def _explained(error: Exception) -> TrunklineError:
    if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
        error = error.recipients[0]
    if isinstance(error, aiosmtplib.SMTPResponseException):
        kind = Undeliverable if error.code >= 500 else Unavailable
        return kind(f"the mail server refused {_refused(error)}")
    if isinstance(error, ssl.SSLError) or isinstance(error.__cause__, ssl.SSLError):
        return Unavailable(
            "the mail server's TLS certificate or handshake was not accepted "
            "(for a private CA, set SSL_CERT_FILE)"
        )
    if isinstance(error, TimeoutError):
        return Unavailable("the mail server did not answer in time")
    if isinstance(error, OSError):
        return Unavailable("the mail server could not be reached, or broke off")
    if isinstance(error, aiosmtplib.SMTPNotSupported):
        return Undeliverable("the mail server takes only addresses in ASCII")
    return Unavailable("the mail server offers no login by password")


def _refused(error: aiosmtplib.SMTPResponseException) -> str:
    """Only its words on the recipient are passed on. Others may quote the login, or a link in the text."""
    if isinstance(error, aiosmtplib.SMTPRecipientRefused):
        words = "".join(filter(str.isprintable, " ".join(error.message.split())))
        return f"the recipient ({error.code} {clipped(words, 200)})"
    if isinstance(error, aiosmtplib.SMTPAuthenticationError):
        return f"the login ({error.code})"
    if isinstance(error, aiosmtplib.SMTPSenderRefused):
        return f"the sender ({error.code})"
    what = "the message" if isinstance(error, aiosmtplib.SMTPDataError) else "the connection"
    return f"{what} ({error.code})"
