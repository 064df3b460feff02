"""The shop's invented users."""

from dataclasses import dataclass

from trunkline.demo.rules import REGIONS, Region


@dataclass(frozen=True)
class SampleUser:
    name: str
    role: str
    about: str
    region: Region | None = None
    team: str | None = None
    lifetime_spend: int = 0
    """In dollars."""

    @property
    def email(self) -> str:
        return f"{self.name.lower().replace(' ', '.')}@example.com"

    @property
    def attributes(self) -> dict[str, str]:
        """What a hub should know of this user, beside their role."""
        return {key: value for key, value in (("team", self.team), ("region", self.region)) if value}


_OTHER_CUSTOMERS = (
    "Dara Quill", "Emil Rowntree", "Farah Linden", "Gus Pemberly", "Hana Voss", "Ivo Marsh",
    "Juno Okafor", "Kit Salter", "Lena Brandt", "Milo Achebe", "Nia Thorne", "Otis Vale",
)  # fmt: skip

DEFAULT_USER = SampleUser(
    "Ada Fenwick", "customer", "A gold customer with a full cart and a new jacket.", "west", None, 4250
)
USERS = (
    DEFAULT_USER,
    SampleUser("Ben Calloway", "customer", "A silver customer with a personal coupon.", "east", None, 1800),
    SampleUser("Cleo Harrow", "customer", "A bronze customer, not far from silver.", "central", None, 850),
    SampleUser("Pia Marlow", "seller", "Sells electronics, books and some home goods.", "east"),
    SampleUser("Quinn Adler", "seller", "Sells clothing, sports gear and the vacuum.", "west"),
    SampleUser("Rosa Whitlock", "staff", "In marketing. Sees every order.", team="marketing"),
    SampleUser(
        "Sam Ferreira", "staff", "In finance. Approves large refunds, as all staff can.", team="finance"
    ),
    SampleUser("Tess Navarro", "staff", "Manages the west, so analytics shows only that.", "west", "sales"),
    SampleUser("Uma Sterling", "admin", "Sees everything, and runs the hub."),
    *(
        SampleUser(name, "customer", "Another customer.", REGIONS[at % 3], None, 400 + 350 * at)
        for at, name in enumerate(_OTHER_CUSTOMERS)
    ),
)
"""A user's id in the database is their place here, from 1."""
