"""A tenant's failed deliveries, of every kind."""

from sqlalchemy import Connection

from trunkline.core.askers import Asker
from trunkline.core.errors import NotFound
from trunkline.core.events import Json
from trunkline.hub.admin.access import AdminService, administered_by
from trunkline.store import audit, outbox
from trunkline.store.threads import AnyRow

_NO_SUCH = "There is no such failed delivery. It may have arrived since."


class DeliveryAdmin(AdminService):
    async def failed(self, user: Asker, limit: int) -> Json:
        tenant = administered_by(user)

        def read(connection: Connection) -> Json:
            rows = outbox.failures(connection, tenant, limit)
            total = outbox.count_failures(connection, tenant)
            return {"deliveries": list(map(self._described, rows)), "total": total}

        return await self.services.database.read(read)

    async def retry(self, user: Asker, delivery_id: str | None) -> int:
        """Try one again at once, or with None all of them. Returns how many there are."""
        tenant = administered_by(user)

        def write(connection: Connection) -> int:
            count = outbox.retry(connection, tenant, delivery_id)
            if count:
                audit.record(connection, user, "delivery.retried", delivery_id or "all", count=count)
            elif delivery_id:
                raise NotFound(_NO_SUCH)
            return count

        count = await self.services.database.write(write)
        self.services.outbox.wake()
        return count

    async def discard(self, user: Asker, delivery_id: str) -> None:
        tenant = administered_by(user)

        def write(connection: Connection) -> None:
            if not outbox.discard(connection, tenant, delivery_id):
                raise NotFound(_NO_SUCH)
            audit.record(connection, user, "delivery.discarded", delivery_id)

        await self.services.database.write(write)

    def _described(self, row: AnyRow) -> Json:
        label, about = self.services.outbox.describe(row)
        return {
            "id": row.id,
            "kind": row.kind,
            "label": label,
            "about": about,
            "recipient": row.recipient,
            "problem": row.problem,
            "attempts": row.attempts,
            "created": row.created,
            "failed": row.failed,
            "next_attempt": row.due,
        }
