"""Faults and changes that are made through the control plane."""

import base64
import json
import shlex
import time
from dataclasses import dataclass

from lab.certificates import CERTIFICATES
from lab.cluster import MANIFESTS
from lab.extra import Extra
from lab.faults import Command, Script, Site
from lab.shell import wait_for

# For so long netprobe takes a node that is younger than the others to be still joining.
NEW_SECONDS = 61
DNS_PODS = "-l k8s-app=kube-dns"
DNS_IS_READY = "-n kube-system rollout status deployment coredns --timeout=90s"
KILL_KUBELET = Script("kill -9 $$(grep -lsx kubelet /proc/[0-9]*/comm | cut -d/ -f3)")


@dataclass(frozen=True)
class WithoutNodeLifecycle:
    """As OpenYurt has it set up, so that its own controller can take over."""

    def apply(self, site: Site) -> None:
        site.lab.restart_controllers("--controllers=*,-node-lifecycle-controller")

    def undo(self, site: Site) -> None:
        site.lab.restart_controllers()


@dataclass(frozen=True)
class Corefile:
    lines: str
    """To add to the server block, separated by semicolons."""
    instead_of: str = ""
    """The lines that it had before, and gets back."""
    crashes_with: str = ""
    """What CoreDNS logs as it dies, if it can't run with them."""

    def apply(self, site: Site) -> None:
        self._write(site, self.lines)
        if self.crashes_with:
            site.lab.kubectl(f"-n kube-system delete pods {DNS_PODS}")
            wait_for("CoreDNS to crash", lambda: self._has_crashed(site), pause=1)
        else:
            self._restart_in_turn(site)

    def undo(self, site: Site) -> None:
        self._write(site, self.instead_of)
        if self.crashes_with:
            site.lab.kubectl(f"-n kube-system delete pods {DNS_PODS}")
            site.lab.kubectl(DNS_IS_READY)
        else:
            self._restart_in_turn(site)

    def _write(self, site: Site, lines: str) -> None:
        added = "".join(f"          {line}\n" for line in lines.split("; ") if line)
        manifest = (MANIFESTS / "coredns.yaml").read_text()
        site.lab.kubectl("apply -f -", manifest.replace("ready\n", f"ready\n{added}", 1))

    def _restart_in_turn(self, site: Site) -> None:
        """Replaces one pod at a time, as an outage of DNS would be a fault of its own."""
        for pod in site.lab.get(f"-n kube-system pods {DNS_PODS}"):
            site.lab.kubectl(f"-n kube-system delete pod {pod['metadata']['name']}")
            site.lab.kubectl(DNS_IS_READY)

    def _has_crashed(self, site: Site) -> bool:
        pods = site.lab.get(f"-n kube-system pods {DNS_PODS}")
        restarts = [status["restartCount"] for pod in pods for status in pod["status"].get("containerStatuses", [])]
        return all(restarts) and self.crashes_with in site.lab.kubectl(f"-n kube-system logs {DNS_PODS}")


@dataclass(frozen=True)
class Webhook:
    """A server, the configuration that has the API server call it, and a route from there to its node's pods."""

    certificate: str = "usual"
    """One of `lab.certificates`."""

    def apply(self, site: Site) -> None:
        served = CERTIFICATES[self.certificate]()
        Extra(["https", "8080", "/config/file"], port=443, port_name="https", config=served.pem).apply(site)
        authority = base64.b64encode(served.ca_bundle.encode()).decode()
        hook = {
            "name": "check.example.com",
            "clientConfig": {"service": {"namespace": "extra", "name": "extra"}, "caBundle": authority},
            "rules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["podtemplates"]}
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
        site.lab.kubectl("apply -f -", json.dumps(kind | {"metadata": {"name": "check"}, "webhooks": [hook]}))
        site.lab.on(None, f"ip route replace {site.node.pod_range} via {site.node.address}")

    def undo(self, site: Site) -> None:
        site.lab.on(None, f"ip route flush {site.node.pod_range}")
        site.lab.kubectl("delete validatingwebhookconfiguration check --ignore-not-found")
        Extra().undo(site)


@dataclass(frozen=True)
class Drain:
    def apply(self, site: Site) -> None:
        site.lab.kubectl(f"drain {site.node.name} --ignore-daemonsets --force --timeout=60s")

    def undo(self, site: Site) -> None:
        site.lab.kubectl(f"uncordon {site.node.name}")


@dataclass(frozen=True)
class DeleteNode:
    """Its machine goes, and then its Node. Its pods' objects stay until they are collected."""

    unplug = Command("ip link set eth0 down", "ip link set eth0 up")

    def apply(self, site: Site) -> None:
        self.unplug.apply(site)
        site.lab.kubectl(f"delete node {site.node.name}")

    def undo(self, site: Site) -> None:
        self.unplug.undo(site)
        _register(site)
        site.lab.publish(site.node)
        time.sleep(NEW_SECONDS)


@dataclass(frozen=True)
class Join:
    """The node registers anew and turns Ready, before any peer has a way to its pods."""

    def apply(self, site: Site) -> None:
        for node in (node for node in site.lab.nodes if node != site.node):
            site.lab.on(node, f"ip route flush {shlex.quote(site.node.pod_range)}")
        site.lab.kubectl(f"delete node {site.node.name}")
        _register(site)

    def undo(self, site: Site) -> None:
        site.lab.publish(site.node)
        for node in site.lab.nodes:
            Command("").undo(Site(site.lab, node))
        time.sleep(NEW_SECONDS)


def _register(site: Site) -> None:
    KILL_KUBELET.apply(site)
    wait_for("the node", lambda: site.lab.kubectl(f"wait --for=condition=Ready node/{site.node.name}"), 90)
