"""Asks the aggregator's /healthz as a kubelet does, on a new TLS connection each time, and prints how long each took.

It is a process of its own, so that the pauses of a simulation don't pass for the aggregator's.
"""

import ssl
import time
from http.client import HTTPConnection, HTTPSConnection

from netprobe.kube.install.names import HTTPS_PORT

PAUSE, MOST_CHECKS = 0.5, 7200


def text_of(connection: HTTPConnection, path: str) -> str:
    try:
        connection.request("GET", path)
        if (response := connection.getresponse()).status != 200:
            raise ConnectionError(response.status)
        return response.read().decode()
    finally:
        connection.close()


def main() -> None:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    has_answered = False
    for _ in range(MOST_CHECKS):
        time.sleep(PAUSE)
        began = time.monotonic()
        try:
            text_of(HTTPSConnection("127.0.0.1", HTTPS_PORT, timeout=60, context=tls), "/healthz")
        except OSError:
            if has_answered:
                print("inf", flush=True)
        else:
            has_answered = True
            print(f"{time.monotonic() - began:.3f}", flush=True)


if __name__ == "__main__":
    main()
