"""Reads the Corefile that the cluster's DNS pods mount, and their logs. Only facts are kept, and none of the text."""

import asyncio
import re
from collections import Counter
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec

from netprobe.errors import NetprobeError
from netprobe.kube.client.api import Source
from netprobe.kube.inventory.corefile import parse_corefile, parse_upstream
from netprobe.model import refs
from netprobe.model.cluster_dns import ClusterDns, DnsProblem, LoggedDnsProblem
from netprobe.model.inventory import Inventory, Pod, TroubleKind
from netprobe.parsing import objects

MOST_LOGS, MOST_CONFIG_MAPS, MOST_PROBLEMS = 3, 4, 8
# A log comes through the node's kubelet, which may be what is broken.
LOG_SECONDS = 1.5
LOG_TAIL = {"tailLines": "200", "limitBytes": "65536"}
RECENT_SECONDS = 120

RELOADED = "[INFO] Reloading complete"
LOOP = re.compile(r"plugin/loop: .*[Ll]oop.* detected")
COREFILE_ERROR = re.compile(r":(\d{1,6}) - (?:Error during parsing|Syntax error)|^plugin/\w+: |Restart failed: ")
# The loop plugin's own HINFO query goes upstream at every start, in clusters with no way out too.
UPSTREAM_FAILS = re.compile(
    r"plugin/errors: \d+ \S+ (?!HINFO)\w+: (?:read|write|dial) (?:udp|tcp) (?:\S+->)?(\S+): "
    r".*(?:timeout|refused|unreachable|no route to host)"
)
API_CALL = re.compile(r"Failed to (?:list|watch)|failed to list|Kubernetes API connection failure")
API_FORBIDDEN = re.compile(r"is forbidden|Unauthorized")
API_UNREACHABLE = re.compile(r"dial tcp|handshake timeout|deadline exceeded")


class DnsPods(NamedTuple):
    pods: list[Pod]
    """Those in trouble come first."""
    sample: objects.Pod
    """The first, as the API gave it."""


def find_dns_pods(inventory: Inventory, raw_pods: list[objects.Pod]) -> DnsPods | None:
    service = next((service for service in inventory.services if service.is_dns), None)
    selected = (pod for pod in inventory.pods if service and service.selects(pod.namespace, pod.labels))
    pods = [pod for pod in selected if not pod.ending and not pod.skip]
    pods.sort(key=lambda pod: not pod.trouble)
    wanted = (pods[0].namespace, pods[0].name) if pods else None
    sample = next((raw for raw in raw_pods if (raw.metadata.namespace, raw.metadata.name) == wanted), None)
    return DnsPods(pods, sample) if sample and sample.spec.containers else None


async def read_cluster_dns(api: Source, dns: DnsPods | None, readable_nodes: Container[str]) -> ClusterDns:
    """Read the Corefile and some pods' logs. What is refused is left out, since the probes judge DNS without it."""
    if not dns:
        return ClusterDns()
    containers = [container.name for container in dns.sample.spec.containers]
    container = next((name for name in containers if name in ("coredns", "dns")), containers[0])
    readable = [pod for pod in dns.pods if pod.node in readable_nodes]
    logs = (_read_log(api, pod, container) for pod in readable[:MOST_LOGS])
    configured, logged = await asyncio.gather(_read_corefile(api, dns.sample), asyncio.gather(*logs))
    problems = tuple(problem for of_pod in logged for problem in of_pod)
    return replace(configured, has_sidecar=len(containers) > 1, logged=problems)


def parse_log(pod: str, log: str) -> list[LoggedDnsProblem]:
    """Count the lines that tell of each problem. Those of a Corefile that has since been replaced are left out."""
    since_reload = log.rpartition(RELOADED)[2]
    counts = Counter(problem for line in since_reload.splitlines() if (problem := _problem_in(pod, line)))
    return [replace(problem, lines=lines) for problem, lines in counts.most_common(MOST_PROBLEMS)]


def _problem_in(pod: str, line: str) -> LoggedDnsProblem | None:
    if LOOP.search(line):
        return LoggedDnsProblem(pod, DnsProblem.LOOP)
    if match := UPSTREAM_FAILS.search(line):
        upstream = parse_upstream(match[1])
        return LoggedDnsProblem(pod, DnsProblem.UPSTREAM_FAILS, upstream=upstream) if upstream else None
    if API_CALL.search(line) and API_FORBIDDEN.search(line):
        return LoggedDnsProblem(pod, DnsProblem.API_FORBIDDEN)
    if API_CALL.search(line) and API_UNREACHABLE.search(line):
        return LoggedDnsProblem(pod, DnsProblem.API_UNREACHABLE)
    if matches := list(COREFILE_ERROR.finditer(line)):
        return LoggedDnsProblem(pod, DnsProblem.COREFILE_ERROR, corefile_line=int(matches[-1][1] or 0))
    return None


async def _read_log(api: Source, pod: Pod, container: str) -> list[LoggedDnsProblem]:
    path, text = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/log", ""
    # A crashing pod's last run may have only just begun, or have ended minutes ago.
    is_crashing = pod.trouble and pod.trouble.kind is TroubleKind.CRASHING
    runs = [{"previous": "false"}, {"previous": "true"}] if is_crashing else [{"sinceSeconds": str(RECENT_SECONDS)}]
    with suppress(TimeoutError):
        async with asyncio.timeout(LOG_SECONDS):
            for run in runs:
                with suppress(NetprobeError):
                    text += await api.get_text(path, container=container, **LOG_TAIL, **run) + "\n"
    return parse_log(pod.ref, text)


async def _read_corefile(api: Source, pod: objects.Pod) -> ClusterDns:
    namespace = pod.metadata.namespace
    names = [volume.config_map.name for volume in pod.spec.volumes if volume.config_map][:MOST_CONFIG_MAPS]
    contents = await asyncio.gather(*(_read_config_map(api, namespace, name) for name in names))
    holder = next((name for name, data in zip(names, contents, strict=True) if "Corefile" in data), None)
    if not holder:
        return ClusterDns()
    files = {key: text for data in contents for key, text in data.items()}
    # On some distributions, the Corefile imports further server blocks from a second ConfigMap.
    imported = [text for key, text in sorted(files.items()) if key.endswith(".server")]
    corefile = parse_corefile("\n".join([files["Corefile"], *imported]))
    return ClusterDns(
        config_map=refs.namespaced("configmap", namespace, holder),
        forwards=tuple(corefile.forwards),
        ports=tuple(sorted(corefile.ports)),
    )


async def _read_config_map(api: Source, namespace: str, name: str) -> dict[str, str]:
    # The aggregator keeps an object for minutes, and text for seconds. A Corefile's repair should show at once.
    try:
        text = await api.get_text(f"/api/v1/namespaces/{namespace}/configmaps/{name}")
        return msgspec.json.decode(text, type=objects.ConfigMap).data
    except (NetprobeError, msgspec.DecodeError):
        return {}
