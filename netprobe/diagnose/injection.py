"""The command that puts a client into its server's mesh."""

from netprobe.diagnose.case import Case
from netprobe.model.flow import Flow
from netprobe.model.mesh import Mesh
from netprobe.model.report import Cause

MARKS = {
    Mesh.LINKERD: {"annotations": {"linkerd.io/inject": "enabled"}},
    Mesh.ISTIO: {"labels": {"sidecar.istio.io/inject": "true"}},
    Mesh.AMBIENT: {"labels": {"istio.io/dataplane-mode": "ambient"}},
}


def commands(case: Case, call: Flow, cause: Cause) -> list[str]:
    client, proxy = call.client.pod, call.server.proxy
    if cause is not Cause.MESH_MTLS_REQUIRED or not proxy or not client or client.proxy or client.host_network:
        return []
    workload = case.index.workloads.get(client.workload)
    return [case.commands.patch_pods(workload, MARKS[proxy.mesh])] if workload else []
