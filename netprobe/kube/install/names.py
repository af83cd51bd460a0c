"""The names in daemonset/manifests that the code relies on."""

from netprobe.model.snapshot import Network

AGGREGATOR = "netprobe-aggregator"
AGENT_ACCOUNT = "netprobe-agent"
CA_SECRET = "netprobe-ca"
LINK = "netprobe-link"
TARGETS = "netprobe-targets"
CONFIG_KEY = "config"
"""The key of that ConfigMap which holds the file of `install --config`."""
EDGE = "netprobe-edge"
"""Both the ConfigMap of edge hosts and the Service that lets them in."""

AGENTS = "app.kubernetes.io/name=netprobe,app.kubernetes.io/component=agent"
AGGREGATORS = "app.kubernetes.io/name=netprobe,app.kubernetes.io/component=aggregator"

HTTPS_PORT = 8443
# Loopback only, so the one way in is a port-forward, which the API server authorizes.
FORWARD_PORT = 8080


def daemon_set(network: Network) -> str:
    return f"netprobe-{network}-agent"
