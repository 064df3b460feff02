"""The address on a card, made into one that can be reached from here."""

import re
from contextlib import suppress

from yarl import URL

from trunkline.net.policy import is_internal

_CARD_PATH = re.compile(r"/\.well-known/.*|/[^/]*\.json$")


class UnusableCard(Exception):
    """A card, or one of its interfaces, cannot be used. The message says why."""


def parse_url(text: str) -> URL | None:
    """Return an absolute http or https URL, or None."""
    if len(text) <= 2048 and text.isprintable():
        with suppress(ValueError, IndexError):
            url = URL(str(URL(text)))  # some malformed hosts are noticed only the second time
            if url.scheme in ("http", "https") and url.host and " " not in url.host and url.port is not None:
                return url
    return None


def names_a_card(url: URL) -> bool:
    return _CARD_PATH.search(url.raw_path) is not None


def base_of(url: URL) -> URL:
    """Return the agent's own URL, given that or its card's."""
    return url.with_path(_CARD_PATH.sub("", url.raw_path) or "/", encoded=True)


def _absolute(written: str, source: URL | None, warnings: list[str]) -> URL:
    if url := parse_url(written):
        return url
    if not written:
        if source is None:
            raise UnusableCard("The card names no endpoint (url). Check it at the URL that serves it.")
        warnings.append(f"The card names no endpoint; using {base_of(source)}, where it came from.")
        return base_of(source)
    if written.startswith("/") and source:
        prefix = f"{source.scheme}:" if written.startswith("//") else source.origin()
        url = parse_url(f"{prefix}{written}")
    elif re.fullmatch(r"(\w[\w.-]*:\d+|\w[\w-]*(\.[\w-]+)+)(/.*)?", written):
        url = parse_url(f"{source.scheme if source else 'https'}://{written}")
    if url is None:
        raise UnusableCard(f"The endpoint {written[:200]!r} is not a full http or https URL.")
    warnings.append(f"The endpoint {written!r} is not a full URL; read as {url.with_user(None)}.")
    return url


def reachable(written: str, source: URL | None, warnings: list[str]) -> str:
    """Repair the endpoint `written` on a card that came from `source`. Raises `UnusableCard`."""
    url = _absolute(written, source, warnings).with_fragment(None)
    if url.user or url.password:
        url = url.with_user(None)
        warnings.append("The endpoint held a user name or password, which is left out. Put it under auth.")
    if url.path.rstrip("/").endswith("/mcp") and not (source and source.path.startswith(url.path)):
        raise UnusableCard(f"The endpoint {url} is an MCP server's, not an A2A agent's.")
    if names_a_card(url):
        url = base_of(url)
        warnings.append(f"The endpoint is the address of a card; using {url}.")
    if source is None:
        if not url.port:
            raise UnusableCard(f"The endpoint {url} has port 0. Check the card at the URL that serves it.")
        if is_internal(url.host or ""):
            warnings.append(
                f"The endpoint {url} is a local or internal address. "
                "The origin that serves the card will be used in its place."
            )
        return str(url)
    return str(_repaired_origin(source, url, warnings))


def override_warnings(written: str, override: str) -> list[str]:
    """Report that `endpoint` is set to another place than the agent names. A query may hold a key."""
    named, used = (
        url and str(url.with_user(None).with_query(None).with_fragment(None)).rstrip("/")
        for url in map(parse_url, (written, override))
    )
    if not named or named == used:
        return []
    return [f"The agent names the endpoint {named}, but requests go to {used}, which `endpoint` sets."]


def _repaired_origin(source: URL, url: URL, warnings: list[str]) -> URL:
    prefix = base_of(source).raw_path.rstrip("/")
    if prefix and f"{url.raw_path}/".startswith(f"{prefix}{prefix}/"):
        warnings.append(f"The endpoint {url} repeats {prefix}. If a gateway doubled it, set `endpoint`.")
    if (url.scheme, url.host, url.port) == (source.scheme, source.host, source.port):
        return url
    behind_tls_proxy = url.host == source.host and (source.scheme, url.scheme) == ("https", "http")
    if is_internal(url.host or "") or not url.port or behind_tls_proxy:
        path = prefix if prefix and url.raw_path == "/" else url.raw_path
        repaired = source.origin().with_path(path, encoded=True).with_query(url.query)
        why = "plain http" if behind_tls_proxy else "a local or internal address"
        warnings.append(f"The endpoint {url} is {why}; using {repaired}, where the card came from.")
        return repaired
    warnings.append(
        f"The endpoint {url} is not at {source.origin()}, where the card came from. "
        "If that is a mistake, set `endpoint`."
    )
    return url
