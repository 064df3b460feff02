"""Who people are in Slack."""

from trunkline.core.events import Json
from trunkline.doors.messaging.events import PlatformUser, Profile
from trunkline.doors.slack.api import Installation, SlackApi, SlackRefusal

_NO_MEMBER = ("deleted", "is_bot", "is_app_user", "is_restricted", "is_ultra_restricted", "is_stranger")
_UNKNOWN_USER = ("user_not_found", "users_not_found", "user_not_visible")


class Directory:
    def __init__(self, api: SlackApi) -> None:
        self._api = api

    async def profile(self, user: PlatformUser) -> Profile:
        home = await self._api.installation()
        found = await self._user("users.info", user=user.id, include_locale=True)
        if found is None:
            return Profile(user.id, is_member=False)
        is_member = user.workspace == home.team_id and is_full_member(found, home)
        # Another organisation's admin can give its users any address.
        email = _verified_email(found) if is_member else None
        return Profile(_name(found), is_member, email, locale=found.get("locale"), timezone=found.get("tz"))

    async def member_with(self, email: str) -> PlatformUser | None:
        home = await self._api.installation()
        found = await self._user("users.lookupByEmail", email=email)
        if found and is_full_member(found, home) and found.get("is_email_confirmed") is not False:
            return PlatformUser(home.team_id, found["id"])
        return None

    async def name_of(self, user_id: str) -> str | None:
        found = await self._user("users.info", user=user_id)
        return _name(found) if found else None

    async def _user(self, method: str, **arguments: object) -> Json | None:
        try:
            user: Json = (await self._api.call(method, **arguments))["user"]
        except SlackRefusal as refusal:
            if refusal.code not in _UNKNOWN_USER:
                raise
            return None
        return user


def is_full_member(user: Json, home: Installation) -> bool:
    if any(user.get(flag) for flag in _NO_MEMBER):
        return False
    # On Enterprise Grid a user can be in several workspaces, and `team_id` names only one.
    grid = user.get("enterprise_user") or {}
    if home.enterprise_id and grid.get("enterprise_id") == home.enterprise_id and "teams" in grid:
        return home.team_id in grid["teams"]
    return bool(user.get("team_id", home.team_id) == home.team_id)


def _verified_email(user: Json) -> str | None:
    return None if user.get("is_email_confirmed") is False else user.get("profile", {}).get("email")


def _name(user: Json) -> str:
    return str(
        user.get("real_name") or user.get("profile", {}).get("real_name") or user.get("name") or user["id"]
    )
