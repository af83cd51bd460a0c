"""Works out who calls whom, from arguments, environment, ConfigMaps and failing pods' logs."""

import re
from dataclasses import replace

from netprobe.kube.inventory import named_hosts
from netprobe.kube.inventory.named_hosts import Mention
from netprobe.kube.inventory.pod_settings import Settings
from netprobe.kube.inventory.pods import workload_of
from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Pod, Source, SourceKind
from netprobe.model.probe import host_port
from netprobe.parsing import objects

SECRET_KEY = re.compile("secret|passw|token|key|credential|webhook|dsn", re.IGNORECASE)


def declared(pods: list[objects.Pod], settings: Settings, index: Index) -> set[Dependency]:
    return {
        _dependency(workload_of(pod), server, seen_in, mention)
        for pod in pods
        for seen_in, key, value in settings.of(pod)
        for mention in named_hosts.in_setting(key, value)
        if (server := server_of(mention, pod.metadata.namespace, pod.metadata.labels, index, _may_name(key, value)))
    }


def logged(logs: dict[str, str], index: Index) -> tuple[list[Pod], set[Dependency]]:
    """With the pods whose logs tell of a failed call."""
    callers: list[Pod] = []
    found: set[Dependency] = set()
    for ref, log in logs.items():
        pod, (failed, named) = index.pods[ref], named_hosts.in_log(log)
        if failed and pod.trouble:
            callers.append(replace(pod, trouble=replace(pod.trouble, logs_network_error=True)))
            found |= {
                _dependency(pod.workload, server, Source(SourceKind.LOG), mention)
                for mention in named
                if (server := server_of(mention, pod.namespace, pod.labels, index, _may_be_called(mention, pod)))
            }
    return callers, found


def _may_be_called(mention: Mention, pod: Pod) -> bool:
    """An error often gives both ends of the connection, and a mesh's may give the port of the far proxy."""
    return mention.host not in pod.addresses and not (pod.proxy and mention.port == pod.proxy.inbound_port)


def _dependency(client: str, server: str, seen_in: Source, mention: Mention) -> Dependency:
    by_name = not addresses.parse(mention.host)
    return Dependency(client, server, seen_in, mention.port, by_name, mention.over_http, host=mention.host)


def _may_name(key: str, value: str) -> bool:
    """Whether an outside host here is worth listing. Whole files cite documentation, and a secret's host may be one."""
    return "\n" not in value and not SECRET_KEY.search(key)


def server_of(mention: Mention, namespace: str, labels: dict[str, str], index: Index, outside: bool) -> str:
    if service := index.service_named(mention.host, namespace):
        # `image: redis:7` has the shape of an address, but not a port of the Service.
        ports = {port.port for port in service.ports}
        wrong_port = mention.port and service.cluster_ips and mention.port not in ports and not mention.in_url
        return "" if service.selects(namespace, labels) or wrong_port else service.ref
    address = addresses.parse(mention.host)
    if address and (address.is_loopback or address.is_unspecified or address.is_link_local):
        return ""
    named = address or (re.search(r"\.[a-z]{2,}$", mention.host) and not re.search(r"\.svc\b", mention.host))
    # `main.go:42` has the shape of an address too.
    if outside and named and (mention.in_url or (address and mention.port)):
        return refs.url(host_port(mention.host, mention.port))
    return ""
