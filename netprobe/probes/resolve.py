"""Names to addresses, the way that other programs on this host get them."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from pathlib import Path

from netprobe.model import addresses
from netprobe.model.facts import Facts
from netprobe.model.probe import Outcome, Phase
from netprobe.probes.attempt import Attempt, Failure

MAX_ADDRESSES = 4


async def resolve(attempt: Attempt, host: str) -> list[str]:
    found = [host] if addresses.parse(host) else await _look_up(attempt, host)
    if attempt.probe.found and any(map(addresses.is_off_limits, found)):
        raise Failure(Outcome.NOT_SENT, "it leads to a loopback, link-local or metadata address, which is left alone")
    return found


async def _look_up(attempt: Attempt, host: str) -> list[str]:
    attempt.begin(Phase.RESOLVE)
    found: Future[list[str]] = Future()
    found.set_running_or_notify_cancel()

    def look_up() -> None:
        try:
            flags = socket.AI_CANONNAME if attempt.probe.services_only else 0
            rows = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)
            if flags and not _is_a_service(rows[0][3]):
                raise Failure(Outcome.NOT_SENT, "it leads out of the cluster, and so is left alone")
            found.set_result(list(dict.fromkeys(str(row[4][0]) for row in rows)))
        except (OSError, Failure) as error:
            found.set_exception(error)

    # A look-up can't be cancelled. In asyncio's pool, a hung one would hold up other probes and the program's exit.
    threading.Thread(target=look_up, daemon=True).start()
    return (await asyncio.wrap_future(found))[:MAX_ADDRESSES]


def _is_a_service(canonical_name: str) -> bool:
    """A pod's search path tells the cluster's domain. An ExternalName Service has its target for a canonical name."""
    domains = (domain.rstrip(".") for domain in read_resolv_conf().search_domains if domain.startswith("svc."))
    return any(canonical_name.rstrip(".").endswith(f".{domain}") for domain in domains)


def open_socket(attempt: Attempt, address: str, kind: socket.SocketKind, protocol: int = 0) -> socket.socket:
    attempt.note(address=address)
    family = socket.AF_INET6 if addresses.family(address) == 6 else socket.AF_INET
    opened = attempt.enter_context(socket.socket(family, kind, protocol))
    opened.setblocking(False)
    return opened


def read_resolv_conf(path: Path = Path("/etc/resolv.conf")) -> Facts:
    """Read the resolver's settings. dnspython could, but a host agent would import it for this alone."""
    try:
        lines = path.read_text(errors="replace").splitlines()
    except OSError:
        lines = []
    servers: list[str] = []
    search: list[str] = []
    for line in lines:
        match line.split():
            case ["nameserver", server, *_] if addresses.parse(server):
                servers.append(server)
            case ["search", *domains]:
                search = domains
    return Facts(resolvers=tuple(servers), search_domains=tuple(search))
