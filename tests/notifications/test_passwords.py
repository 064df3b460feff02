from tests.notifications.refunds import settled
from tests.support.accounts import PASSWORD, served
from tests.support.mail import link_in


def forgot(client, email, **headers):
    return client.post("/api/password-reset", json={"email": email}, headers=headers)


def use(client, link):
    return client.post("/api/setup", json={"token": link.partition("#")[2], "password": PASSWORD})


async def test_an_invitation_is_e_mailed_and_still_returned(config, mail, hook):
    async with served(config) as site:
        boss = await site.user("boss@example.com", role="admin")
        added = (await boss.post("/api/users", json={"email": "ann@example.com"})).json()
        assert added["emailed"] and added["link"] == link_in(
            await mail.wait_for("ann@example.com", "invited")
        )
        assert (await use(site.client(), added["link"])).is_success
        reset = (await boss.post(f"/api/users/{added['id']}/link")).json()
        assert reset["link"] == link_in(await mail.wait_for("ann@example.com", "Reset"))
    assert hook.events == []


async def test_a_forgotten_password_shows_nobody_who_has_an_account(config, mail, database_url):
    async with served(config | {"public_url": "http://hub.example.com", "database": database_url}) as site:
        boss = await site.user("boss@example.com", role="admin")
        ann, off = await site.user("ann@example.com"), await site.user("off@example.com")
        for user in (ann, off):
            await site.browser(user)
        await boss.patch(f"/api/users/{off.asker.id}", json={"disabled": True})
        await settled(site)
        mail.messages.clear()

        visitor = site.client(Host="other.example", **{"X-Forwarded-Host": "other.example"})
        for name in ("ANN", "nobody", "off", "boss"):  # The last has only a key.
            replies = [await forgot(visitor, f"{name}@example.com") for _ in range(4)]
            assert [it.status_code for it in replies] == [204, 204, 204, 429]
            assert replies[0].content == b""
        await settled(site)

        assert [it["To"] for it in mail.messages] == ["ann@example.com"] * 3
        assert "your account in hub.example.com:" in mail.messages[0].get_content()
        first, second, _ = map(link_in, mail.messages)
        assert first.startswith("http://hub.example.com/setup#")
        assert [(await use(site.client(), it)).status_code for it in (first, first, second)] == [
            204,
            404,
            404,
        ]


async def test_without_e_mail_a_visitor_is_sent_to_an_admin():
    async with served() as site:
        reply = await forgot(site.client(), "ann@example.com")
    assert reply.status_code == 409 and "Ask an admin" in reply.text
