"""SCIM's resources as real directories send them, and what the hub says that it supports."""

from typing import Annotated, Any

import scim2_models as scim
from pydantic import Field, model_validator

MAX_RESULTS = 1000

POLICY = scim.ScimPolicy(
    unknown=scim.ScimPolicy.Unknown.ignore,
    remove_value_as_filter=scim.ScimPolicy.RemoveValue.apply,
    unmatched_path_filter=scim.ScimPolicy.UnmatchedPathFilter.create,
)

UserReference = scim.Reference["User"]  # type: ignore[type-arg]


class Email(scim.Email):
    # The library would refuse a company's inner domain, such as corp.local, and rewrite others.
    value: str | None = None


class Manager(scim.ComplexAttribute):
    value: Annotated[str | None, scim.CaseExact.true] = None
    ref: UserReference | None = Field(None, serialization_alias="$ref", validation_alias="$ref")
    display_name: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_entra(cls, given: Any) -> Any:
        """Entra sends the manager's bare id, or a list of one manager."""
        if isinstance(given, list) and len(given) == 1:
            return given[0]
        return {"value": given} if isinstance(given, str) else given


class EnterpriseUser(scim.EnterpriseUser):
    """What a company records about an employee."""

    manager: Manager | None = None  # type: ignore[assignment]


class User(scim.User[scim.AnyExtension]):
    """A person's account."""

    emails: list[Email] | None = None  # type: ignore[assignment]


Employee = User[EnterpriseUser]

SCHEMAS = [model.to_schema() for model in (User, EnterpriseUser, scim.Group)]
RESOURCE_TYPES = [scim.ResourceType.from_resource(model) for model in (Employee, scim.Group)]
CONFIG = scim.ServiceProviderConfig.model_validate(
    {
        "patch": {"supported": True},
        "bulk": {"supported": False, "maxOperations": 0, "maxPayloadSize": 0},
        "filter": {"supported": True, "maxResults": MAX_RESULTS},
        "changePassword": {"supported": False},
        "sort": {"supported": False},
        "etag": {"supported": False},
        "authenticationSchemes": [
            {"type": "oauthbearertoken", "name": "API key", "description": "An admin's API key."}
        ],
    }
)
