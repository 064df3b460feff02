"""Checking and comparing the URLs of agents and identity providers."""

from typing import Annotated

from pydantic import AfterValidator
from yarl import URL

from trunkline.core.errors import Failed
from trunkline.net.http import origin_of

MAX_URL_LENGTH = 2048


def is_web_url(url: str) -> bool:
    """Say whether a URL is http or https, with no user name or password in it."""
    try:
        return len(url) <= MAX_URL_LENGTH and bool(origin_of(url)) and "@" not in URL(url).raw_authority
    except Failed:
        return False


def host_of(url: str) -> str:
    """Return the host, with the usual names of this machine as one."""
    host = URL(url).host or ""
    return "localhost" if host in ("127.0.0.1", "::1") else host


def canonical(url: str) -> str:
    """Spell URLs alike if they differ only in case, a default port, a final slash or loopback's name."""
    if not is_web_url(url):
        return url
    parsed = URL(url)
    return f"{parsed.scheme}://[{host_of(url)}]:{parsed.port}{parsed.raw_path.rstrip('/')}?{parsed.raw_query_string}"


def downgrades(url: str, source: str) -> bool:
    """Say whether `source`, which is reached over TLS, points to a `url` that is not."""
    return URL(source).scheme == "https" and URL(url).scheme != "https"


def _checked(url: str) -> str:
    url = url.strip()
    if not is_web_url(url):
        raise ValueError("write it as an http or https URL, with no user name or password in it")
    return url


WebUrl = Annotated[str, AfterValidator(_checked)]
