import os
from pathlib import Path

import pytest

from tests.notifications.refunds import ask_managers, decide, refunds, settled, stored
from tests.support.accounts import served
from tests.support.hubs import hub_process
from tests.support.mail import SENDER, MailServer
from tests.support.servers import free_port
from trunkline.store import outbox


async def failed(admin):
    return (await admin.get("/api/deliveries")).json()["deliveries"]


async def test_retries_keep_their_ids_and_follow_no_redirect(config, mail, hook):
    mail.refusals += ["451 Later", "421 Busy"]
    async with served(config | {"limits": {"tokens_per_month": 10}}) as site:
        hook.statuses += [500, 307, 404]
        boss = await site.user("boss@example.com", role="admin")
        site.hub.accounts.budgets.count(boss.asker, 9)
        await mail.wait_for("boss@example.com")
        await settled(site)
        assert await failed(boss) == []
    assert len(mail.refused) == 2 and len({it["Message-ID"] for it in mail.refused + mail.messages}) == 1
    assert (hook.paths, len(set(hook.ids)), len(hook.events)) == (["/hook"] * 4, 1, 1)


async def test_what_is_given_up_is_shown_to_its_tenants_admins_who_can_retry(
    config, mail, database_url, monkeypatch
):
    monkeypatch.setenv("TRUNKLINE_METRICS_TOKEN", "token")
    mail.refusals += ["554 No"]
    async with served(config | {"database": database_url}, agents=[refunds]) as site:
        boss = await site.user("boss@example.com", role="admin")
        rival = await site.user("rival@example.com", "rival", "admin")
        await ask_managers(ann := await site.user("ann@example.com"))
        await settled(site)
        [shown] = await failed(boss)
        assert shown["problem"] == "the mail server refused the message (554)"
        assert (shown["recipient"], shown["attempts"], shown["next_attempt"]) == ("boss@example.com", 1, None)
        metrics = (await site.client("token").get("/metrics")).text
        assert 'trunkline_deliveries_total{kind="notify.email",result="given_up"} 1.0' in metrics

        path = f"/api/deliveries/{shown['id']}"
        assert await failed(rival) == [] and (await rival.post("/api/deliveries/retry")).json()["count"] == 0
        refused = [
            await ann.get("/api/deliveries"),
            await rival.post(f"{path}/retry"),
            await rival.delete(path),
        ]
        assert [it.status_code for it in refused] == [403, 404, 404]
        assert (await boss.post(f"{path}/retry")).status_code == 202
        await settled(site)
        assert await failed(boss) == [] and len(mail.to("boss@example.com")) == 1


@pytest.mark.parametrize("change", ["decided", "withdrawn", "disabled", "demoted"])
async def test_what_is_no_longer_true_is_not_sent(config, mail, change):
    mail.refusals += ["554 No"]
    async with served(config, agents=[refunds]) as site:
        boss = await site.user("boss@example.com", role="admin")
        manager = await site.user("max@example.com", role="managers")
        approval = await ask_managers(ann := await site.user("ann@example.com"))
        await settled(site)
        if change == "decided":
            await decide(boss, approval, False)
        elif change == "withdrawn":
            await ann.delete(f"/api/approvals/{approval['id']}")
        else:
            edit = {"disabled": True} if change == "disabled" else {"role": "user"}
            await boss.patch(f"/api/users/{manager.asker.id}", json=edit)
        assert (await boss.post("/api/deliveries/retry")).json() == {"count": 1}
        await settled(site)
        assert (mail.to("max@example.com"), await failed(boss)) == ([], [])


@pytest.mark.parametrize("end", ["thread", "asker", "recipient", "age"])
async def test_a_failed_delivery_is_not_kept_for_ever(config, mail, end, monkeypatch):
    mail.refusals += ["554 No"]
    async with served(config, agents=[refunds]) as site:
        boss = await site.user("boss@example.com", role="admin")
        manager = await site.user("max@example.com", role="managers")
        approval = await ask_managers(ann := await site.user("ann@example.com"))
        await settled(site)
        await site.hub.accounts.sweep()
        assert len(await failed(boss)) == 1
        if end == "thread":
            await ann.delete(f"/api/threads/{approval['thread_id']}?withdraw=true")
        elif end == "age":
            monkeypatch.setattr(outbox, "KEPT_DAYS", 0)
            await site.hub.accounts.sweep()
        else:
            await boss.delete(f"/api/users/{(ann if end == 'asker' else manager).asker.id}")
        assert await failed(boss) == []
        assert bool(await stored(site)) == (end in ("recipient", "age"))  # An approval may still expire.


async def test_after_a_kill_two_replicas_send_each_e_mail_once(tmp_path, database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "a key that only this test ever uses")
    port = free_port()
    config = {
        "database": database_url,
        "routing": {"embeddings": "none"},
        "notify": {"email": {"url": f"smtp://127.0.0.1:{port}", "sender": SENDER}},
    }
    managers = [f"{number}@example.com" for number in range(5)]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    async with served({"database": database_url}) as site:
        ann = await site.user("ann@example.com")
        for email in managers:
            await site.user(email, role="managers")
    async with hub_process(
        tmp_path, config | {"agents": [{"import": "tests.notifications.refunds:refunds"}]}, env=env
    ) as doomed:
        doomed.client.headers["Authorization"] = f"Bearer {ann.key}"
        await ask_managers(doomed.client)
    async with MailServer().serving(port) as mail, served(config) as one, served(config):
        await settled(one)
    assert sorted(it["To"] for it in mail.messages) == managers
