import asyncio
import sys
from urllib.parse import quote

import pytest
import yaml

from tests.support.mail import SECRET, SENDER, MailServer, certified, link_in
from trunkline import Hub
from trunkline.core.errors import ConfigError, Unavailable
from trunkline.hub.notifications import smtp
from trunkline.hub.notifications.settings import EmailSettings
from trunkline.hub.outbox import Undeliverable

PASSWORD = "p@ss/wörd:#?+%41"
LOGIN = f"me%40example.com:{quote(PASSWORD, safe='')}@"


def send(server, login="", to="ann@example.com", subject="Hello", text="Text", **settings):
    return smtp.Mailer(EmailSettings(**server.settings(login) | settings)).send("1", to, subject, text)


@pytest.mark.parametrize("scheme", ["smtp", "smtps"])
async def test_a_password_goes_over_tls_and_only_to_a_verified_server(scheme, tmp_path, monkeypatch):
    context, authority = certified(tmp_path)
    async with MailServer(scheme, context, PASSWORD).serving() as server:
        with pytest.raises(Unavailable, match="certificate"):
            await send(server, LOGIN)
        assert server.logins == []
        monkeypatch.setenv("SSL_CERT_FILE", authority)
        await send(server, LOGIN)
        assert (server.logins, len(server.messages)) == ([(PASSWORD, True)], 1)
        with pytest.raises(Undeliverable, match=r"refused the login \(535\)"):
            await send(server, "me:wrong@")


async def test_beyond_loopback_mail_goes_in_the_clear_only_if_allowed_and_a_password_never(monkeypatch):
    async with MailServer(password=PASSWORD).serving() as server:
        await send(server, LOGIN)
        monkeypatch.setattr(smtp, "is_loopback", lambda host: False)
        with pytest.raises(Unavailable, match=r"no STARTTLS.*require_tls"):
            await send(server)
        with pytest.raises(Unavailable, match="password was not sent"):
            await send(server, LOGIN, require_tls=False)
        await send(server, require_tls=False)
    assert (len(server.logins), len(server.messages)) == (1, 2)


async def test_no_text_becomes_a_header_or_another_recipient(mail):
    for to in (
        "a@example.com\r\nBcc: b@example.com",
        "a@example.com,b@example.com",
        "=?utf-8?q?b=0D=0A?=@example.com",
    ):
        with pytest.raises(Undeliverable, match="not valid"):
            await send(mail, to=to)
    link = "https://example.com/setup?a=b#" + "c" * 100
    await send(mail, to="ann@bücher.example", subject="承認\r\nBcc: b@example.com", text=f"承認\n.\n{link}")
    [message] = mail.to("ann@xn--bcher-kva.example")
    assert (message["Bcc"], message["Subject"], link_in(message)) == (None, "承認 Bcc: b@example.com", link)


async def test_the_senders_name_is_quoted_and_its_domain_is_in_ascii(mail):
    await send(mail, sender=".Net Desk <desk@bücher.example>")
    assert mail.messages[0]["From"] == '".Net Desk" <desk@xn--bcher-kva.example>'


@pytest.mark.parametrize(
    ("notify", "says"),
    [
        ({"email": {"url": "smtp://me:hunter/2@host", "sender": SENDER}}, "percent-encoded"),
        ({"email": {"url": "https://me:hunter@host", "sender": SENDER}}, "smtps://"),
        ({"email": {"url": "smtp://host", "sender": "a@example.com\nBcc: b@example.com"}}, "e-mail address"),
        ({"email": {"url": "smtp://host", "sender": "a@example.com, b@example.com"}}, "e-mail address"),
        ({"webhook": {"url": "https://host", "secret": "hunter"}}, "whsec_"),
        ({"webhook": {"url": "ftp://host", "secret": SECRET}}, "https URL"),
    ],
)
def test_a_mistake_in_the_config_is_named_without_its_secret(notify, says):
    with pytest.raises(ConfigError, match=says) as raised:
        Hub({"notify": notify})
    assert "hunter" not in str(raised.value)


async def test_the_doctor_logs_in_and_the_command_line_invites(tmp_path):
    async def run(login, *arguments):
        config = {"public_url": "https://hub.example.com", "notify": {"email": server.settings(login)}}
        (tmp_path / "trunkline.yaml").write_text(yaml.safe_dump(config | {"routing": {"embeddings": "none"}}))
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "trunkline", *arguments, cwd=tmp_path, stdout=-1, stderr=-1
        )
        out, err = await process.communicate()
        return process.returncode, out.decode().strip(), err.decode()

    async with MailServer(password=PASSWORD).serving() as server:
        code, out, _ = await run(LOGIN, "doctor")
        assert (code, "takes the login" in out, server.messages) == (0, True, [])
        code, out, _ = await run("me:hunter@", "doctor", "--json")
        assert code == 1 and "refused the login" in out and "hunter" not in out

        code, link, _ = await run(LOGIN, "users", "add", "--user", "ann@example.com")
        assert (code, link) == (0, link_in(server.to("ann@example.com")[0]))
        code, link, err = await run("me:hunter@", "users", "invite", "--user", "ann@example.com")
        assert link.startswith("https://hub.example.com/setup#") and "It was not e-mailed" in err
