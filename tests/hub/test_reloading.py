import pytest
import yaml

from tests.support.hubs import TaskAgent
from tests.support.servers import until
from trunkline import Hub, ScriptedModel
from trunkline.core.askers import LOCAL_USER
from trunkline.hub import reloading

AGENT = """
import asyncio, sys
from contextlib import asynccontextmanager
from pathlib import Path

from trunkline import Specialist


@asynccontextmanager
async def lifespan():
    {hook}
    lock = Path(__file__).with_suffix(".lock")
    lock.touch(exist_ok=False)
    try:
        yield
    finally:
        lock.unlink()


agent = Specialist(Path(__file__).stem, "A sample agent.", lifespan=lifespan)
"""
HEALTHY = AGENT.format(hook="pass")


@pytest.fixture
def configure(tmp_path, monkeypatch):
    monkeypatch.setattr(reloading, "CHECK_SECONDS", 0.05)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    file = tmp_path / "trunkline.yaml"

    def write(*agents, **config):
        file.write_text(yaml.safe_dump({"agents": list(agents), **config}))
        return file

    return write


def imported(folder, name, source=HEALTHY):
    (folder / f"{name}.py").write_text(source)
    return {"import": f"{name}.py:agent"}


async def names(hub):
    return list((await hub.registry.roster(LOCAL_USER)).by_name)


async def has(hub, expected):
    return await names(hub) == expected


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def broken(:", "SyntaxError"),
        ("\n\n1 / 0", "second.py, line 3"),
        ("import sys; sys.exit('no key')", "no key"),
        (AGENT.format(hook="raise OSError"), "did not start: it raised OSError"),
        (AGENT.format(hook="sys.exit(1)"), "did not start: it raised SystemExit"),
        (AGENT.format(hook="raise asyncio.CancelledError"), "did not start: its hook was canceled"),
        (AGENT.format(hook="await asyncio.Event().wait()"), "did not start within"),
    ],
    ids=["syntax", "raises", "exits", "hook raises", "hook exits", "hook is canceled", "hook hangs"],
)
async def test_a_change_that_fails_changes_nothing_and_applies_once_its_cause_is_mended(
    configure, tmp_path, monkeypatch, caplog, source, cause
):
    if "within" in cause:
        monkeypatch.setattr(reloading, "APPLY_SECONDS", 1)
    async with TaskAgent().serving() as worker, Hub(configure(worker.url), model=ScriptedModel([])) as hub:
        first, second = imported(tmp_path, "first"), imported(tmp_path, "second", source)
        configure(first, second, network={"allow": ["10.2.0.0/16"]})
        await until(lambda: cause in caplog.text)

        assert await names(hub) == ["worker"]
        assert (await hub.ask("@worker hi")).reply == "Done: hi"
        assert not hub.services.http.policy.allows_address("10.2.0.1", 80)
        await until(lambda: not (tmp_path / "first.lock").exists())

        imported(tmp_path, "second")
        await until(lambda: has(hub, ["first", "second"]))
        assert hub.services.http.policy.allows_address("10.2.0.1", 80)
        assert caplog.text.count("was not applied") == 1


async def test_an_agent_in_this_process_runs_on_through_an_edit_and_stops_when_removed(configure, tmp_path):
    entry = imported(tmp_path, "kept")
    async with Hub(configure(entry), model=ScriptedModel([])) as hub:
        configure(entry | {"name": "renamed"})
        await until(lambda: has(hub, ["renamed"]))
        assert (tmp_path / "kept.lock").exists()

        configure()
        await until(lambda: not (tmp_path / "kept.lock").exists())
