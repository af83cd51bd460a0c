"""Slips of the hand in manifests. tests/lab/test_manifest_reading.py checks many more against a real API server."""

import json
import re

import pytest
import yaml
from kubernetes.client import models

from netprobe.errors import NetprobeError
from netprobe.kube.inventory.from_manifests import Manifests
from netprobe.parsing.fields import Fields
from netprobe.policy.reading import read_item
from tests import running
from tests.policy.mutations import SOUND, at
from tests.policy.world import matrix

SHOP = """\
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    team: shop
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels:
        app: db
    spec:
      securityContext:
        runAsNonRoot: true
      hostNetwork: false
      containers:
      - name: db
        image: pg
        resources:
          limits: {cpu: 1}
        ports:
        - name: pg
          containerPort: 5432
---
apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec:
  selector: {app: db}
  ports:
  - port: 5432
    targetPort: pg
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: db, namespace: shop}
spec:
  podSelector:
    matchLabels: {app: db}
  ingress:
  - from:
    - podSelector: {matchLabels: {app: web}}
    - ipBlock: {cidr: 192.0.2.0/24}
    ports:
    - {port: pg}
"""
POLICY_HEAD = "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy"


def read(text, name="shop.yaml"):
    manifests = Manifests()
    manifests.add(name, text)
    return manifests


def answer(text):
    return matrix(read(text).inventory())


@pytest.mark.parametrize(
    ("old", "new", "line", "slip"),
    [
        ("{matchLabels: {app: web}}", "{app:web}", 50, "space after the colon, as in `app: web`"),
        ("{app: web}", "{app:web}", 50, "space after the colon"),
        ("{app: web}", "{app=web}", 50, "write `key: value`"),
        ("{app: web}", "{app: web app}", 50, "no valid value"),
        ("{port: pg}", "{port:5432}", 53, "space after the colon"),
        ("{port: pg}", "{prot: }", 53, "did you mean"),
        ("{port: pg}", "{port: 5432-5440}", 53, "a range needs two fields"),
        ("{port: pg}", "{port: ''}", 53, "no port's name"),
        ("192.0.2.0/24", "192.0.2.7", 51, "as in 192.0.2.7/32"),
        ("0/24}", "0/24, except: [192.0.2.0/24]}", 51, "must lie inside"),
        ("  ingress:", "  egres:\n  ingress:", 48, "did you mean egress?"),
        ("  ingress:", "---\n  ingress:", 49, "line of --- above it"),
        (POLICY_HEAD, POLICY_HEAD.replace("api", "Api").replace("kind", "Kind"), 42, "did you mean apiVersion?"),
        ("k8s.io/v1", "k8s.io/v2", 42, "must be networking.k8s.io/v1"),
        ("  namespace: shop\nspec", "namespace: shop\nspec", 12, "belongs under metadata"),
        ("  namespace: shop\nspec:", "spec:\n  namespace: shop", 13, "belongs under metadata"),
        ("  namespace: shop\n", "  namespace: Shop\n", 12, "no valid name"),
        ("  namespace: shop\n", "  namespace: shop\n  namespace: other\n", 13, "appears twice"),
        ("  labels:\n    team", "labels:\n    team", 5, "belongs under metadata"),
        ("apiVersion: v1", "apiVersion:\xa0v1", 2, "no-break space"),
        ("kind: Namespace", "kind: namespace", 2, "did you mean Namespace?"),
        ("kind: StatefulSet", "kind: Statefulset", 9, "did you mean StatefulSet?"),
        ("kind: StatefulSet", "kind: Stateful", 9, "did you mean StatefulSet?"),
        ("apps/v1", "v1", 8, "must be apps/v1"),
        ("  template:", "  Template:", 16, "did you mean template?"),
        ("      labels:\n        app: db", "    labels:\n        app: db", 18, "belongs under metadata"),
        ("        app: db\n", "        app: bd\n", 14, "asks for app=db"),
        ("        app: db\n", "        app: web\n        app: db\n", 20, "appears twice"),
        ("      hostNetwork", "        hostNetwork", 23, "belongs beside securityContext"),
        ("hostNetwork", "hostNetwrok", 23, "did you mean hostNetwork?"),
        ("        ports:\n        - name: pg\n", "          ports:\n          - name: pg\n  ", 29, "beside resources"),
        ("containerPort: 5432", "containerport: 5432", 31, "did you mean containerPort?"),
        ("containerPort: 5432", "containerPort: 543200", 31, "from 1 to 65535"),
        ("containerPort: 5432", "containerPort: 5432\n          protocol: tcp", 32, "did you mean TCP?"),
        ("containerPort: 5432", "containerPort: 5432\n          name: stats", 32, "a dash missing"),
        ("selector: {app: db}", "selector: {matchLabels: {app: db}}", 37, "taken for a label"),
        ("targetPort", "target_port", 40, "did you mean targetPort?"),
        ("kind: Service\n", "kind: Service\nSpec:\n", 35, "did you mean spec?"),
    ],
    ids=lambda value: re.sub(r"\s+", " ", str(value))[:28],
)
def test_a_slip_gets_its_line_and_what_was_meant(old, new, line, slip):
    assert old in SHOP
    with pytest.raises(NetprobeError) as refused:
        answer(SHOP.replace(old, new, 1))
    assert refused.value.message.startswith(f"shop.yaml:{line}: ")
    assert slip in refused.value.message


