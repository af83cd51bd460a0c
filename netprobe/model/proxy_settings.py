"""HTTP_PROXY, HTTPS_PROXY and NO_PROXY, as Go programs read them. Most programs in a cluster are."""

from collections.abc import Mapping

from netprobe.model import addresses
from netprobe.model.probe import host_port

PROXIES = ("HTTP_PROXY", "HTTPS_PROXY")
VARIABLES = (*PROXIES, "NO_PROXY")


def proxy_for(host: str, port: int, secure: bool, environment: Mapping[str, str]) -> str:
    """The proxy's URL, or "" for a direct connection."""
    plain, tunnelled, exceptions = (environment.get(name) or environment.get(name.lower(), "") for name in VARIABLES)
    proxy, host = tunnelled if secure else plain, host.lower()
    if not proxy or addresses.is_loopback(host) or _is_excepted(host, port, exceptions):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_excepted(host: str, port: int, no_proxy: str) -> bool:
    # It takes over a megabyte, which every agent would pay although only a probe from inside a client uses a proxy.
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    entries = [entry.strip() for entry in no_proxy.lower().replace("*.", ".").split(",")]
    if "*" in entries:
        return True
    # urllib matches names and ports as Go does, but knows no ranges, and takes .example.com for example.com too.
    if addresses.parse(host):
        return any(addresses.within(host, entry.strip("[]")) or entry == host_port(host, port) for entry in entries)
    names = [entry for entry in entries if entry.partition(":")[0] != f".{host}"]
    return bool(proxy_bypass_environment(f"{host}:{port}", {"no": ",".join(names)}))
