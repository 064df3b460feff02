"""Who is asking, in the plain dialect: a shared secret beside the user's e-mail and role."""

from trunkline.core.askers import Asker
from trunkline.net.headers import is_header_value

SECRET_HEADER = "x-agent-secret"
EMAIL_HEADER = "x-user-email"
ROLE_HEADER = "x-user-role"


def plain_headers(secret: str, asker: Asker) -> dict[str, str] | None:
    """Return all three headers or none, since such agents take the secret alone for the system itself."""
    headers = {SECRET_HEADER: secret.strip(), EMAIL_HEADER: asker.email or "", ROLE_HEADER: asker.role or ""}
    return headers if all(map(is_header_value, headers.values())) else None
