"""Sends one rule's request to all pods of a backend. gRPC endpoints each get a health check as it is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from netprobe.model.index import Index
from netprobe.model.ingress_index import IngressIndex
from netprobe.model.messages import Order
from netprobe.model.snapshot import Check, Role
from netprobe.plan.ingress import requested_rules, to_endpoint

MOST_OF_A_BACKEND, MOST_PODS = 64, 300


def backend_pod_checks(index: Index) -> dict[Check, Order]:
    return {check: Order(check.probe) for check in islice(_to_each_pod(index), MOST_PODS)}


def _to_each_pod(index: Index) -> Iterator[Check]:
    ingress, compared = IngressIndex(index), set[object]()
    for rule in requested_rules(ingress):
        for backend in rule.backends:
            ends = ingress.comparable_pods(rule, backend)
            if backend.protocol and ends and (key := (backend.service, ends[0].port)) not in compared:
                compared.add(key)
                for end in ends[:MOST_OF_A_BACKEND]:
                    for check in to_endpoint(index, rule, end, backend.protocol):
                        yield replace(check, role=Role.BACKEND_POD, meshed=index.is_meshed(end))
