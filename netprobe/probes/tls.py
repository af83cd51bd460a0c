"""A TLS handshake, with the certificate verified unless the probe says not to."""

import base64
import ssl

from netprobe.probes.attempt import Attempt
from netprobe.probes.stream import connect

MOST_CERTIFICATES = 10


async def run(attempt: Attempt) -> None:
    stream = await connect(attempt, attempt.probe.host)
    session = await stream.start_tls(attempt)
    expires = (session.getpeercert() or {}).get("notAfter")
    attempt.note(
        detail=f"{session.version()}, " + (f"certificate valid until {expires}" if expires else "not verified")
    )
    if attempt.probe.fetch_chain:
        # The public method came only with Python 3.13.
        chain = session._sslobj.get_unverified_chain() or []  # type: ignore[attr-defined]
        certificates = (ssl.PEM_cert_to_DER_cert(link.public_bytes()) for link in chain[:MOST_CERTIFICATES])
        attempt.note(answers=tuple(base64.b64encode(der).decode() for der in certificates))
