"""A stand-in for the carriers' trace service, which answers only to the holder of a key."""

from hmac import compare_digest

SAMPLE_KEY = "sample-carrier-key"
_HOLDS = ("its label is damaged", "it was sorted onto the wrong lorry", "the depot has a backlog")


def trace(key: str, tracking_number: str, *, overdue: bool) -> str:
    """The carrier's own note on a parcel."""
    if not compare_digest(key.encode(), SAMPLE_KEY.encode()):
        raise PermissionError("the carrier refused the key")
    if not overdue:
        return "The parcel is moving as planned."
    return f"The parcel is held because {_HOLDS[int(tracking_number[2:]) % len(_HOLDS)]}."
