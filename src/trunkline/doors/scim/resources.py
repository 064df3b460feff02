"""Creating, finding, changing and deleting users and groups."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import orjson
import scim2_models as scim
from scim2_models.path import CompareOperator, Comparison, FilterNode, LogicalExpr, LogicalOperator, ValuePath

from trunkline.core.askers import Asker
from trunkline.core.blocking import compute
from trunkline.core.errors import TooLarge
from trunkline.core.events import Json
from trunkline.doors.scim.schemas import POLICY, Employee
from trunkline.hub.accounts.people import login_for
from trunkline.hub.accounts.provisioning import Provisioning
from trunkline.hub.hub import Hub

# The library takes time for each operation and each value that it passes over.
MAX_USER_OPERATIONS = 200
MAX_USER_VALUES = 200
MAX_GROUP_OPERATIONS = 20

Resource = scim.Resource[Any]
Search = scim.SearchRequest[Resource]
Patch = scim.PatchOp[Resource]

_ONE_MEMBER = re.compile(r'members\[value eq "([\w-]+)"\]', re.IGNORECASE)


class Resources(ABC):
    """One kind of resource, within one admin's tenant."""

    model: Any
    name: str

    def __init__(self, hub: Hub, admin: Asker) -> None:
        self._accounts = hub.accounts
        self._admin = admin
        self._provisioning = Provisioning(hub.accounts.directory, admin)
        self._base_url = f"{hub.public_url}/scim/v2"

    @abstractmethod
    async def create(self, given: Any) -> Resource: ...

    @abstractmethod
    async def get(self, resource_id: str, wanted: Search) -> Resource: ...

    @abstractmethod
    async def search(self, search: Search, start: int, count: int) -> tuple[int, list[Resource]]:
        """Return how many match, and one page of them."""

    @abstractmethod
    async def replace(self, resource_id: str, given: Any) -> Resource: ...

    @abstractmethod
    async def patch(self, resource_id: str, patch: Patch) -> Resource | None: ...

    @abstractmethod
    async def delete(self, resource_id: str) -> None: ...

    def _resource(self, document: Json) -> Any:
        attributes = {name: value for name, value in document.items() if value != []}
        meta = {
            "resourceType": self.name,
            "created": datetime.fromtimestamp(attributes.pop("created"), UTC),
            "location": f"{self._base_url}/{self.name}s/{document['id']}",
        }
        return self.model.model_validate(attributes | {"meta": meta})

    def _resources(self, documents: list[Json]) -> list[Resource]:
        return list(map(self._resource, documents))

    def _matching(self, documents: list[Json], search: Search) -> list[Json]:
        if not search.filter:
            return documents
        # Making a model is slow, so a document must first hold the text that the filter asks for.
        texts = [_folded(text) for _, text in _equalities(search.filter.ast)]
        likely = (document for document in documents if all(text in _folded(document) for text in texts))
        return [document for document in likely if search.filter.match(self._resource(document))]


class Users(Resources):
    model = Employee
    name = "User"

    async def create(self, given: Any) -> Any:
        return self._resource(await self._provisioning.add_user(_profile(given)))

    async def get(self, resource_id: str, wanted: Search) -> Any:
        return self._resource(await self._provisioning.user(resource_id))

    async def search(self, search: Search, start: int, count: int) -> tuple[int, list[Resource]]:
        if not search.filter:
            page = await self._provisioning.users(start, count)
            return await self._provisioning.count_users(), await compute(self._resources, page)
        equal = dict(_equalities(search.filter.ast))
        texts = [equal[name] for name in ("externalid", "emails.value") if name in equal]
        candidates = await self._provisioning.candidates(equal.get("username"), texts)
        found = await compute(self._matching, candidates, search)
        return len(found), await compute(self._resources, found[start : start + count])

    async def replace(self, resource_id: str, given: Any) -> Any:
        def edit(document: Json) -> Json:
            return {name: document[name] for name in document.keys() & {"active"}} | _profile(given)

        return self._resource(await self._provisioning.change_user(resource_id, edit))

    async def patch(self, resource_id: str, patch: Patch) -> Any:
        if len(patch.operations or ()) > MAX_USER_OPERATIONS:
            raise TooLarge(f"A change to a user has at most {MAX_USER_OPERATIONS} operations.")

        def edit(document: Json) -> Json:
            user = self._resource(document)
            for operation in patch.operations or ():
                _apply(patch, operation, user)
                _check_lengths(user)
            return _profile(user)

        return self._resource(await self._provisioning.change_user(resource_id, edit))

    async def delete(self, resource_id: str) -> None:
        await self._accounts.remove_user(self._admin, resource_id, self._provisioning.check_may_leave)


