"""Finds out whether the account is confined to some namespaces, as a developer with a RoleBinding to `admin` is."""

import asyncio
from contextlib import suppress
from typing import Any

from netprobe.kube.client.api import Api, Refusal

REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def confinement(api: Api, wanted: tuple[str, ...], usual_namespace: str, agent_namespace: str) -> tuple[str, ...]:
    """Return the namespaces that a survey is confined to. Empty if the account may use agents, or may read none.

    With no `wanted` namespaces, an account that may not list the cluster's pods gets `usual_namespace`.
    """
    lists_nodes, lists_all_pods, reaches_agents = await asyncio.gather(
        _may(api, verb="list", resource="nodes"),
        _may(api, verb="list", resource="pods"),
        _may(api, verb="create", resource="pods", subresource="exec", namespace=agent_namespace),
    )
    if lists_nodes and (lists_all_pods or (wanted and reaches_agents)):
        return ()
    if not wanted and not lists_all_pods and usual_namespace:
        wanted = (usual_namespace,)
    readable = await asyncio.gather(*(_may(api, verb="list", resource="pods", namespace=name) for name in wanted))
    return tuple(name for name, is_readable in zip(wanted, readable, strict=True) if is_readable)


async def _may(api: Api, **attributes: str) -> bool:
    """Where the API server won't say, the survey goes ahead, and reports what it is refused."""
    with suppress(Refusal):
        review = await api.post(REVIEWS, {"spec": {"resourceAttributes": attributes}}, dict[str, Any])
        return review.get("status", {}).get("allowed") is not False
    return True
