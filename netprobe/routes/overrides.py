"""Finds the hosts' routes that take a probe of a pod, or its reply, off the pod network."""

from collections.abc import Iterator
from typing import NamedTuple

from netprobe.model.addresses import family
from netprobe.model.index import Index
from netprobe.model.routing import Override
from netprobe.model.snapshot import Check, Network


class Diversion(NamedTuple):
    node: str
    """The node that has the route."""
    owner: str
    """The node whose pods' traffic it diverts."""
    override: Override


def overrides_on(check: Check, index: Index) -> Iterator[Diversion]:
    here, there, from_pod = check.source.node, check.node, check.source.network is Network.POD
    if here == there:
        # Pods on one bridge reach each other without their host's routes.
        lookups = [] if from_pod else [(here, check.probe.host, there)]
    else:
        lookups = [(node, check.probe.host, there) for node in (here, there)]
        for address in _sender_addresses(check, index):
            if family(address) == family(check.probe.host):
                lookups += [(node, address, here) for node in ((there, here) if from_pod else (there,))]
    for node, address, owner in lookups:
        if override := index.override_of(node, address, owner):
            yield Diversion(node, owner, override)


def _sender_addresses(check: Check, index: Index) -> tuple[str, ...]:
    """List the addresses of the pod network that the reply may go to."""
    if check.source.network is Network.POD:
        sender = index.pods.get(check.client) or index.agents.get(check.source)
        return sender.addresses if sender else ()
    node = index.nodes.get(check.source.node)
    if not node or not index.tunnels.join(node.name, check.node):
        return ()
    # Unless the CNI says otherwise, a host sends into a tunnel from the first address of its pod range.
    return (node.tunnel_address,) if node.tunnel_address else tuple(cidr.partition("/")[0] for cidr in node.pod_ranges)
