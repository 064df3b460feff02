"""Authorisation servers on loopback, and a stand-in for the user's browser."""

import secrets
import threading
import time
from contextlib import contextmanager
from urllib.parse import quote, unquote

import aiohttp
import pytest
from yarl import URL

CLIENT_ID, CLIENT_SECRET = "hub", "planted client+secret:%"
EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange"


@contextmanager
def _serving(app):
    from werkzeug.serving import make_server

    server = make_server("127.0.0.1", 0, app, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        thread.join()


async def consent(url, user):
    """Sign in as `user` at an authorisation URL. Returns the callback URL, with `code` and `state`."""
    async with (
        aiohttp.ClientSession() as browser,
        browser.post(url, data={"sub": user}, allow_redirects=False) as response,
    ):
        assert response.status in (302, 303), await response.text()
        return URL(response.headers["Location"])


class OpenIdProvider:
    """oidc-provider-mock. It takes any client id and secret. An unknown user's e-mail is their name."""

    def __init__(self, url):
        self.url = url

    async def set_claims(self, user, **claims):
        async with aiohttp.request("PUT", f"{self.url}/users/{quote(user)}", json=claims) as response:
            response.raise_for_status()

    async def jwt_for(self, user, audience):
        """A token that the provider really signed."""
        client = {"client_id": audience, "redirect_uri": "http://127.0.0.1/unused"}
        query = client | {"response_type": "code", "scope": "openid email profile"}
        callback = await consent(URL(f"{self.url}/oauth2/authorize").with_query(query), user)
        form = client | {"grant_type": "authorization_code", "code": callback.query["code"]}
        form["client_secret"] = "any"
        async with aiohttp.request("POST", f"{self.url}/oauth2/token", data=form) as response:
            return (await response.json())["id_token"]


@pytest.fixture(scope="session")
def openid():
    import oidc_provider_mock

    with pytest.MonkeyPatch.context() as patch, _serving(oidc_provider_mock.app()) as url:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        yield OpenIdProvider(url)


class _Record(dict):
    """A client, a code or a token, as Authlib wants to see them."""

    __getattr__ = dict.get

    def get_client_id(self):
        return CLIENT_ID

    def check_client_secret(self, secret):
        return CLIENT_SECRET in (secret, unquote(secret))

    def check_endpoint_auth_method(self, method, endpoint):
        return method == self.method

    def get_allowed_scope(self, scope):
        return scope or ""

    def get_scope(self):
        return self.scope

    def get_redirect_uri(self):
        return self.redirect_uri

    def _allowed(self, _):
        return True

    check_grant_type = check_response_type = check_redirect_uri = check_client = _allowed


class OAuthServer:
    """Authlib's server, for what the provider above lacks.

    That is client credentials, token exchange, checking PKCE, and refresh tokens that work only once.
    """

    def __init__(self):
        self.url = ""
        self.client = _Record(method="client_secret_basic")
        self.requests = []
        """The form of each token request."""
        self.access, self.refresh, self.codes = {}, {}, {}
        """What is valid now. Clear one to revoke it all."""
        self.delay = 0

    def app(self):
        import flask
        from authlib.integrations.flask_oauth2 import AuthorizationServer

        app = flask.Flask(__name__)
        server = AuthorizationServer(app, {CLIENT_ID: self.client}.get, lambda *_: None)
        server.register_token_generator("default", self._issue)
        self._register_grants(server)

        @app.post("/authorize")
        def authorize():
            user = flask.request.form["sub"]
            return server.create_authorization_response(
                grant_user=user, grant=server.get_consent_grant(end_user=user)
            )

        @app.post("/token")
        def token():
            self.requests.append(flask.request.form.to_dict())
            time.sleep(self.delay)
            return server.create_token_response()

        return app

    def _issue(self, grant_type, client, user=None, scope=None, include_refresh_token=True, **_):
        token = {"token_type": "Bearer", "access_token": secrets.token_hex(), "expires_in": 3600}
        self.access[token["access_token"]] = record = _Record(user=user, scope=scope)
        if include_refresh_token:
            token["refresh_token"] = record["token"] = secrets.token_hex()
            self.refresh[record.token] = record
        return token

    def _register_grants(self, server):
        from authlib.oauth2.rfc6749 import grants
        from authlib.oauth2.rfc7636 import CodeChallenge

        state = self

        class Shared:
            TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "client_secret_post", "none")

            def authenticate_user(self, record):
                return record.user

        class Own(Shared, grants.ClientCredentialsGrant):
            pass

        class Exchange(Own):
            GRANT_TYPE = EXCHANGE

            def generate_token(self, **options):
                return super().generate_token(self.request.form["subject_token"], **options)

        class Code(Shared, grants.AuthorizationCodeGrant):
            def save_authorization_code(self, code, request):
                assert request.payload.data["code_challenge_method"] == "S256"
                state.codes[code] = _Record(request.payload.data.items(), user=request.user, code=code)

            def query_authorization_code(self, code, client):
                return state.codes.get(code)

            def delete_authorization_code(self, record):
                del state.codes[record.code]

        class Refresh(Shared, grants.RefreshTokenGrant):
            INCLUDE_NEW_REFRESH_TOKEN = True

            def authenticate_refresh_token(self, token):
                return state.refresh.pop(token, None)

            def revoke_old_credential(self, record):
                pass

        server.register_grant(Code, [CodeChallenge()])
        for grant in (Own, Exchange, Refresh):
            server.register_grant(grant)


@pytest.fixture
def oauth(monkeypatch):
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    server = OAuthServer()
    with _serving(server.app()) as server.url:
        yield server
