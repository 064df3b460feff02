"""Making cases of turns, and exporting them."""

import asyncio
import subprocess

import pytest
import yaml

from tests.demo.command import TRUNKLINE
from tests.feedback.test_ratings import ask, rate
from tests.support.accounts import served
from tests.support.hubs import TaskAgent
from trunkline.core.askers import Asker
from trunkline.hub.cases.anonymous import Anonymizer


def make(admin, turn):
    return admin.post("/api/cases", json={"turn_id": turn["turn_id"]})


async def made(admin):
    return [case["turn_id"] for case in (await admin.get("/api/cases")).json()["cases"]]


async def run(*arguments, **options):
    command = [*TRUNKLINE, *map(str, arguments)]
    options |= {"capture_output": True, "text": True, "input": options.get("input", "")}
    return await asyncio.to_thread(subprocess.run, command, **options)


async def test_a_case_has_its_history_and_calls_but_no_address_code_or_key(ann, admin):
    first = await ask(ann, f"My key is {ann.key}")
    refund = await ask(ann, "Refund 5", first, "refunds")
    code = refund["pending"][0]["code"]
    decision = await ask(ann, f"decline {code.lower()}", first, None)
    rated = await ask(ann, "And order 12?", first)
    await ask(ann, "A later secret", first)
    assert (await make(admin, rated)).status_code == 403
    await rate(ann, rated, comment="Write to ann@a.example", share=True)
    assert (await make(admin, decision)).status_code == 409
    await asyncio.gather(make(admin, rated), make(admin, rated))

    address = f"/api/cases/{rated['turn_id']}"
    for wrong in ({"expect": {"figures": ["many"]}}, {"test_user": "ANN@a.example"}, {"user": "x"}):
        assert (await admin.patch(address, json=wrong)).status_code in (400, 422)
    changes = {"agents": ["orders"], "expect": {"figures": ["1.200,50"]}}
    (await admin.patch(address, json=changes)).raise_for_status()
    assert (await admin.patch(address, json=changes, headers={"If-Match": '"old"'})).status_code == 412
    assert (await admin.delete(address, headers={"If-Match": '"old"'})).status_code == 412

    text = (await admin.get("/api/cases/export")).text
    for hidden in (ann.key, code, "ann@a.example", ann.asker.id, "later secret"):
        assert hidden.lower() not in text.lower()
    [case] = yaml.safe_load(text)["cases"]
    assert (case["message"], case["user"]["role"], len(case["history"])) == ("And order 12?", "user", 6)
    assert (case["agents"], case["expect"]) == (["orders"], {"figures": [1200.5]})
    assert case["calls"][0]["answer"] == "It shipped to asker@example.invalid, with 43 items."


async def test_a_message_with_a_file_is_no_case_and_a_later_one_tells_of_the_file(ann, admin):
    body = {"message": "Read it", "agent": "orders", "files": [{"name": "a.txt", "content": "YQ=="}]}
    first = (await ann.post("/api/chat", json=body)).json()
    later = await ask(ann, after=first)
    await rate(ann, later, share=True)
    refusal = await make(admin, first)
    assert refusal.status_code == 409 and "had files" in refusal.text
    assert (await make(admin, later)).json()["had_files"]


async def test_withdrawing_consent_deletes_the_cases_that_no_other_consent_covers(ann, admin):
    first = await ask(ann)
    turns = [first, await ask(ann, after=first), await ask(ann, after=first)]
    for turn in (turns[0], turns[2]):
        await rate(ann, turn, share=True)
    for turn in turns:
        (await make(admin, turn)).raise_for_status()
    await ann.delete(f"/api/turns/{turns[2]['turn_id']}/feedback")
    assert await made(admin) == [first["turn_id"]]


async def test_a_background_answer_is_shared_only_by_its_own_rating_and_its_case_has_the_question():
    async with TaskAgent().serving() as worker:
        worker.release.clear()
        async with served({"agents": [{"url": worker.url, "slow": True}]}) as site:
            ann = await site.user("ann@a.example")
            admin = await site.user("boss@a.example", role="admin")
            asked = await ask(ann, "Count the stock", agent="worker")
            [late] = (await ann.get(f"/api/threads/{asked['thread_id']}")).json()["running"]
            assert (await rate(ann, late)).status_code == 409
            await rate(ann, await ask(ann, "Hello", asked, None), share=True)
            worker.release.set()
            await ann.get(f"/api/turns/{late['turn_id']}")
            assert (await make(admin, late)).status_code == 403
            await rate(ann, late, share=True)
            [case] = yaml.safe_load((await make(admin, late)).json()["file"])["cases"]
            assert (case["message"], case["calls"][0]["agent"]) == ("Count the stock", "worker")


async def test_the_command_exports_within_the_policy_of_the_moment(site, ann, admin, tmp_path):
    folder = tmp_path / "cases"
    export = "cases", "export", folder, "--url", site.url, "--key", admin.key
    turn = await ask(ann)
    await admin.patch("/api/tenant", json={"inspect_content": True})
    await rate(ann, turn)
    await make(admin, turn)
    assert "check nothing yet: 1" in (await run(*export)).stdout
    replay = await run("eval", "--answers", "--cases", folder, cwd=tmp_path)
    assert replay.returncode == 0, replay.stdout + replay.stderr

    await admin.patch("/api/tenant", json={"inspect_content": False})
    assert (await admin.get(f"/api/cases/{turn['turn_id']}")).status_code == 403
    assert (await admin.get("/api/cases/export")).status_code == 404
    (folder / "turn-mine.yaml").write_text("message: Hello")
    assert "content policy hides their turns: 1" in (await run(*export, "--prune")).stdout
    assert [path.name for path in folder.iterdir()] == ["turn-mine.yaml"]


async def test_the_terminal_rates_and_shares_only_when_told_to(site, ann, admin):
    async def latest():
        return (await admin.get("/api/feedback")).json()["feedback"][0]

    hub = "--url", site.url, "--key", ann.key
    await run("chat", *hub, input="/up\n@orders Where is it?\n/down too slow\ny\n")
    given = await latest()
    assert (given["rating"], given["comment"], given["content"]) == ("down", "too slow", "hidden")
    await run("rate", given["turn_id"], "down", "still", "slow", "--share", *hub)
    given = await latest()
    assert (given["comment"], given["content"]) == ("still slow", "shared")


@pytest.mark.parametrize(
    "text",
    [
        "[a.csv](https://hub.example/api/files/1?signature=PLANTED)",
        "Authorization: Bearer 0123PLANTED456",
        "postgresql://app:PLANTED@db/shop",
        'my password: "PLANTED"',
        "eyJhbGci.PLANTED.c2ln",
        "sk-proj-1234567890PLANTED",
        {"access_token": "PLANTED"},
    ],
)
def test_what_has_the_shape_of_a_credential_is_masked(text):
    anonymizer = Anonymizer(Asker("7"), [])
    assert "PLANTED" not in str(anonymizer.json(text))
    plain = "Order 7 used 1200 tokens. Approve refunds with code SAVE20, at https://shop.example/a?page=2."
    assert anonymizer.text(plain) == plain