def test_a_slip_exits_with_2(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP.replace("{port: pg}", "{port:5432}"))
    done = running.netprobe("policy", tmp_path / "shop.yaml")
    assert (done.returncode, done.stdout, "shop.yaml:53: " in done.stderr) == (2, "", True)


ADMIN = "apiVersion: policy.networking.k8s.io/v1alpha1\nkind: AdminNetworkPolicy\nmetadata: {name: a}\nspec:\n"
ADMIN += "  priority: 1\n  subject: {namespaces: {}}\n  ingress:\n  - action: Deny\n"
PATCH = "---\napiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db, namespace: shop}\nspec: {template: {}}"
ISTIO = "apiVersion: security.istio.io/v1\nkind: PeerAuthentication\nmetadata: {name: a}\n"
LINKERD = "apiVersion: policy.linkerd.io/v1beta1\nmetadata: {name: a}\n"


@pytest.mark.parametrize(
    ("text", "slip"),
    [
        ("apiVersion: v1\nkind: List\nItems: []", "did you mean items?"),
        ("apiVersion: v1\nkind: list\nitems: []", "did you mean List?"),
        ("apiVersion: v1\nkind: List\nitems: [{Kind: Pod, apiVersion: v1}]", "did you mean kind?"),
        ("apiVersion: v1\nkind: List\nitems: []\nitems: []", "appears twice"),
        ('{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "name": "b"}}', "appears twice"),
        ("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {replicas: 2}", "kubectl kustomize"),
        (
            SHOP + PATCH,
            "kubectl kustomize",
        ),
        (ADMIN + "    from: [{namespace: {}}]", "did you mean namespaces?"),
        (ADMIN + "    from: [{namespaces: {}, nodes: {}}]", "can't share an entry"),
        (
            ADMIN + "    from: [{namespaces: {}}]\n    ports: [{portNumber: {port: 53, Protocol: UDP}}]",
            "mean protocol?",
        ),
        (LINKERD + "kind: NetworkAuthentication\nspec: {networks: [{cidr: 10.0.0.0/8, exept: []}]}", "mean except?"),
        (LINKERD + "kind: HTTPRoute\nspec: {parentRefs: [{Kind: Server, name: a}]}", "did you mean kind?"),
        (
            ISTIO + "spec: {mtls: {mode:STRICT}}",
            "space after",
        ),
    ],
    ids=range(13),
)
def test_slips_in_lists_and_other_kinds(text, slip):
    with pytest.raises(NetprobeError, match=re.escape(slip)):
        answer(text)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("      hostNetwork", "      fieldOfALaterVersion: {enabled: true}\n      another:\n      hostNetwork"),
        ("        image: pg", "        image: pg\n        env:\n        livenessProbe: null\n        laterPolicy: Any"),
        ("  namespace: shop\n", "  namespace: shop\n  annotations:\n  creationTimestamp: null\n"),
        ("  ingress:", "  egress:\n  policyTypes:\n  ingress:"),
        (
            "    targetPort: pg",
            "    targetPort: pg\n    nodePort: null\n  trafficLater: Near\nstatus: {loadBalancer: {}}",
        ),
        ("        app: db\n", "        app: db\n        app: db\n"),
        ("  selector: {app: db}\n", "  selector: {app: db}\n" * 2),
        ("---\n", "---\napiVersion: example.com/v1\nkind: Job\nmetadata: {name: a}\nspec: {template: {a_b: c}}\n---\n"),
        ("        image: pg", "        image: old\n        image: pg"),
        ("      hostNetwork", "      nodeSelector: {hostNetwork: allowed}\n      hostNetwork"),
        ("apiVersion: v1\n", "Pulled: example.com/shop:1\n---\napiVersion: v1\n"),
        (
            "---\n",
            "---\napiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: a}\nspec: {template: {}}\n---\n",
        ),
    ],
    ids=range(12),
)
def test_what_kubectl_takes_or_a_later_version_may_reads_like_the_clean_file(old, new):
    assert old in SHOP
    assert answer(SHOP.replace(old, new, 1)) == answer(SHOP)


