"""Sound manifests, and each way in which one slip can change them."""

import copy

import yaml

SOUND = list(
    yaml.safe_load_all("""
apiVersion: v1
kind: Namespace
metadata:
  name: strict
  labels: {team: shop}
  annotations: {linkerd.io/inject: enabled}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: strict}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      hostNetwork: false
      containers:
      - name: web
        image: web
        ports: [{name: http, containerPort: 8080, protocol: TCP}]
        readinessProbe: {httpGet: {path: /up, port: http}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: strict}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: report}}
        spec: {restartPolicy: Never, containers: [{name: report, image: report}]}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: strict}
spec:
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: http, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: web, namespace: strict}
spec:
  podSelector: {matchLabels: {app: web}}
  policyTypes: [Ingress, Egress]
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {team: shop}}
      podSelector: {matchExpressions: [{key: app, operator: In, values: [report]}]}
    ports: [{port: http, protocol: TCP}]
  egress:
  - to: [{ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.128/25]}}]
    ports: [{port: 8000, endPort: 8010}]
""")
)
# No answer depends on these, so netprobe needn't refuse what the API server does.
UNREAD = {"image", "schedule", "restartPolicy"}
OTHER_VALUES = (None, 0, 70000, True, "", "80", "a b", "192.0.2.0", ["a"], {"a": "b"})


def paths(value, path=()):
    steps = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, inner in steps:
        if step not in UNREAD:
            yield (*path, step)
            yield from paths(inner, (*path, step))


def at(value, path):
    for step in path:
        value = value[step]
    return value


def mutations(sound):
    """Yields what was changed, and the changed object."""
    for path in paths(sound):
        *above, key = path
        value, where = at(sound, path), f"{sound['kind']}.{'.'.join(map(str, path))}"
        others = [*OTHER_VALUES, value.swapcase(), value[:-1]] if isinstance(value, str) else OTHER_VALUES
        # An object is the same under any name.
        for other in others if path != ("metadata", "name") else ():
            at(changed := copy.deepcopy(sound), above)[key] = other
            yield f"{where} = {other!r}", changed
        if isinstance(key, int):
            continue
        spellings = {
            key[0].upper() + key[1:]: value,
            key[:-1]: value,
            key[1] + key[0] + key[2:]: value,
            f"{key}:a": None,
        }
        for spelling, content in spellings.items():
            del at(changed := copy.deepcopy(sound), above)[key]
            at(changed, above)[spelling] = content
            yield f"{where} spelt {spelling}", changed
        for home in neighbours(sound, path):
            del at(changed := copy.deepcopy(sound), above)[key]
            at(changed, home)[key] = value
            yield f"{where} moved to {'.'.join(map(str, home)) or 'the top'}", changed


def neighbours(sound, path):
    """The mappings in which a key lands when it is indented too little, or too much."""
    *above, key = path
    if above:
        yield above[:-2] if isinstance(above[-1], int) else above[:-1]
    for sibling, value in at(sound, above).items():
        if sibling != key and isinstance(value, dict):
            yield [*above, sibling]
        elif sibling != key and isinstance(value, list) and isinstance(value[-1], dict):
            yield [*above, sibling, len(value) - 1]
