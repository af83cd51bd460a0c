"""The aggregator's CA, and the certificate that it serves."""

import os
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from netprobe.errors import NetprobeError
from netprobe.model.link import SERVER_NAME

# Valid at any time, so that no clock can lock an agent out: an edge host may well boot believing that it is 1970.
NOT_BEFORE, NOT_AFTER = datetime(1969, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC)
PEM = serialization.Encoding.PEM
USAGES = ("digital_signature", "content_commitment", "key_encipherment", "data_encipherment", "key_agreement")
USAGES_OF_A_CA = dict.fromkeys((*USAGES, "encipher_only", "decipher_only"), False)


def new_authority() -> tuple[str, str]:
    """Create a CA. Return its certificate and its key, as PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string(f"CN=netprobe {os.urandom(4).hex()}")
    certificate = (
        _draft(name, key, name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(x509.KeyUsage(key_cert_sign=True, crl_sign=True, **USAGES_OF_A_CA), critical=True)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(PEM).decode(), _private_pem(key).decode()


def server_context(authority: tuple[str, str], more_names: list[str]) -> ssl.SSLContext:
    """Return a TLS context with a new key, and a certificate signed by the CA."""
    try:
        issuer = x509.load_pem_x509_certificate(authority[0].encode())
        issuer_key = serialization.load_pem_private_key(authority[1].encode(), None)
        if not isinstance(issuer_key, ec.EllipticCurvePrivateKey) or issuer_key.public_key() != issuer.public_key():
            raise ValueError("its key is not the certificate's")
    except (ValueError, TypeError) as error:
        raise NetprobeError("the aggregator's Secret holds no usable CA", "Empty the Secret to get a new CA") from error
    key = ec.generate_private_key(ec.SECP256R1())
    certificate = (
        _draft(x509.Name.from_rfc4514_string(f"CN={SERVER_NAME}"), key, issuer.subject)
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, [SERVER_NAME, *more_names])), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # No agent resumes a session, and making the tickets is a good part of a handshake.
    context.num_tickets = 0
    with _piped(certificate.public_bytes(PEM)) as certificate_path, _piped(_private_pem(key)) as key_path:
        context.load_cert_chain(certificate_path, key_path)
    return context


@contextmanager
def _piped(content: bytes) -> Iterator[str]:
    """Yield a path from which the bytes can be read once. The ssl module needs paths, and the disk may be full."""
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(content)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey, issuer: x509.Name) -> x509.CertificateBuilder:
    builder = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
    identifier = x509.SubjectKeyIdentifier.from_public_key(key.public_key())
    return builder.not_valid_before(NOT_BEFORE).not_valid_after(NOT_AFTER).add_extension(identifier, critical=False)


def _private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
