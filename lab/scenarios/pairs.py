"""Two faults at once."""

from lab.faults import Firewall, Kubectl
from lab.scenario import Expect, Scenario
from lab.scenarios.network import LOSS, TUNNEL_FILTERED
from lab.scenarios.services import CATALOG_SELECTOR

PAIRS = [
    Scenario(
        "overlay-and-selector",
        "two faults: a filtered tunnel and a mistyped selector",
        [TUNNEL_FILTERED, Kubectl(CATALOG_SELECTOR % "catalogue", CATALOG_SELECTOR % "catalog")],
        [Expect("overlay-broken", "node/$node"), Expect("service-selector-mismatch", "service/shop/catalog")],
    ),
    Scenario(
        "overlay-and-proxy",
        "two faults: a filtered tunnel, and no ClusterIPs on another node",
        [TUNNEL_FILTERED, Firewall("prerouting", "ip daddr $services drop", on="peer")],
        [Expect("overlay-broken", "node/$node"), Expect("service-proxy-broken", "node/$peer")],
    ),
    Scenario(
        "overlay-and-forwarding",
        "two faults that look alike from pod to pod",
        [TUNNEL_FILTERED, Firewall("forward", "drop", on="peer")],
        [Expect("overlay-broken", "node/$node"), Expect("forwarding-broken", "node/$peer")],
    ),
    Scenario(
        "loss-and-proxy",
        "two faults: a lossy node, and no ClusterIPs on another",
        [LOSS, Firewall("prerouting", "ip daddr $services drop", on="peer")],
        [Expect("packet-loss", "node/$node"), Expect("service-proxy-broken", "node/$peer")],
    ),
]
