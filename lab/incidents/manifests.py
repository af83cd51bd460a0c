"""The parts of manifests that all stagings have in common.

A function gives either YAML, to be joined with `+`, or the fields of a container.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from lab import toolbox

PYTHON_IMAGE = "localhost/python:lab"
Fields = Mapping[str, Any]


def document(api_version: str, kind: str, ref: str, **fields: Any) -> str:
    """`ref` is NAMESPACE/NAME, or NAME for what has no namespace."""
    namespace, _, name = ref.rpartition("/")
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {}) | fields.pop("metadata", {})
    return "\n---\n" + yaml.safe_dump({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})


def namespace(name: str) -> str:
    return document("v1", "Namespace", name)


def service(ref: str, port: int, target_port: int | str = 0, **spec: Any) -> str:
    """It selects the workload of its own name, unless `spec` has a selector."""
    ports = [{"port": port, "targetPort": target_port or port}]
    return document("v1", "Service", ref, spec={"selector": _labels(ref), "ports": ports, **spec})


def ingress(ref: str, host: str, backend: str, port: int, annotations: Fields | None = None) -> str:
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": backend, "port": {"number": port}}}}
    spec = {"ingressClassName": "traefik", "rules": [{"host": host, "http": {"paths": [path]}}]}
    return document("networking.k8s.io/v1", "Ingress", ref, metadata={"annotations": annotations or {}}, spec=spec)


def ingress_policy(ref: str, **spec: object) -> str:
    """A NetworkPolicy for what comes in."""
    return document("networking.k8s.io/v1", "NetworkPolicy", ref, spec={"policyTypes": ["Ingress"], **spec})


def workload(
    ref: str,
    container: Fields,
    *,
    kind: str = "Deployment",
    env: Mapping[str, str] | None = None,
    pod: Fields | None = None,
    labels: Fields | None = None,
    **spec: Any,
) -> str:
    """One container, by default of the toolbox, in pods with `labels` or else app=NAME. `pod` adds to their spec."""
    variables = [{"name": name, "value": value} for name, value in (env or {}).items()]
    only = {"name": ref.partition("/")[2], "image": toolbox.IMAGE, **container}
    only["env"] = [*variables, *container.get("env", ())]
    of_pod = {"terminationGracePeriodSeconds": 0, "containers": [only], **(pod or {})}
    labels = dict(labels or _labels(ref))
    template = {"metadata": {"labels": labels}, "spec": of_pod}
    if kind == "Job":
        of_pod.setdefault("restartPolicy", "OnFailure")
        return document("batch/v1", kind, ref, spec={"template": template, **spec})
    return document(
        "apps/v1", kind, ref, spec={"selector": {"matchLabels": dict(labels)}, "template": template, **spec}
    )


def python(ref: str, program: str, arguments: Sequence[str] = (), container: Fields | None = None, **more: Any) -> str:
    """A workload that runs a program. That is kept in a Secret, to be as hidden as the code in an image."""
    name = f"{ref.partition('/')[2]}-program"
    running = {"image": PYTHON_IMAGE, "command": ["python3", "-u", "/app/main.py", *arguments], **(container or {})}
    volume = {"name": "program", "secret": {"secretName": name}}
    secret = document("v1", "Secret", f"{ref}-program", stringData={"main.py": program})
    return secret + _with_volume(ref, running, volume, "/app", more)


def nginx(ref: str, http: str, container: Fields | None = None, **more: Any) -> str:
    """A workload that runs the real nginx, with this inside the `http` block of its ConfigMap."""
    config = f"worker_processes 1;\nevents {{}}\nhttp {{\naccess_log /dev/stdout;\n{http}\n}}\n"
    running = {"command": ["nginx", "-e", "stderr", "-c", "/config/nginx.conf", "-g", "daemon off;"]}
    volume = {"name": "config", "configMap": {"name": ref.partition("/")[2]}}
    config_map = document("v1", "ConfigMap", ref, data={"nginx.conf": config})
    return config_map + _with_volume(ref, running | dict(container or {}), volume, "/config", more)


def as_bare_pod(manifests: str) -> str:
    """Puts one pod of its template in the place of each Deployment."""
    result = ""
    for one in filter(None, yaml.safe_load_all(manifests)):
        if one["kind"] == "Deployment":
            ref = "{namespace}/{name}".format_map(one["metadata"])
            result += document("v1", "Pod", ref, **one["spec"]["template"])
        else:
            result += "\n---\n" + yaml.safe_dump(one)
    return result


def listening_on(port: int, probe_timeout: int | None = 3) -> Fields:
    """For a container: it declares the port, and is Ready once that is open. None leaves Kubernetes its timeout."""
    timeout = {} if probe_timeout is None else {"timeoutSeconds": probe_timeout}
    probe = {"tcpSocket": {"port": port}, "periodSeconds": 2, **timeout}
    return {"ports": [{"containerPort": port}], "readinessProbe": probe}


def python_container(name: str, **fields: object) -> Fields:
    """It runs main.py from its pod's volume `program`."""
    mounts = [{"name": "program", "mountPath": "/app"}]
    command = ["python3", "-u", "/app/main.py"]
    return {"name": name, "image": PYTHON_IMAGE, "command": command, "volumeMounts": mounts, **fields}


def _with_volume(ref: str, container: Fields, volume: Fields, path: str, more: Fields) -> str:
    pod = more.get("pod", {})
    mounts = [{"name": volume["name"], "mountPath": path}, *container.get("volumeMounts", ())]
    options = {**more, "pod": {**pod, "volumes": [volume, *pod.get("volumes", ())]}}
    return workload(ref, {**container, "volumeMounts": mounts}, **options)


def _labels(ref: str) -> dict[str, str]:
    return {"app": ref.partition("/")[2]}
