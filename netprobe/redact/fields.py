"""How each field of the model that holds text is redacted. One that isn't listed is replaced whole."""

from collections.abc import Callable

from netprobe.model import facts, gate, inventory, mesh, network_policy, note, probe, report, snapshot, target
from netprobe.redact.aliases import Kind, Whole
from netprobe.redact.names import Names
from netprobe.redact.values import answer, named, subject, sysctl, term, version, whole

Treatment = Callable[[Names, str], str]
Shape = Treatment | tuple["Shape", "Shape"]
"""A pair is for a dictionary's keys and values, or for the two halves of a tuple."""


def nothing(names: Names, text: str) -> str:
    return ""


def no_packet(names: Names, text: str) -> str:
    """A snapshot with an empty packet isn't valid."""
    return "00"


name, node, namespace, app = named(Kind.NAME), named(Kind.NODE), named(Kind.NAMESPACE), named(Kind.APP)
domain, opaque = named(Kind.DOMAIN), whole(Whole.TEXT)
ref, url, host, path, port, kind = Names.ref, Names.url, Names.host, Names.path, Names.port, Names.kind
interface, mac, finding_id = Names.interface, Names.mac, Names.finding_id
# What should be an address and isn't one is then replaced as a name.
address = name
labels = (Names.key, Names.value)

FIELDS: dict[type, dict[str, Shape]] = {
    snapshot.Snapshot: {
        "version": version,
        "context": whole(Whole.CONTEXT),
        "agent_namespace": namespace,
        "targets": url,
        "changed": ref,
        "quiet_nodes": node,
        "alive": url,
        "namespaces": namespace,
        "with_credentials": url,
    },
    snapshot.Vantage: {"node": node},
    snapshot.Agent: {"addresses": address},
    snapshot.Check: {"node": node, "service": ref, "service_port": term, "pod": ref, "url": url, "expects": address},
    snapshot.Watch: {"node": node, "unconfirmed": finding_id},
    snapshot.Attachment: {"pod": ref},
    snapshot.ApiCall: {"service": ref},
    snapshot.Sighting: {"node": node, "interface": interface, "tunnel": term, "packet": no_packet},
    snapshot.Capture: {"watched": node},
    inventory.Inventory: {
        "namespaces": (namespace, labels),
        "node_selectors": (namespace, (Names.key, Names.labels)),
        "unlisted": kind,
    },
    inventory.Platform: {
        "version": version,
        "cni": term,
        "enforcer": term,
        "service_proxy": term,
        "mesh": term,
        "cni_pods": (node, ref),
        "proxy_pods": (node, ref),
    },
    inventory.Source: {"name": name},
    inventory.Gateway: {"url": url, "client": ref},
    inventory.Node: {
        "name": node,
        "addresses": address,
        "labels": labels,
        "pod_ranges": address,
        "ready": term,
        "tunnel_mac": mac,
        "edge": term,
        "site": Names.value,
        "autonomy": Names.labels,
    },
    note.Note: {"name": host, "value": term, "text": opaque},
    inventory.Trouble: {"container": named(Kind.CONTAINER), "node_selector": labels},
    inventory.Pod: {
        "namespace": namespace,
        "name": named(Kind.POD),
        "workload": ref,
        "uid": opaque,
        "node": node,
        "addresses": address,
        "labels": labels,
        "ports": port,
        "protocols": (port, term),
        "account": named(Kind.ACCOUNT),
        "dns_policy": term,
    },
    inventory.Workload: {"namespace": namespace, "name": app, "kind": kind, "labels": labels},
    inventory.Endpoint: {"address": address, "node": node, "pod": ref},
    inventory.ServicePort: {
        "protocol": term,
        "name": port,
        "target": port,
        "grpc_service": name,
        "http_path": path,
        "app_protocol": term,
        "ca_bundles": opaque,
    },
    inventory.Service: {
        "namespace": namespace,
        "name": app,
        "cluster_ips": address,
        "selector": labels,
        "waypoint": name,
        "stands_for": ref,
    },
    inventory.Dependency: {"client": ref, "server": ref, "path": path, "host": host},
    inventory.ProxiedCall: {
        "client": ref,
        "server": ref,
        "host": host,
        "variable": term,
        "config_map": name,
    },
    inventory.Untested: {"what": ref},
    probe.Probe: {
        "host": host,
        "subject": subject,
        "record": term,
        "ca_file": opaque,
        "ca": opaque,
        "server_name": host,
        "token": nothing,
        "headers": opaque,
        "method": term,
    },
    probe.Result: {"address": host, "answers": answer, "timings_ms": term, "via": url},
    facts.Interface: {"name": interface, "mac": mac},
    facts.Route: {"network": address, "interface": interface, "gateway": address},
    facts.Facts: {
        "sysctls": (sysctl, term),
        "neighbours": (address, mac),
        "resolvers": host,
        "routed_to": address,
        "search_domains": domain,
        "proxy_mode": term,
        "proxy_health": term,
        "addresses": address,
    },
    network_policy.Requirement: {"key": Names.key, "values": Names.value},
    network_policy.Block: {"cidr": address, "excepted": address},
    network_policy.Peer: {"unevaluated": term},
    network_policy.Ports: {"protocol": term, "name": port},
    network_policy.Rule: {"name": opaque},
    network_policy.NetworkPolicy: {"ref": ref},
    network_policy.Unevaluated: {"ref": ref},
    mesh.Proxy: {
        "identity": name,
        "skip_subnets": address,
        "waypoint": name,
        "default_policy": term,
        "injected_policy": term,
        "cluster_networks": address,
        "probe_paths": path,
    },
    mesh.LinkerdSettings: {
        "ref": ref,
        "default_policy": term,
        "cluster_networks": address,
        "probe_networks": address,
        "transport": term,
    },
    mesh.Server: {"ref": ref, "port": port, "protocol": term, "access_policy": term, "labels": labels, "created": term},
    mesh.Clients: {"identities": name},
    mesh.Authentication: {"ref": ref},
    mesh.Grant: {"ref": ref, "target": ref, "authentications": ref},
    mesh.Match: {"exact": path, "prefix": path, "method": term, "grpc_method": path, "unevaluated": term},
    mesh.Route: {"ref": ref, "servers": ref, "created": term},
    mesh.IstioSettings: {"ref": ref, "root_namespace": namespace, "trust_domains": domain},
    mesh.Authorization: {"ref": ref, "labels": labels, "action": term, "version": term},
    mesh.PeerAuthentication: {
        "ref": ref,
        "labels": labels,
        "mode": term,
        "port_modes": term,
        "created": term,
        "version": term,
    },
    target.Hop: {"url": url, "host": node},
    target.Chain: {"url": url},
    gate.Side: {"kind": kind, "name": name, "namespace": namespace, "port": port},
    gate.Expectation: {"name": Names.expectation},
    gate.Waiver: {"id": finding_id, "reason": opaque, "expires": term},
    gate.Known: {"id": finding_id, "where": ref, "breaks": finding_id},
    gate.Gate: {"origins": url, "today": term},
    report.Finding: {
        "id": finding_id,
        "where": ref,
        "summary": nothing,
        "evidence": nothing,
        "ruled_out": nothing,
        "alternatives": term,
        "explains": ref,
        "next": nothing,
        "fix": nothing,
    },
}
