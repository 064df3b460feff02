import asyncio
from dataclasses import replace

import pytest

from trunkline.core.askers import Asker
from trunkline.core.errors import Unauthenticated, Unavailable
from trunkline.identity.gate import Gate, Trust
from trunkline.identity.keyring import Keyring
from trunkline.identity.plain import plain_headers

ADA = Asker("7", "acme", "ada@acme.example", "agent", {"team": "sales"})
HERE = "http://127.0.0.1:9001/"


def signed(hub, asker=ADA, keyring=None, **options):
    options = {"issuer": hub.url, "audience": HERE, "by_operator": True} | options
    return {"Trunkline-Identity": (keyring or hub.keyring).sign(asker, **options)}


@pytest.fixture
def gate(hub, http):
    return lambda **trust: Gate(Trust(**{"hub": hub.url} | trust), http, [HERE])


async def test_the_hubs_token_gives_the_asker_the_approver_and_a_forwarded_token(hub, gate):
    headers = signed(hub, approver=Asker("9", role="manager")) | {"Authorization": "bearer own"}
    caller = await gate().admit(headers)
    assert (caller.asker, caller.asker.token) == (replace(ADA, id="hub:7"), "own")
    assert caller.approver == Asker("hub:9", role="manager")


async def test_loopback_names_and_final_slashes_do_not_matter(hub, gate):
    headers = signed(hub, audience="http://LOCALHOST:9001", issuer=hub.url.replace("127.0.0.1", "localhost"))
    assert (await gate(hub=hub.url + "/").admit(headers)).asker.email == ADA.email


@pytest.mark.parametrize("other", ["http://127.0.0.1:9002/", f"{HERE}other", "https://127.0.0.1:9001/"])
async def test_a_token_for_another_agent_is_refused_naming_both(hub, gate, other):
    with pytest.raises(Unauthenticated, match=f"{other}.*{HERE}"):
        await gate().admit(signed(hub, audience=other))


async def test_a_tenants_registration_counts_only_if_that_tenant_is_listed(hub, gate):
    with pytest.raises(Unauthenticated, match="added to the hub by a tenant"):
        await gate().admit(signed(hub, by_operator=False))
    listing = gate(tenants=["acme"])
    assert (await listing.admit(signed(hub, by_operator=False))).asker.tenant == "acme"
    for by_operator in (True, False):
        with pytest.raises(Unauthenticated, match="'rival' is not among"):
            await listing.admit(signed(hub, replace(ADA, tenant="rival"), by_operator=by_operator))
        with pytest.raises(Unauthenticated, match=r"share: \[identity\]"):
            await listing.admit(signed(hub, Asker("7"), by_operator=by_operator))


async def test_a_token_that_was_let_in_still_expires(hub, gate, later):
    door, headers = gate(), signed(hub)
    await door.admit(headers)
    later(400)
    with pytest.raises(Unauthenticated, match="expired"):
        await door.admit(headers)


async def test_claims_cannot_be_changed_under_a_signature(hub, gate):
    honest, raised = (signed(hub, who)["Trunkline-Identity"] for who in (ADA, replace(ADA, role="admin")))
    token = f"{raised.rpartition('.')[0]}.{honest.rpartition('.')[2]}"
    with pytest.raises(Unauthenticated, match="not signed by"):
        await gate(open=True).admit({"trunkline-identity": token})


async def test_a_new_key_is_fetched_but_made_up_ones_cannot_flood_the_hub(hub, gate):
    door = gate()
    await asyncio.gather(*(door.admit(signed(hub, Asker(str(n)))) for n in range(10)))
    assert hub.fetches == 1
    hub.keyring = Keyring("a", "new", "c")
    await door.admit(signed(hub))
    for n in range(5):
        with pytest.raises(Unauthenticated, match="not signed by"):
            await door.admit(signed(hub, keyring=Keyring("a", str(n), "c")))
    assert hub.fetches == 2


async def test_known_keys_outlast_a_short_outage_and_then_the_cause_is_named(hub, gate, later):
    door = gate()
    await door.admit(signed(hub))
    hub.down = True
    later(600)
    assert (await door.admit(signed(hub))).asker.id == "hub:7"
    later(3600)
    with pytest.raises(Unavailable, match="HTTP 503"):
        await door.admit(signed(hub))
    hub.down = False
    later(10)
    assert (await door.admit(signed(hub))).asker.id == "hub:7"


async def test_by_default_nobody_is_let_in_and_the_fix_is_named(hub, gate):
    for headers in ({}, signed(hub), plain_headers("s", ADA), {"Authorization": "Bearer x"}):
        with pytest.raises(Unauthenticated, match="trusted hub"):
            await gate(hub=None).admit(headers)


async def test_an_open_gate_takes_nobodys_word_for_a_role(hub, gate):
    caller = await gate(hub=None, open=True).admit(signed(hub, approver=ADA) | plain_headers("s", ADA))
    assert (caller.asker, caller.approver) == (Asker("open:anonymous"), None)


async def test_the_shared_secret_needs_both_user_headers(gate):
    door, headers = gate(shared_secret="s3cret"), plain_headers("s3cret", ADA)
    assert (await door.admit(headers)).asker == Asker(f"plain:{ADA.email}", email=ADA.email, role="agent")
    for change in (
        {"x-agent-secret": ""},
        {"x-agent-secret": "é"},
        {"x-user-email": ""},
        {"x-user-role": " "},
    ):
        with pytest.raises(Unauthenticated, match="x-agent-secret"):
            await door.admit(headers | change)


async def test_a_users_own_jwt_cannot_pass_for_a_user_of_the_hub(hub, gate, openid):
    door = gate(issuer={"issuer": openid.url, "audience": "orders"})
    token = await openid.jwt_for("hub:7", "orders")
    caller = await door.admit({"Authorization": f"Bearer {token}"})
    assert (caller.asker.token, caller.approver) == (token, None)
    assert caller.asker.id != (await door.admit(signed(hub))).asker.id
