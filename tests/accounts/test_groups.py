"""Groups count wherever a role is asked for."""

import pytest

from trunkline.core.errors import Conflict
from trunkline.store import groups


async def test_a_group_can_be_empty_renamed_and_removed(site):
    ann = await site.user("ann@example.com")
    stranger = await site.user("bo@example.com", "other")
    write = site.hub.accounts.directory.write

    async def groups_of(user):
        return (await user.get("/api/me")).json()["user"]["groups"]

    group = await write(lambda db: groups.add_group(db, "default", "Sales, EMEA", "ext-1"))
    assert await write(lambda db: groups.add_group(db, "default", "Sales, EMEA")) is None
    await write(lambda db: groups.add_group(db, "default", "empty"))
    await write(lambda db: groups.add_members(db, group, [ann.asker.id, stranger.asker.id]))
    assert (await groups_of(ann), await groups_of(stranger)) == (["Sales, EMEA"], [])
    assert [user.id for user in await write(lambda db: groups.members_of(db, group))] == [ann.asker.id]
    listed = await write(lambda db: groups.list_groups(db, "default"))
    assert {each.name: each.members for each in listed} == {"Sales, EMEA": 1, "empty": 0}

    with pytest.raises(Conflict):
        await write(lambda db: groups.change_group(db, group, name="empty"))
    await write(lambda db: groups.change_group(db, group, name="sales"))
    assert await groups_of(ann) == ["sales"]
    await write(lambda db: groups.remove_group(db, group))
    assert await groups_of(ann) == []
