"""An asker's rating of an answer, and their consent to admins reading it."""

from typing import Literal

from sqlalchemy import Connection

from trunkline.core.askers import Asker, in_tenant
from trunkline.core.errors import BadInput
from trunkline.core.events import Json
from trunkline.core.translation import _
from trunkline.hub.turns.requests import check_text
from trunkline.store import audit, feedback
from trunkline.store.database import Database
from trunkline.store.threads import AnyRow

Rating = Literal["up", "down"]

MAX_COMMENT_CHARACTERS = 2000


class Feedback:
    """Only the asker rates. Someone else's turn is `NotFound`, just as one that does not exist."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, user: Asker, turn_id: str) -> Json | None:
        check_text(turn_id, "turn id")
        user = in_tenant(user)
        return await self._database.read(lambda db: feedback.of_own_turn(db, user, turn_id))

    async def rate(
        self, user: Asker, turn_id: str, rating: Rating, comment: str = "", *, share: bool = False
    ) -> Json:
        """Replace any earlier rating. `share` lets admins read the turn, and the thread before it."""
        check_text(turn_id, "turn id")
        user = in_tenant(user)
        check_text(comment := comment.strip(), "comment")
        if rating not in ("up", "down"):
            raise BadInput("A rating is up or down.")
        if len(comment) > MAX_COMMENT_CHARACTERS:
            raise BadInput(_("A comment has {most:,} characters at most.", most=MAX_COMMENT_CHARACTERS))

        def save(connection: Connection) -> None:
            turn = feedback.lock_own_answer(connection, user, turn_id)
            before = feedback.of_turn(connection, turn_id)
            feedback.save(connection, user.tenant, turn, rating, comment, share)
            _note_consent(connection, user, turn, before, share)

        await self._database.write(save)
        return {"turn_id": turn_id, "rating": rating, "comment": comment, "share": share}

    async def withdraw(self, user: Asker, turn_id: str) -> None:
        """Take back the rating, its comment and its consent."""
        check_text(turn_id, "turn id")
        user = in_tenant(user)

        def remove(connection: Connection) -> None:
            turn = feedback.lock_own_answer(connection, user, turn_id)
            before = feedback.of_turn(connection, turn_id)
            feedback.remove(connection, turn_id)
            _note_consent(connection, user, turn, before, False)

        await self._database.write(remove)


def _note_consent(
    connection: Connection, user: Asker, turn: AnyRow, before: Json | None, share: bool
) -> None:
    if share == bool(before and before["share"]):
        return
    audit.record(connection, user, "turn.shared" if share else "turn.unshared", turn.id)
    if not share:
        feedback.drop_unshared_cases(connection, turn)
