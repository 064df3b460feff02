import logging
import os

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.support.databases",
    "tests.support.frameworks",
    "tests.support.matching",
    "tests.support.node",
    "tests.support.oidc",
    "tests.support.slack",
]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in (
        "AGENT_REGISTRY",
        "AGENT_SHARED_SECRET",
        "TRUNKLINE_SECRET_KEY",
        "TRUNKLINE_OLD_SECRET_KEYS",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def restored_log_levels():
    """A command that runs in this process sets levels, which would hide the logs of later tests."""
    yield
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] == "trunkline":
            logging.getLogger(name).setLevel(logging.NOTSET)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("TRUNKLINE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipped, which is not allowed here: {report.longrepr}"
    return report
