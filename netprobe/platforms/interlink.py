"""interLink, a virtual kubelet that hands its pods to a gateway outside the cluster."""

import re

from netprobe.platforms.base import Product

# In YAML, JSON or a variable. A commented line doesn't count.
KEY = r"""(?im)^[^#\n]*?\binterlink_?{}["']?[ \t]*[:=][ \t]*["']?"""
URL = KEY.format("url") + r"(?P<scheme>https?)://(?:[^/\s]*@)?(?P<host>[\w.-]+|\[[\da-f:]+\])(?P<port>:\d+)?"
PORT = KEY.format("port") + r"(\d{1,5})\b"


class InterLink(Product):
    node_label = "virtual-node.interlink/type"
    taint = "virtual-node.interlink/no-schedule"
    ping_condition = "InterlinkConnectivity"
    """The node's condition that says whether the gateway answers."""

    def ping_status(self, message: str) -> int:
        """Return the HTTP status in the condition's message, or zero. The rest quotes the gateway's answer."""
        found = re.match(r"Ping failed with code (\d{3})\b", message)
        return int(found[1]) if found else 0

    def ping_url(self, settings: list[str]) -> tuple[str, int] | None:
        """Find the gateway among a pod's settings, each KEY=VALUE. Return its URL, and which setting names it."""
        for position, setting in enumerate(settings):
            if url := re.search(URL, setting):
                ports = (f":{found[1]}" for other in settings if (found := re.search(PORT, other)))
                return f"{url['scheme']}://{url['host']}{url['port'] or next(ports, '')}/pinglink", position
        return None


INTERLINK = InterLink(name="interLink")
