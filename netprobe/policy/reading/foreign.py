"""Policies of the CNIs' own kinds. Only their reach is read, and whatever isn't understood widens it."""

import re

from netprobe.model.network_policy import Direction, Pods, Selector, Unevaluated
from netprobe.parsing.fields import Fields, Heading

NOT_EVALUATED = "netprobe doesn't evaluate that kind"
CALICO_EQUALITY = re.compile(r"""\s*([\w./-]+)\s*==\s*(['"])([^'"]*)\2\s*""")
# Labels that the CNI makes up, and that pods don't carry.
MADE_UP = ("projectcalico.org/", "pcns.", "pcsa.", "io.kubernetes.", "io.cilium.")


def anywhere(heading: Heading, _spec: Fields) -> Unevaluated:
    return _reach(heading, {}, tuple(Direction))


def outbound(heading: Heading, _spec: Fields) -> Unevaluated:
    return _reach(heading, {}, (Direction.EGRESS,))


def calico(heading: Heading, spec: Fields) -> Unevaluated:
    spec.expect("selector", "types")
    terms = [CALICO_EQUALITY.fullmatch(term) for term in spec.text("selector").split("&&")]
    labels = {term[1]: term[3] for term in terms if term} if all(terms) else {}
    types = spec.texts("types")
    if wrong := set(types) - {"Ingress", "Egress"}:
        raise spec.wrong("types", f"may hold Ingress and Egress, not {min(wrong)!r}")
    return _reach(heading, labels, tuple(one for one in Direction if not types or one.title() in types))


def cilium(heading: Heading, spec: Fields) -> Unevaluated:
    if heading.document.parts("specs"):
        return anywhere(heading, spec)
    spec.expect("endpointSelector", "ingress", "ingressDeny", "egress", "egressDeny")
    written = spec.part("endpointSelector").labels("matchLabels")
    labels = {key.removeprefix("k8s:").removeprefix("any:"): value for key, value in written.items()}
    directions = tuple(one for one in Direction if one in spec or f"{one}Deny" in spec)
    return _reach(heading, labels, directions or tuple(Direction))


def _reach(heading: Heading, labels: dict[str, str], directions: tuple[Direction, ...]) -> Unevaluated:
    carried = {key: value for key, value in labels.items() if ":" not in key and not key.startswith(MADE_UP)}
    subject = Pods.of(heading.namespace, Selector.of(carried))
    return Unevaluated(heading.ref, NOT_EVALUATED, subject=subject, directions=directions)
