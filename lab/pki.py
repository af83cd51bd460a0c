"""The lab's certificate authority, keys and kubeconfig. All are made afresh at each start."""

import json
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from lab.layout import API_ADDRESS, API_CLUSTER_IP, API_PORT


def write_credentials(state: Path) -> None:
    _write_key(state / "sa.key")
    addresses = [x509.IPAddress(ip_address(address)) for address in (API_ADDRESS, API_CLUSTER_IP)]
    _issue(state, "ca", "CN=lab", x509.BasicConstraints(ca=True, path_length=None))
    _issue(state, "api", "CN=api", x509.SubjectAlternativeName([*addresses, x509.DNSName("kubernetes.default.svc")]))
    _issue(
        state, "admin", "CN=admin,O=system:masters", x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.CLIENT_AUTH])
    )

    cluster = {"server": f"https://{API_ADDRESS}:{API_PORT}", "certificate-authority": "ca.crt"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"client-certificate": "admin.crt", "client-key": "admin.key"}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
        "current-context": "lab",
    }
    (state / "kubeconfig").write_text(json.dumps(kubeconfig, indent=2))


def server_credentials(state: Path, host: str, days: int) -> str:
    """A certificate with its key, in PEM. With `days` below zero, it has expired."""
    name = x509.IPAddress(ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
    _issue(state, "server", "CN=server", x509.SubjectAlternativeName([name]), days)
    return (state / "server.crt").read_text() + (state / "server.key").read_text()


def _issue(state: Path, name: str, subject: str, extension: x509.ExtensionType, days: int = 30) -> None:
    key, now = _write_key(state / f"{name}.key"), datetime.now(UTC)
    authority = serialization.load_pem_private_key((state / "ca.key").read_bytes(), None)
    assert isinstance(authority, ec.EllipticCurvePrivateKey)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(subject))
        .issuer_name(x509.Name.from_rfc4514_string("CN=lab"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - timedelta(days=30))
        .not_valid_after(now + timedelta(days=days))
        .add_extension(extension, critical=False)
        .sign(authority, hashes.SHA256())
    )
    (state / f"{name}.crt").write_bytes(certificate.public_bytes(serialization.Encoding.PEM))


def _write_key(path: Path) -> ec.EllipticCurvePrivateKey:
    key = ec.generate_private_key(ec.SECP256R1())
    encoding, layout = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    path.write_bytes(key.private_bytes(encoding, layout, serialization.NoEncryption()))
    return key
