"""Reads the pod that a CronJob's next run will have, and finds the runs that were started by hand."""

from collections import defaultdict
from dataclasses import replace

from msgspec import structs

from netprobe.kube.inventory.clients import Client
from netprobe.kube.inventory.mesh_proxies import intended_mesh, mesh_of, read_proxy
from netprobe.kube.inventory.pods import read_pod
from netprobe.parsing import objects


def template_of(cron_job: objects.Workload, home: objects.Meta) -> Client:
    template = (cron_job.spec.job_template or objects.JobTemplate()).spec.template
    meta = structs.replace(template.metadata, namespace=cron_job.metadata.namespace, name=cron_job.metadata.name)
    raw = objects.Pod(meta, template.spec)
    proxy = read_proxy(raw, home, mesh_of(raw) or intended_mesh(raw, home))
    return Client(replace(read_pod(raw, (), 0, home), trouble=None, proxy=proxy), raw)


def with_manual_runs(clients: list[Client], templates: list[Client]) -> list[Client]:
    """Give the pods of `kubectl create job --from=cronjob/NAME` to that CronJob.

    Only the Job names its CronJob, and netprobe has no right to list Jobs. So a pod is known by its template.
    """
    templates_in = defaultdict(list)
    for template in templates:
        templates_in[template.pod.namespace].append(template)
    cron_jobs = {template.pod.workload for template in templates}
    found = []
    for pod, raw in clients:
        if pod.batch and pod.workload not in cron_jobs and _is_of_a_job(raw):
            owners = [each.pod for each in templates_in[pod.namespace] if _is_made_from(raw, each.raw)]
            owners = [owner for owner in owners if len(owners) == 1 or pod.name.startswith(owner.name)]
            if owners:
                pod = replace(pod, workload=max(owners, key=lambda owner: len(owner.name)).workload)
        found.append(Client(pod, raw))
    return found


def has_settings_of(pod: objects.Pod, template: objects.Pod) -> bool:
    """Whether the pod has the template's containers, arguments and variables. Admission may have added others."""
    containers = {container.name: container for container in pod.spec.containers}
    for wanted in template.spec.containers:
        found = containers.get(wanted.name)
        if not found or (found.command, found.args) != (wanted.command, wanted.args):
            return False
        if any(variable not in found.env for variable in wanted.env):
            return False
    return True


def _is_of_a_job(pod: objects.Pod) -> bool:
    return any(owner.kind == "Job" for owner in pod.metadata.owner_references)


def _is_made_from(pod: objects.Pod, template: objects.Pod) -> bool:
    images = {container.image for container in pod.spec.containers}
    return (
        template.metadata.labels.items() <= pod.metadata.labels.items()
        and all(container.image in images for container in template.spec.containers)
        and has_settings_of(pod, template)
    )
