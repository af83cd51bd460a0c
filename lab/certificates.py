"""Certificates that a webhook may serve, each with its caBundle, and whether the API server accepts it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

NAME = "extra.extra.svc"
SAN = x509.SubjectAlternativeName([x509.DNSName(NAME)])
CA = x509.BasicConstraints(ca=True, path_length=None)
Key = ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey | rsa.RSAPrivateKey


class Issued(NamedTuple):
    certificate: x509.Certificate
    key: Key


@dataclass(frozen=True)
class Served:
    chain: Sequence[Issued]
    trusted: Sequence[Issued]

    @property
    def pem(self) -> str:
        """The chain, and the key of its first certificate."""
        key = self.chain[0].key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        return _pem(self.chain) + key.decode()

    @property
    def ca_bundle(self) -> str:
        return _pem(self.trusted)


def issue(
    name: str,
    *extensions: x509.ExtensionType,
    by: Issued | None = None,
    days: tuple[int, int] = (-30, 30),
    key: Key | None = None,
) -> Issued:
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject, signer = x509.Name.from_rfc4514_string(f"CN={name}"), by.key if by else key
    builder = x509.CertificateBuilder(
        issuer_name=by.certificate.subject if by else subject,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=(now + timedelta(days=days[0])).replace(tzinfo=None),
        not_valid_after=(now + timedelta(days=days[1])).replace(tzinfo=None),
    )
    for extension in extensions:
        builder = builder.add_extension(extension, critical=isinstance(extension, x509.UnrecognizedExtension))
    return Issued(builder.sign(signer, None if isinstance(signer, ed25519.Ed25519PrivateKey) else hashes.SHA256()), key)


def _pem(issued: Sequence[Issued]) -> str:
    return "".join(one.certificate.public_bytes(serialization.Encoding.PEM).decode() for one in issued)


def _under(
    ca: Issued, *extensions: x509.ExtensionType, name: str = "leaf", days: tuple[int, int] = (-30, 30)
) -> Served:
    return Served([issue(name, *extensions, by=ca, days=days)], [ca])


def _self_signed() -> Served:
    leaf = issue(NAME, SAN)
    return Served([leaf], [leaf])


def _through_an_intermediate(*, is_served: bool = True, path_length: int | None = None) -> Served:
    root = issue("root", x509.BasicConstraints(ca=True, path_length=path_length))
    middle = issue("middle", CA, by=root)
    leaf = issue("leaf", SAN, by=middle)
    return Served([leaf, middle] if is_served else [leaf], [root])


def _rotated(*, keeps_the_old_ca: bool) -> Served:
    old, new = issue("ca", CA), issue("ca", CA)
    return Served([issue("leaf", SAN, by=old)], [new, old] if keeps_the_old_ca else [new])


def _names(*names: str) -> x509.SubjectAlternativeName:
    return x509.SubjectAlternativeName(list(map(x509.DNSName, names)))


def _confined_to(domain: str) -> Issued:
    return issue("ca", CA, x509.NameConstraints([x509.DNSName(domain)], None))


ONLY_CRL_SIGNING = x509.KeyUsage(
    digital_signature=False,
    content_commitment=False,
    key_encipherment=False,
    data_encipherment=False,
    key_agreement=False,
    key_cert_sign=False,
    crl_sign=True,
    encipher_only=False,
    decipher_only=False,
)
UNKNOWN_EXTENSION = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.999.1"), b"\5\0")

ACCEPTED: dict[str, Callable[[], Served]] = {
    "usual": lambda: _under(issue("ca", CA), SAN),
    "same-subject": lambda: _under(issue(NAME, CA, SAN), SAN, name=NAME),
    "self-signed": _self_signed,
    "intermediate": _through_an_intermediate,
    "two-cas-of-one-name": lambda: _rotated(keeps_the_old_ca=True),
    "wildcard": lambda: _under(issue("ca", CA), _names("*.Extra.svc")),
    "ed25519-ca": lambda: _under(issue("ca", CA, key=ed25519.Ed25519PrivateKey.generate()), SAN),
    "short-rsa-ca": lambda: _under(issue("ca", CA, key=rsa.generate_private_key(65537, 1024)), SAN),
    "odd-key-usage": lambda: _under(issue("ca", CA), SAN, ONLY_CRL_SIGNING),
    "within-name-constraints": lambda: _under(_confined_to("svc"), SAN),
}
REFUSED: dict[str, Callable[[], Served]] = {
    "common-name-only": lambda: _under(issue("ca", CA), name=NAME),
    "other-name": lambda: _under(issue("ca", CA), _names(f"{NAME}.cluster.local", "*.svc"), name=NAME),
    "expired": lambda: _under(issue("ca", CA), SAN, days=(-30, -1)),
    "not-yet-valid": lambda: _under(issue("ca", CA), SAN, days=(1, 30)),
    "expired-ca": lambda: _under(issue("ca", CA, days=(-30, -1)), SAN),
    "replaced-ca": lambda: _rotated(keeps_the_old_ca=False),
    "missing-intermediate": lambda: _through_an_intermediate(is_served=False),
    "path-too-long": lambda: _through_an_intermediate(path_length=0),
    "issuer-is-no-ca": lambda: _under(issue("ca", SAN), SAN),
    "ca-may-not-sign": lambda: _under(issue("ca", CA, ONLY_CRL_SIGNING), SAN),
    "for-clients-only": lambda: _under(issue("ca", CA), SAN, x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH])),
    "outside-name-constraints": lambda: _under(_confined_to("example.com"), SAN),
    "unknown-critical-extension": lambda: _under(issue("ca", CA), SAN, UNKNOWN_EXTENSION),
}
CERTIFICATES = ACCEPTED | REFUSED
