"""An asker as the claims of the hub's identity token, and back."""

from typing import Any

from trunkline.core.askers import Asker
from trunkline.core.errors import Unauthenticated
from trunkline.core.events import Json

JWKS_PATH = "/.well-known/jwks.json"


def claims_of(asker: Asker) -> Json:
    claims: Json = {"tenant": asker.tenant, "email": asker.email, "role": asker.role}
    claims["groups"] = list(asker.groups)
    claims["attributes"] = dict(asker.attributes)
    return {"sub": asker.id} | {name: value for name, value in claims.items() if value}


def asker_in(claims: Any, token: str | None = None) -> Asker:
    if isinstance(claims, dict) and isinstance(attributes := claims.get("attributes", {}), dict):
        known = {name: claims[name] for name in ("tenant", "email", "role") if name in claims}
        groups = claims.get("groups", [])
        texts = [claims.get("sub"), *known.values(), *(groups if isinstance(groups, list) else [None])]
        for value in attributes.values():
            texts += value if isinstance(value, list) else [value]
        if all(isinstance(text, str) for text in texts):
            return Asker(f"hub:{claims['sub']}", attributes=attributes, token=token, groups=groups, **known)
    raise Unauthenticated("The hub's token does not describe a user in the way that its extension specifies.")
