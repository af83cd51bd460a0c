"""Follow-ups for a pod that fails to reach something on its own node's host."""

from collections.abc import Iterator
from dataclasses import replace

from netprobe.model import addresses
from netprobe.model.index import Index
from netprobe.model.snapshot import Check, Network, Role, Vantage
from netprobe.plan import checks


def own_host_checks(index: Index, failed: Check) -> Iterator[Check]:
    """Probe the host's other known ports from the same pod, to tell one closed port from a host that admits none."""
    source, node = failed.source, failed.source.node
    if failed.role is Role.OWN_HOST or not index.leads_to_own_host(failed):
        return
    host = Vantage(node, Network.HOST)
    if failed.role is Role.RESOLVER and index.answers(host):
        yield replace(failed, source=host)
    for check in (*checks.to_kubelet(index, source, node), *checks.to_agent(index, source, host)):
        if addresses.family(check.probe.host) == addresses.family(failed.probe.host):
            yield replace(check, role=Role.OWN_HOST)
