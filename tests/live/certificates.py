"""Certificates made on the spot, so that no key is committed and none expires."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from support import write


class Identity:
    """The files NAME.crt and NAME.key. Without an issuer, it is an authority."""

    def __init__(
        self,
        folder,
        name,
        issuer=None,
        host="127.0.0.1",
        days=1,
        may_issue=False,
        secret=None,
        style=PrivateFormat.PKCS8,
    ):
        self.secret = secret or ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder(signer.name, self.name, self.secret.public_key(), x509.random_serial_number())
            .not_valid_before(now - timedelta(days=2))
            .not_valid_after(now + timedelta(days=days))
            .add_extension(x509.BasicConstraints(ca=may_issue or not issuer, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(host))]), critical=False)
            .sign(signer.secret, hashes.SHA256())
        )
        self.cert = write(folder / f"{name}.crt", certificate.public_bytes(Encoding.PEM))
        self.key = write(folder / f"{name}.key", self.secret.private_bytes(Encoding.PEM, style, NoEncryption()))

    def issue(self, name, **options):
        return Identity(self.cert.parent, name, self, **options)

    def trusted_by(self, client=None):
        """The TLS settings of a client that trusts this authority."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.cert)
        if client:
            context.load_cert_chain(client.cert, client.key)
        return context
