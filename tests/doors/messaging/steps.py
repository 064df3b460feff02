"""What people do in Slack, and what they see."""

from sqlalchemy import text

from benchmarks.standins.slack.workspace import BOT
from tests.support.servers import until


def mention(words):
    return f"<@{BOT}> {words}"


def read_by(slack, user, channel=None):
    return "\n".join(message.text for message in slack.seen_by(user, channel))


async def rows(hub, query):
    return await hub.services.database.read(lambda db: db.execute(text(query)).all())


async def settled(hub):
    """Wait until the outbox has nothing left to do in the next minute."""

    async def is_idle():
        return not await rows(hub, "SELECT id FROM outbox WHERE due < created + 60")

    await until(is_idle, 60)
