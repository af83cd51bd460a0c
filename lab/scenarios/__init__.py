"""Every scenario. `faults.Site` gives the meaning of $node and the like."""

from dataclasses import replace

from lab.cnis import CNIS, OWN
from lab.incidents import INCIDENTS
from lab.scenarios.calls import CALL_SCENARIOS
from lab.scenarios.cnis import on_cni
from lab.scenarios.edge import EDGE_SCENARIOS
from lab.scenarios.ingress import INGRESS_POLICY_SCENARIOS, INGRESS_SCENARIOS
from lab.scenarios.istio import ISTIO_SCENARIOS
from lab.scenarios.linkerd import on_linkerd
from lab.scenarios.look_alikes import LOOK_ALIKES
from lab.scenarios.network import NETWORK_SCENARIOS
from lab.scenarios.pairs import PAIRS
from lab.scenarios.policies import POLICY_SCENARIOS
from lab.scenarios.public_reports import PUBLIC_SCENARIOS
from lab.scenarios.quiet import QUIET_SCENARIOS
from lab.scenarios.replicas import BEHIND_INGRESS, INSIDE
from lab.scenarios.services import SERVICE_SCENARIOS
from lab.scenarios.store import STORE_SCENARIOS
from lab.settings import OLDEST, Shape

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        *QUIET_SCENARIOS,
        *NETWORK_SCENARIOS,
        *SERVICE_SCENARIOS,
        *EDGE_SCENARIOS,
        *PAIRS,
        *POLICY_SCENARIOS,
    )
}
MAIN = """
    healthy rollout unusual-services pool-loses-api-cluster-ip cluster-ips-filtered tunnel-filtered forward-policy-drops
    kubelet-port-filtered selector-typo cpu-quota-invalid grpc-not-serving dns-replica-hung webhook-filtered
    worker-denied-by-policy
"""
KUBE_ROUTER = Shape(cni="kube-router")
TRAEFIK, TRAEFIK_ON_KUBE_ROUTER = Shape(traefik=True), replace(KUBE_ROUTER, traefik=True)
# The store stays once it is deployed. So these come after kube-router's other scenarios, and hold with it or without.
OF_CALLS = (*STORE_SCENARIOS, *LOOK_ALIKES, *PUBLIC_SCENARIOS, *CALL_SCENARIOS, *INSIDE)
MENDED = [incident for incident in INCIDENTS.values() if incident.first_score and not incident.still_missed]
# On clusters other than the usual one. Each is named NAME@CLUSTER. Those of one shape stand together, to share a lab.
ELSEWHERE = {
    scenario.name: scenario
    for scenario in (
        *(one for cni in CNIS if cni != OWN for one in on_cni(cni, SCENARIOS)),
        *(replace(one, name=f"{one.name}@{KUBE_ROUTER.cni}", shape=KUBE_ROUTER) for one in OF_CALLS),
        *(replace(one, name=f"{one.name}@traefik", shape=TRAEFIK) for one in (*INGRESS_SCENARIOS, *BEHIND_INGRESS)),
        *(replace(one, name=f"{one.name}@traefik", shape=TRAEFIK_ON_KUBE_ROUTER) for one in INGRESS_POLICY_SCENARIOS),
        *sorted(MENDED, key=lambda incident: incident.shape.flags),
        *on_linkerd(SCENARIOS),
        *ISTIO_SCENARIOS,
        *(replace(SCENARIOS[name], name=f"{name}@{OLDEST}", shape=Shape(kubernetes=OLDEST)) for name in MAIN.split()),
    )
}
