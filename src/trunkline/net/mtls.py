"""A client certificate as a credential."""

import secrets
import ssl
from pathlib import Path
from tempfile import TemporaryDirectory

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization as pem
from pydantic import SecretStr

from trunkline.core.askers import Asker
from trunkline.core.blocking import compute
from trunkline.net.auth_settings import MutualTlsAuth
from trunkline.net.caching import SingleFlight
from trunkline.net.http import Credential, Proof
from trunkline.net.oauth import denied


class MutualTls(Credential):
    def __init__(self, auth: MutualTlsAuth, origin: str) -> None:
        self._auth = auth
        self._origin = origin
        self._context: ssl.SSLContext | None = None
        self._loading: SingleFlight[ssl.SSLContext] = SingleFlight()

    async def prove(self, user: Asker | None) -> Proof:
        if self._origin.startswith("http://"):
            raise denied("its client certificate can only be shown over https")
        self._context = self._context or await self._loading.run(None, lambda: compute(_context, self._auth))
        return Proof({}, ssl=self._context)


def _pem(text: SecretStr | None, file: Path | None) -> bytes:
    if file is None:
        return text.get_secret_value().encode() if text else b""
    try:
        return file.read_bytes()
    except OSError as error:
        raise denied(f"its cert_file or key_file cannot be read: {error.strerror}") from None


def _context(auth: MutualTlsAuth) -> ssl.SSLContext:
    cert = _pem(auth.cert, auth.cert_file)
    context = ssl.create_default_context()
    password = secrets.token_hex().encode()
    try:
        chain = [each.public_bytes(pem.Encoding.PEM) for each in x509.load_pem_x509_certificates(cert)]
        key = pem.load_pem_private_key(_pem(auth.key, auth.key_file) or cert, None)
        # The ssl module reads only files, so the key touches the disk, though never in the clear.
        locked = key.private_bytes(
            pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.BestAvailableEncryption(password)
        )
        with TemporaryDirectory() as folder:
            path = Path(folder, "client.pem")
            path.write_bytes(b"".join([*chain, locked]))
            context.load_cert_chain(path, password=password)
    except (ValueError, TypeError, UnsupportedAlgorithm, ssl.SSLError):
        raise denied("its client certificate and key are not a matching, unencrypted PEM pair") from None
    return context
