import pytest

from tests.support.mail import MailServer, Receiver
from trunkline.hub import outbox


@pytest.fixture(autouse=True)
def quick_outbox(monkeypatch):
    monkeypatch.setattr(outbox, "POLL_SECONDS", 0.05)
    monkeypatch.setattr(outbox, "FIRST_RETRY_SECONDS", 0.02)


@pytest.fixture
async def mail():
    async with MailServer().serving() as server:
        yield server


@pytest.fixture
async def hook():
    async with Receiver().serving() as receiver:
        yield receiver


@pytest.fixture
def config(mail, hook):
    return {"notify": {"email": mail.settings(), "webhook": hook.settings}}