class Groups(Resources):
    model = scim.Group
    name = "Group"

    async def create(self, given: Any) -> Resource:
        group = await self._provisioning.add_group(given.display_name, given.external_id, _member_ids(given))
        return await self.get(group["id"], Search())

    async def get(self, resource_id: str, wanted: Search) -> Resource:
        documents = [await self._provisioning.group(resource_id)]
        if _shows_members(wanted):
            documents = await self._with_members(documents)
        return (await compute(self._resources, documents))[0]

    async def search(self, search: Search, start: int, count: int) -> tuple[int, list[Resource]]:
        documents = await self._provisioning.groups()
        if "members" in (search.filter or "").lower():
            documents = await self._with_members(documents)
        found = await compute(self._matching, documents, search)
        page = found[start : start + count]
        if _shows_members(search):
            page = await self._with_members(page)
        return len(found), await compute(self._resources, page)

    async def replace(self, resource_id: str, given: Any) -> Resource:
        await self._change(await self._document(resource_id), given, _member_ids(given))
        return await self.get(resource_id, Search())

    async def patch(self, resource_id: str, patch: Patch) -> None:
        if sum(_named_members(it) is None for it in patch.operations or ()) > MAX_GROUP_OPERATIONS:
            raise TooLarge(
                f"A change to a group has at most {MAX_GROUP_OPERATIONS} operations, "
                "beside those that add or remove members by their ids."
            )
        document = await self._document(resource_id)
        await self._change(document, *await compute(self._patched, document, patch))

    async def delete(self, resource_id: str) -> None:
        await self._provisioning.remove_group(resource_id)

    async def _document(self, group_id: str) -> Json:
        return (await self._with_members([await self._provisioning.group(group_id)]))[0]

    async def _with_members(self, documents: list[Json]) -> list[Json]:
        members = await self._provisioning.members([document["id"] for document in documents])
        return [it | {"members": list(map(self._member, members[it["id"]]))} for it in documents]

    def _member(self, user_id: str) -> Json:
        return {"value": user_id, "type": "User", "$ref": f"{self._base_url}/Users/{user_id}"}

    def _patched(self, document: Json, patch: Patch) -> tuple[scim.Group, set[str]]:
        """Return the group and its members, which are kept apart since making a model of each is slow."""
        group = self._resource(document | {"members": []})
        members = {member["value"] for member in document["members"]}
        for operation in patch.operations or ():
            if (named := _named_members(operation)) is not None:
                change = members.update if operation.op == "add" else members.difference_update
                change(named)
            elif "members" in f"{operation.path} {operation.value}".lower():
                group.members = list(map(self._member, members))
                _apply(patch, operation, group)
                members = _member_ids(group)
            else:
                _apply(patch, operation, group)
        return group, members

    async def _change(self, before: Json, after: Any, new: set[str]) -> None:
        values = {}
        if after.display_name != before["displayName"]:
            values["name"] = after.display_name
        if after.external_id != before["externalId"]:
            values["external_id"] = after.external_id
        old = {member["value"] for member in before["members"]}
        await self._provisioning.change_group(before["id"], values, new - old, old - new)


def _profile(user: Resource) -> Json:
    """Okta sends a made-up password with each new user. It is never stored."""
    _check_lengths(user)
    return user.model_dump(exclude={"id", "meta", "schemas", "groups", "password"})


def _check_lengths(user: Resource) -> None:
    for name, values in user:
        if isinstance(values, list) and len(values) > MAX_USER_VALUES and name != "groups":
            raise TooLarge(f"A user has at most {MAX_USER_VALUES} values of {name}.")


def _apply(patch: Patch, operation: scim.PatchOperation[Resource], resource: Resource) -> None:
    patch.model_copy(update={"operations": [operation]}).patch(resource, POLICY)


def _member_ids(group: scim.Group) -> set[str]:
    members = group.members or []
    if not all(member.value for member in members):
        raise scim.InvalidValueException(detail="Each member needs a value, which is a user's id.")
    return {str(member.value) for member in members}


def _named_members(operation: scim.PatchOperation[Resource]) -> set[str] | None:
    """Return the ids that an operation adds or removes, or None if it is of any other kind."""
    path = str(operation.path)
    match operation.op, path.lower(), operation.value:
        case "add" | "remove", "members", list(members):  # Only Entra removes members this way.
            ids = [member.get("value") if isinstance(member, dict) else None for member in members]
            return set(map(str, ids)) if all(each and isinstance(each, str) for each in ids) else None
        case "remove", _, _ if one := _ONE_MEMBER.fullmatch(path):
            return {one[1]}
    return None


def _shows_members(wanted: Search) -> bool:
    return "members" not in map(str.lower, wanted.excluded_attributes or ())


def _folded(value: object) -> str:
    return login_for(orjson.dumps(value).decode()).strip('"')


def _equalities(node: FilterNode) -> Iterator[tuple[str, str]]:
    """Yield the attributes that must equal a text for the filter to match, each with that text."""
    match node:
        case LogicalExpr(op=LogicalOperator.and_):
            for term in node.terms:
                yield from _equalities(term)
        case ValuePath():
            for inner, text in _equalities(node.val_filter):
                yield f"{node.attr_path.attr.lower()}.{inner}", text
        case Comparison(op=CompareOperator.eq, value=str(text)):
            if (attribute := node.attr_path.attr.lower()) not in ("meta", "schemas"):
                yield f"{attribute}.{node.attr_path.sub_attr or ''}".rstrip(".").lower(), text
