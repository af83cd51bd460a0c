"""Whether a backend's policies may keep out an ingress controller that the account can't see."""

from netprobe.diagnose.case import Case
from netprobe.model import refs
from netprobe.model.flow import Answer, Flow, FlowEnd
from netprobe.model.ingress import IngressRule
from netprobe.model.inventory import Pod
from netprobe.model.network_policy import Direction
from netprobe.model.selectors import Operator
from netprobe.model.spelling import nearest
from netprobe.platforms import registry

SOME_OTHER_NAMESPACE = "another namespace"


def doubt_about_controllers(case: Case) -> str:
    """Name a site whose backend isn't shown to admit any pod from another namespace. Empty if there is none."""
    ingress = case.ingress.index
    for rule in ingress.rules.values():
        if rule.skip or rule.controller.workloads or rule.controller.is_outside:
            continue
        ports = filter(None, map(ingress.port_of, rule.backends))
        for endpoint in (endpoint for port in ports for endpoint in port.endpoints[:1]):
            pod = case.index.pods.get(endpoint.pod)
            if pod and (policies := _policies_in_the_way(case, rule, pod, endpoint.port)):
                return (
                    f"Can't tell whether {refs.short(policies[-1])} admits the controller of {rule.owner}, whose "
                    f"namespace and labels you can't read. To try it: {case.commands.probe(_url_of(rule))}"
                )
    return ""


def _policies_in_the_way(case: Case, rule: IngressRule, backend: Pod, port: int) -> list[str]:
    """Return the backend's own policies, unless they admit some pod that could be the controller."""
    judge = case.policies.agents.judge.network
    in_the_way: list[str] = []
    for candidate in _possible_controllers(case, rule, backend.namespace):
        ruling = judge.judge(Direction.INGRESS, Flow(FlowEnd.of(candidate), FlowEnd.of(backend), port))
        # A kind that can't be listed is part of the line on what the account can't see.
        readable = [ref for ref in ruling.by if refs.kind(ref) != "kind"]
        if ruling.answer is Answer.ALLOW or not readable:
            return []
        in_the_way += readable[:1]
    return in_the_way


def _possible_controllers(case: Case, rule: IngressRule, home: str) -> list[Pod]:
    """Make up a pod for each peer that a policy names in another namespace, and one that no policy names."""
    usual = [each.usual_namespace for each in registry.INGRESS_CONTROLLERS if each.name == rule.controller.product]
    found = [Pod(SOME_OTHER_NAMESPACE, "controller", "")]
    rules = (each for policy in case.index.inventory.rules.network for each in policy.rules.get(Direction.INGRESS, ()))
    for pods in (peer.pods for each in rules for peer in each.peers if peer.pods):
        is_misspelt = pods.home not in usual and nearest(pods.home, filter(None, usual))
        if pods.home != home and not is_misspelt:
            wanted = (term for term in pods.labels.requirements if term.operator is Operator.IN)
            labels = {term.key: term.values[0] for term in wanted}
            found.append(Pod(pods.home or SOME_OTHER_NAMESPACE, "controller", "", labels=labels))
    return found


def _url_of(rule: IngressRule) -> str:
    host = rule.host.replace("*", "www") or next(iter(rule.controller.addresses), "ADDRESS")
    return f"{'https' if rule.has_tls else 'http'}://{host}{rule.path}"