@pytest.mark.parametrize("text", ["apiVersion: v2\nname: shop\nversion: 1.0.0", "kind: DaemonSet\nimage: {tag: a}"])
def test_a_charts_own_files_are_passed_over(text):
    assert read(text).inventory().pods == ()


POD = ("spec", "template", "spec")


@pytest.mark.parametrize(
    ("model", "position", "path"),
    [
        *((f"V1{kind}Spec", 1, ("spec",)) for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")),
        ("V1CronJobSpec", 2, ("spec",)),
        ("V1ObjectMeta", 1, ("metadata",)),
        ("V1PodSpec", 1, POD),
        ("V1Container", 1, (*POD, "containers", 0)),
        ("V1ContainerPort", 1, (*POD, "containers", 0, "ports", 0)),
        ("V1Probe", 1, (*POD, "containers", 0, "readinessProbe")),
        ("V1HTTPGetAction", 1, (*POD, "containers", 0, "readinessProbe", "httpGet")),
        ("V1ServiceSpec", 3, ("spec",)),
        ("V1ServicePort", 3, ("spec", "ports", 0)),
        ("V1NetworkPolicySpec", 4, ("spec",)),
    ],
)
def test_no_field_that_the_kubernetes_package_knows_is_taken_for_a_slip(model, position, path):
    objects = json.loads(json.dumps(SOUND))
    for name in getattr(models, model).attribute_map.values():
        at(objects[position], path).setdefault(name, None)
    assert answer(json.dumps(objects)) == answer(json.dumps(SOUND))


def test_the_other_kinds_of_the_same_groups_are_skipped():
    kinds = {
        "v1": "ConfigMap Secret Endpoints Event Node PodTemplate LimitRange ResourceQuota Binding",
        "apps/v1": "ControllerRevision",
        "networking.k8s.io/v1": "Ingress IngressClass IPAddress ServiceCIDR",
        "gateway.networking.k8s.io/v1": "TCPRoute TLSRoute UDPRoute",
        "projectcalico.org/v3": "IPPool StagedNetworkPolicy",
    }
    objects = [{"apiVersion": version, "kind": kind} for version, names in kinds.items() for kind in names.split()]
    assert read(json.dumps(objects)).skipped.total() == len(objects)


def test_a_mistake_that_no_answer_depends_on_is_a_caveat():
    manifests = read(SHOP.replace("5432\n", "5432\n        - {name: stats, containerport: 9187}\n", 1))
    assert matrix(manifests.inventory()) == answer(SHOP)
    assert ["shop.yaml:32: " in caveat for caveat in manifests.caveats()] == [True]


def test_the_older_name_of_the_account_counts():
    (pod,) = read(SHOP.replace("hostNetwork: false", "serviceAccount: db")).inventory().pods
    assert pod.account == "db"


def test_what_an_api_server_holds_is_not_judged_again():
    """Older versions let a selector's values be anything."""
    policy = list(yaml.safe_load_all(SHOP))[-1]
    policy["spec"] |= {
        "podSelector": {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b c"]}]},
        "x": None,
    }
    assert read_item(Fields(policy)).subject.labels.matches({"a": "b c"})
