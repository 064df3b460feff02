"""Checking that an identity provider can be reached, and publishes keys."""

from trunkline.cli.doctor.findings import Check, Finding, sentence
from trunkline.core.errors import Failed
from trunkline.hub.accounts.settings import SignInProvider
from trunkline.identity.issuers import Issuer, ProviderSettings
from trunkline.net.http import Http

_FIX = "Check its `issuer`, and that the hub can reach it."


async def check_provider(settings: ProviderSettings, http: Http) -> Finding:
    """Nobody is signed in, so the client's id and secret are not tried."""
    is_for_sign_in = isinstance(settings, SignInProvider)
    check: Check = "sign-in" if is_for_sign_in else "issuer"
    issuer = Issuer(settings, "", http)
    try:
        if is_for_sign_in:
            await issuer.endpoint("authorization_endpoint")
            await issuer.endpoint("token_endpoint")
        keys = (await issuer.keys()).get("keys")
    except Failed as error:
        return Finding(check, settings.issuer, "problem", sentence(error.failure.text), _FIX)
    if not keys:
        return Finding(
            check, settings.issuer, "problem", "It publishes no keys, so its tokens cannot be checked."
        )
    return Finding(check, settings.issuer, "ok", "Its keys can be read.")
