"""Where manifests leave out something that the answer depends on."""

from collections.abc import Iterator

from netprobe.model import refs
from netprobe.model.inventory import Inventory
from netprobe.policy.judge import Judge
from netprobe.policy.matrix import portless


def caveats(inventory: Inventory) -> Iterator[str]:
    judge = Judge(inventory)
    engines = judge.mesh_engines.values()
    governed = {namespace for engine in engines for namespace in engine.namespaces_with_policies()}
    has_mesh_wide_policy = any(engine.root_namespace in governed for engine in engines)
    with_pods = {pod.namespace for pod in inventory.pods}
    for namespace in sorted(with_pods if has_mesh_wide_policy else with_pods & governed):
        meshed = [bool(pod.proxy) for pod in inventory.pods if pod.namespace == namespace]
        if namespace not in inventory.namespaces and not all(meshed):
            yield (
                f"The mesh's policies count only for meshed pods, and whether {namespace} injects proxies isn't known."
                " Pass its Namespace too."
            )
        elif namespace in governed and not any(meshed):
            yield f"The mesh's policies in {namespace} have no effect, since no workload there asks for a proxy."
    if names := ", ".join(map(refs.short, portless(judge))):
        yield f"The mesh's answer is left out for {names}: no container, Service or Server names a port."
