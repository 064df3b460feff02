"""Trunkline's own A2A extensions, as both ends of a hop read and write them."""

from collections.abc import Mapping
from typing import Any

from trunkline.core.events import Approval, Json
from trunkline.core.masking import has_secrets
from trunkline.core.requests import Decision, action_digest, long_integers_as_text
from trunkline.core.text import clipped

DATA_CONTEXT = "urn:trunkline:data-context:v1"
"""Provenance, in the metadata of a message, a status message or an artifact."""

IDENTITY = "urn:trunkline:identity:v1"
"""Who is asking, as a JWT in the `IDENTITY_HEADER`."""
IDENTITY_HEADER = "Trunkline-Identity"
ERASE_METHOD = "EraseUser"
"""The JSON-RPC method by which a hub asks an agent to erase the user whom its token names."""

SIGNALS = "urn:trunkline:signals:v1"
"""In the metadata of a status message, from the agent:
`{"transient": true, "retry_after": 5, "context_full": true, "failure": KIND, "tools": [NAME, ...],
"effects": [{"outcome", "approval_id", "reason"}, ...]}`.
In the metadata of the caller's message: `{"history": [{"role", "text"}], "route": [HUB, ...],
"timezone": NAME, "locale": TAG}`.
Every key is optional.
"""
ROUTE_HEADER = "Trunkline-Route"
"""The `route`, with commas between, in a request to an agent that does not speak A2A."""

APPROVAL = "urn:trunkline:approval:v1"
"""Data parts: `{APPROVAL: approval}` in an input-required status, and `{APPROVAL: decision}` in reply."""

MAX_LABEL = 200

OWN_EXTENSIONS = (DATA_CONTEXT, IDENTITY, SIGNALS, APPROVAL)


def approval_data(approval: Approval) -> Json:
    data = {
        name: getattr(approval, name) for name in ("id", "tool", "digest", "summary", "expires_at", "role")
    }
    data["arguments"] = long_integers_as_text(approval.arguments)
    if approval.fingerprint:
        data["fingerprint"] = approval.fingerprint
    if approval.labels:
        data["labels"] = approval.labels
    return {APPROVAL: data}


def read_approval(data: Any) -> Approval | None:
    """Read the approval in a data part. It counts only if its digest covers what the user is shown."""
    match data.get(APPROVAL) if isinstance(data, dict) else None:
        case {
            "id": str(id),
            "tool": str(tool),
            "arguments": dict(arguments),
            "digest": str(digest),
            "summary": str(summary),
            "expires_at": int(expires_at) | float(expires_at),
        } if digest == action_digest(tool, arguments):
            role = data[APPROVAL].get("role")
            role = role if isinstance(role, str) else None
            fingerprint = str(data[APPROVAL].get("fingerprint") or "")
            approval = Approval(
                id, tool, arguments, digest, summary, expires_at, role, fingerprint=fingerprint
            )
            approval.labels = labels_for(arguments, data[APPROVAL].get("labels"))
            return approval
    return None


def labels_for(arguments: Json, given: Any) -> dict[str, str]:
    """Keep the labels that add something to an argument, and would not give a masked secret away."""
    labels = given if isinstance(given, Mapping) else {}
    return {
        name: clipped(" ".join(label.split()), MAX_LABEL)
        for name, value in arguments.items()
        if isinstance(label := labels.get(name), str)
        and label not in ("", str(value))
        and not has_secrets(value)
    }


def decision_data(decision: Decision) -> Json:
    """Write a decision as a data part. Who decided is for the signed identity token to say."""
    return {APPROVAL: {"id": decision.approval_id, "digest": decision.digest, "approve": decision.approve}}


def read_decision(data: Any) -> tuple[str, str, bool] | None:
    """Return the approval's id, its digest, and whether it was approved."""
    match data.get(APPROVAL) if isinstance(data, dict) else None:
        case {"id": str(id), "digest": str(digest), "approve": bool(approve)}:
            return id, digest, approve
    return None


HAND_BACK = "hand_back"
"""An agent names this among the tools that it used, to say that it leaves a part of the request undone."""
