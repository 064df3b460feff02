import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.resources import files

import jsonschema
import jwt
import pytest

from trunkline.core.askers import Asker
from trunkline.core.errors import ConfigError
from trunkline.identity.keyring import Keyring
from trunkline.identity.plain import plain_headers
from trunkline.identity.vault import Vault
from trunkline.store.database import Database

ADA = Asker("7", "acme", "ada@acme.example", "agent", {"team": "sales"}, token="own-token", key_id="k1")
OLD, NEW = "an-old-key-that-is-long-enough", "a-new-key-that-is-long-enough"
SPECIFICATIONS = files("trunkline") / "specifications"


async def start(url, key_file=None):
    async with Database(url) as database:
        return await Keyring.open(database, key_file)


def test_a_changed_or_foreign_secret_is_refused():
    sealed = Vault(OLD).seal("pässword")
    assert Vault(OLD).unseal(sealed) == "pässword"
    for vault, text in [(Vault(NEW), sealed), (Vault(OLD), sealed[4:]), (Vault(OLD), "é"), (Vault(OLD), "")]:
        with pytest.raises(ConfigError, match="cannot be read"):
            vault.unseal(text)


def test_racing_starts_agree_on_one_private_key_file(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        vaults = list(pool.map(Vault.load, [tmp_path / "key"] * 8))
    assert {vault.unseal(vaults[0].seal("x")) for vault in vaults} == {"x"}
    assert [(file.name, file.stat().st_mode & 0o777) for file in tmp_path.iterdir()] == [("key", 0o600)]


def test_a_key_file_may_be_saved_by_any_editor(tmp_path):
    (tmp_path / "key").write_bytes(f"\ufeff{OLD} \r\n".encode())
    assert Vault.load(tmp_path / "key").unseal(Vault(OLD).seal("x")) == "x"


def test_a_short_key_or_an_emptied_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / "key").touch()
    with pytest.raises(ConfigError, match="key is too short"):
        Vault.load(tmp_path / "key")
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", "hunter2")
    with pytest.raises(ConfigError, match="TRUNKLINE_SECRET_KEY is too short"):
        Vault.load(None)


async def test_replicas_that_start_together_share_their_keys(database_url, tmp_path):
    async with Database(database_url) as one, Database(database_url) as two:
        first, *others = await asyncio.gather(*(Keyring.open(db, tmp_path / "key") for db in (one, two) * 3))
    for other in others:
        assert other.jwks() == first.jwks()
        assert other.shown_to(ADA, "a", False) == first.shown_to(ADA, "a", False)
        assert other.vault.unseal(first.vault.seal("x")) == "x"


async def test_one_start_with_both_keys_finishes_a_rotation(database_url, monkeypatch):
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", OLD)
    sealed = (await start(database_url)).vault.seal("kept")
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", NEW)
    with pytest.raises(ConfigError, match=r"another key.*TRUNKLINE_OLD_SECRET_KEYS"):
        await start(database_url)

    monkeypatch.setenv("TRUNKLINE_OLD_SECRET_KEYS", f"an-even-older-key, {OLD}")
    await start(database_url)
    monkeypatch.delenv("TRUNKLINE_OLD_SECRET_KEYS")

    assert (await start(database_url)).vault.unseal(sealed) == "kept"
    monkeypatch.setenv("TRUNKLINE_SECRET_KEY", OLD)
    with pytest.raises(ConfigError, match="another key"):
        await start(database_url)


async def test_a_lasting_database_is_never_locked_with_a_key_that_is_not_kept(database_url):
    with pytest.raises(ConfigError, match="Set TRUNKLINE_SECRET_KEY"):
        await start(database_url)


async def test_an_agent_sees_a_pseudonym_of_its_own_and_no_more_than_is_shared(hub):
    shown = hub.keyring.shown_to
    hidden, shared = shown(ADA, "orders", False), shown(ADA, "orders", True)
    assert hidden == Asker(shared.id)
    assert shared == replace(ADA, id=hidden.id)
    assert {hidden.token, hidden.key_id, shared.token, shared.key_id} == {None}
    others = [shown(ADA, "stock", True), shown(replace(ADA, tenant="rival"), "orders", True), ADA]
    assert hidden.id not in [other.id for other in others]


async def test_a_token_is_reused_only_while_it_is_fresh_and_true(hub, later):
    def sign(asker):
        return hub.keyring.sign(asker, issuer=hub.url, audience="https://agent.example")

    first = sign(ADA)
    assert sign(ADA) == first
    assert sign(replace(ADA, role="guest")) != first
    later(200)
    assert sign(ADA) != first


async def test_the_specifications_example_and_schema_fit_real_tokens(hub):
    example, endpoint = {}, "https://agent.example/a2a"
    exec(re.search(r"```python\n(.*?)```", (SPECIFICATIONS / "identity.md").read_text(), re.S)[1], example)

    async def verified(audience=endpoint, **options):
        token = hub.keyring.sign(ADA, issuer=hub.url, audience=audience, **options)
        headers = {"Trunkline-Identity": token}
        return await asyncio.to_thread(example["who_is_asking"], headers, hub.url, endpoint)

    claims = await verified(by_operator=True, approver=Asker("9", role="manager"))
    jsonschema.validate(claims, json.loads((SPECIFICATIONS / "identity.json").read_text()))
    assert (claims["email"], claims["approver"]["role"]) == (ADA.email, "manager")
    assert "own-token" not in str(claims)
    with pytest.raises(jwt.InvalidAudienceError):
        await verified("https://other.example", by_operator=True)
    with pytest.raises(jwt.InvalidTokenError, match="not trusted"):
        await verified()


def test_the_shared_secret_goes_only_with_both_user_headers():
    assert plain_headers("s", ADA) == {
        "x-agent-secret": "s",
        "x-user-email": ADA.email,
        "x-user-role": "agent",
    }
    for change in ({"email": None}, {"role": ""}, {"role": " "}, {"email": "a@b\r\nx-user-role: admin"}):
        assert plain_headers("s", replace(ADA, **change)) is None
