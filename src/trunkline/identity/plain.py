"""Who is asking, in the plain dialect: a shared secret beside the user's e-mail and role."""

from trunkline.core.askers import Asker
from trunkline.net.headers import is_header_value

SECRET_HEADER, EMAIL_HEADER, ROLE_HEADER = "x-agent-secret", "x-user-email", "x-user-role"


def plain_headers(secret: str, asker: Asker) -> dict[str, str] | None:
    """All three headers or none: such agents treat the secret alone as a call from the system itself."""
    headers = {SECRET_HEADER: secret.strip(), EMAIL_HEADER: asker.email or "", ROLE_HEADER: asker.role or ""}
    return headers if all(map(is_header_value, headers.values())) else None
