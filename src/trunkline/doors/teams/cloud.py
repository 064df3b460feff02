"""Microsoft's addresses, and the tokens that go each way."""

from microsoft_teams.api.auth import cloud_environment

from trunkline.core.errors import Unauthenticated
from trunkline.core.events import Json
from trunkline.hub.door_settings import TeamsSettings
from trunkline.identity.jwts import JwtChecker, unverified
from trunkline.net.auth_settings import ClientCredentialsAuth
from trunkline.net.grants import Granted, Provider
from trunkline.net.http import Http, origin_of
from trunkline.net.oauth import discovered, fetch_json

CHANNEL_ID = "msteams"
# The Bot Framework publishes the keys of all its channels together, each with its certificate.
MAX_KEYS = 2000
MAX_KEYS_BYTES = 8 * 2**20

_CLOUDS = {
    "public": (cloud_environment.PUBLIC, "https://smba.trafficmanager.net/teams"),
    "gcc": (cloud_environment.PUBLIC, "https://smba.infra.gcc.teams.microsoft.com/teams"),
    "gcc_high": (cloud_environment.US_GOV, "https://smba.infra.gov.teams.microsoft.us/teams"),
    "dod": (cloud_environment.US_GOV_DOD, "https://smba.infra.dod.teams.microsoft.us/teams"),
    "china": (cloud_environment.CHINA, None),
}


class Cloud:
    """Gets the bot's token, and verifies Microsoft's.

    The SDK's own classes for that are not used. They fetch on the event loop and outside the hub's client,
    and accept some tokens that vouch for no service URL.
    """

    def __init__(self, settings: TeamsSettings, http: Http) -> None:
        environment, service_url = _CLOUDS[settings.cloud]
        addresses = settings.addresses
        self.service_url = addresses.service_url or service_url
        """Where to reach a user who has never written to the bot."""
        self._http = http
        self._openid_url = addresses.openid_url or environment.openid_metadata_url
        self._checker = JwtChecker(
            environment.token_issuer,
            [settings.client_id],
            self.keys,
            "the Bot Framework's issuer",
            needs_subject=False,
            max_keys=MAX_KEYS,
        )
        login_url = (addresses.login_url or environment.login_endpoint).rstrip("/")
        auth = ClientCredentialsAuth(
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            token_url=f"{login_url}/{settings.directory_id}/oauth2/v2.0/token",
            scopes=(environment.bot_scope,),
        )
        self.credential = Granted(Provider(auth, [], http, origin_of(login_url), trusted=True))

    async def keys(self) -> Json:
        """Fetch the keys that may sign for Teams."""
        document = await fetch_json(self._http, "OpenID discovery", self._openid_url, trusted=True)
        url = discovered(document, "jwks_uri", self._openid_url)
        is_trusted = origin_of(url) == origin_of(self._openid_url)
        published = await fetch_json(self._http, "fetching its keys", url, is_trusted, limit=MAX_KEYS_BYTES)
        return {"keys": [key for key in published.get("keys", []) if _is_endorsed(key)]}

    async def signed_service_url(self, authorization: str) -> str:
        """Verify a request's Authorization header, and return the service URL that it vouches for."""
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("The request has no bearer token from the Bot Framework.")
        header, _claims = unverified(token)
        if not header.get("kid"):  # Or else each of the many keys would be tried.
            raise Unauthenticated("The token does not name its key.")
        claims = await self._checker.claims(token)
        service_url = claims.get("serviceurl") or claims.get("serviceUrl")
        if not isinstance(service_url, str):
            raise Unauthenticated("The token vouches for no service URL.")
        return service_url.rstrip("/")


def _is_endorsed(key: Json) -> bool:
    """A key that lists no channels is good for all."""
    return CHANNEL_ID in (key.get("endorsements") or [CHANNEL_ID])
