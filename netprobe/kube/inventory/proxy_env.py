"""Finds the calls inside the cluster that a workload's proxy variables send to a proxy. Only that verdict is kept."""

import re
from collections.abc import Iterator

from netprobe.kube.inventory import log_parser, named_hosts
from netprobe.kube.inventory.clients import Client
from netprobe.kube.inventory.log_wordings import PROXY_ERROR
from netprobe.kube.inventory.named_hosts import Mention
from netprobe.kube.inventory.pod_addresses import addresses_of
from netprobe.kube.inventory.pod_settings import Settings, own_containers, volume_sources
from netprobe.model import addresses, refs
from netprobe.model.index import Index
from netprobe.model.inventory import ProxiedCall, Source, SourceKind
from netprobe.model.proxy_settings import VARIABLES, proxy_for
from netprobe.parsing import objects

IN_LOG = Source(SourceKind.LOG)
API_HOST = "KUBERNETES_SERVICE_HOST"
API_ANSWERED = re.compile(r"cannot (get|list|watch|create|update|patch|delete) \w")
REFERENCE = re.compile(r"\$\((\w+)\)")


def find(clients: list[Client], settings: Settings, logs: dict[str, str], index: Index) -> tuple[ProxiedCall, ...]:
    log_of = {index.pods[ref].workload: log for ref, log in logs.items()}
    found: set[ProxiedCall] = set()
    for client in clients:
        log = log_of.get(client.pod.workload, "")
        for container in _at_fault(client):
            if environment := _proxy_variables(client.raw, container, settings, log, index):
                found.update(_of(client, container, environment, settings, log, index))
    return tuple(
        sorted(
            found,
            key=lambda call: (
                call.client,
                call.server,
                call.host,
                call.variable,
                str(call.seen_in or ""),
                call.range_ignored,
                call.config_map,
            ),
        )
    )


def _at_fault(client: Client) -> list[objects.Container]:
    """The log that was read is one container's."""
    trouble = client.pod.trouble
    return [box for box in own_containers(client.raw) if not trouble or trouble.container in ("", box.name)]


def _proxy_variables(
    pod: objects.Pod, container: objects.Container, settings: Settings, log: str, index: Index
) -> dict[str, str]:
    """Empty if it has no proxy, or if what is excepted can't be known."""
    if not container.env_from and not any(variable.name.upper() in VARIABLES for variable in container.env):
        return {}
    found = settings.environment(pod, container)
    environment, more = found.values, found.may_have_more
    ours = {name: value for name, value in environment.items() if name.upper() in VARIABLES}
    exceptions = [value for name, value in ours.items() if name.upper() == "NO_PROXY"]
    if not ours or None in exceptions or (more and not exceptions and not PROXY_ERROR.search(log)):
        return {}
    known = {API_HOST: _api_address(index), **environment}
    # A proxy's address often comes from a Secret, for its password. That it is set is all that matters.
    return {
        name: "proxy" if value is None else REFERENCE.sub(lambda match: known.get(match[1]) or "", value)
        for name, value in (ours | {API_HOST: known[API_HOST] or ""}).items()
    }


def _of(
    client: Client,
    container: objects.Container,
    environment: dict[str, str],
    settings: Settings,
    log: str,
    index: Index,
) -> Iterator[ProxiedCall]:
    pod, namespace = client.raw, client.pod.namespace
    at_proxy = bool(PROXY_ERROR.search(log))
    calls: list[tuple[Source | None, Mention]] = [(IN_LOG, mention) for mention in log_parser.failed_urls(log)]
    for setting in addresses_of(client, settings, index).called:
        if setting.container in ("", container.name) and setting.address.setting.upper() not in VARIABLES:
            calls.append((setting.seen_in, setting.address.mention))
    if any(source.service_account_token is not None for source in volume_sources(pod)):
        calls.append((None, Mention(environment[API_HOST], 443, "https")))
    without_ranges = {name: _without_ranges(value) for name, value in environment.items()}
    for seen_in, call in calls:
        service = index.service_named(call.host, namespace)
        server = service.ref if service and not service.selects(namespace, client.pod.labels) else ""
        # Go names the address that it dialled, which is the proxy's if it used one.
        got_past = f"dial tcp {call.host}:" in log or (server == refs.API_SERVICE and API_ANSWERED.search(log))
        if not server or not (call.over_http or call.over_https) or got_past:
            continue
        proxy = proxy_for(call.host, call.port, call.over_https, environment)
        ignored = not proxy and at_proxy and seen_in == IN_LOG
        proxy = proxy_for(call.host, call.port, call.over_https, without_ranges) if ignored else proxy
        # A proxy inside the cluster can reach its Services, and may be meant to.
        inside = any(
            index.service_named(named.host, namespace)
            for named in named_hosts.in_text(named_hosts.without_credentials(proxy))
        )
        if proxy and (seen_in == IN_LOG or not inside):
            variable = "HTTPS_PROXY" if call.over_https else "HTTP_PROXY"
            yield ProxiedCall(
                client.pod.workload,
                server,
                call.host,
                variable,
                seen_in,
                ignored,
                settings.origin(pod, container),
            )


def _without_ranges(value: str) -> str:
    return ",".join(entry for entry in value.split(",") if "/" not in entry or not addresses.is_range(entry.strip()))


def _api_address(index: Index) -> str:
    api = index.services.get(refs.API_SERVICE)
    return api.cluster_ips[0] if api and api.cluster_ips else ""
