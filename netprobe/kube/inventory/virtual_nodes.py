"""Finds the gateway of an interLink node, in the settings of its virtual kubelet."""

import re
from dataclasses import replace

from netprobe.errors import NetprobeError
from netprobe.kube.inventory.pod_settings import Settings
from netprobe.model import refs
from netprobe.model.inventory import Gateway, Node
from netprobe.model.url import parse_url
from netprobe.parsing import objects

# In YAML, JSON or a variable. A commented line doesn't count.
KEY = r"""(?im)^[^#\n]*?\binterlink_?{}["']?[ \t]*[:=][ \t]*["']?"""
URL = re.compile(
    KEY.format("url") + r"(?P<scheme>https?)://(?:[^/\s]*@)?(?P<host>[\w.-]+|\[[\da-f:]+\])(?P<port>:\d+)?"
)
PORT = re.compile(KEY.format("port") + r"(\d{1,5})\b")
MAX_TEXT = 64 * 1024


def with_gateways(nodes: tuple[Node, ...], pods: list[objects.Pod], settings: Settings) -> tuple[Node, ...]:
    if not any(node.gateway for node in nodes):
        return nodes
    kubelets = [(pod, gateway) for pod in pods if (gateway := _gateway(pod, settings))]
    virtual = [node for node in nodes if node.is_virtual]

    def completed(node: Node) -> Node:
        named = [gateway for pod, gateway in kubelets if _serves(pod, node, settings)]
        found = named or [gateway for _, gateway in kubelets if len(kubelets) == len(virtual) == 1]
        return replace(node, gateway=replace(found[0], status=node.gateway.status)) if found and node.gateway else node

    return tuple(completed(node) if node.gateway else node for node in nodes)


def _gateway(pod: objects.Pod, settings: Settings) -> Gateway | None:
    texts = [(seen_in, f"{key}={value[:MAX_TEXT]}") for seen_in, key, value in settings.of(pod)]
    seen_in, url = next(((seen_in, found) for seen_in, text in texts if (found := URL.search(text))), (None, None))
    if not url:
        return None
    port = next((f":{found[1]}" for _, text in texts if (found := PORT.search(text))), "")
    address = f"{url['scheme']}://{url['host']}{url['port'] or port}/pinglink"
    try:
        parse_url(address)
    except NetprobeError:
        return None
    return Gateway(address, refs.namespaced("pod", pod.metadata.namespace, pod.metadata.name), seen_in)


def _serves(pod: objects.Pod, node: Node, settings: Settings) -> bool:
    words = {word for _, _, value in settings.of(pod) for word in re.split(r"""[\s="']+""", value[:MAX_TEXT])}
    return node.name in words or node.name in pod.metadata.labels.values()
