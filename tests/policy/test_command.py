"""`netprobe policy`, on files as people have them."""

import json

import pytest
import yaml
from click.testing import CliRunner

from netprobe.cli import netprobe
from netprobe.errors import NetprobeError
from tests import running
from tests.policy.world import AMBIENT, LINKERD, SIDECAR, app, namespace, pod, thing


def workload(name, kind="Deployment", **meta):
    template = {"metadata": {"labels": {"app": name.partition("-")[0]}}, "spec": pod(name)["spec"]}
    return thing(kind, name, {"template": template}, "batch/v1" if kind == "Job" else "apps/v1", **meta)


RULE = {"from": [{"podSelector": app("web")}, {"ipBlock": {"cidr": "192.0.2.0/24"}}], "ports": [{"port": 5432}]}
POLICY = thing("NetworkPolicy", "db", {"podSelector": app("db"), "ingress": [RULE]})
THINGS = [workload("web"), workload("db", "StatefulSet"), POLICY, thing("Widget", "w", {}, "example.com/v1")]
YAML = yaml.safe_dump_all(THINGS)
EVERY_PORT = {protocol: [[1, 65535]] for protocol in ("TCP", "UDP", "SCTP")}


def run(*arguments, **options):
    return CliRunner().invoke(netprobe, ["policy", *map(str, arguments)], catch_exceptions=False, **options)


def answer(content, *arguments):
    return json.loads(run("-", "--format", "json", *arguments, input=content).stdout)


def test_the_json_is_the_contracts():
    found = answer(YAML)
    assert (found["format"], found["unknown"]) == (1, [])
    assert {(pair["from"], pair["to"]): pair["ports"] for pair in found["allowed"]} == {
        ("workload/shop/web", "workload/shop/db"): {"TCP": [[5432, 5432]]},
        ("cidr/192.0.2.0/24", "workload/shop/db"): {"TCP": [[5432, 5432]]},
        ("workload/shop/db", "workload/shop/web"): EVERY_PORT,
        ("cidr/0.0.0.0/0", "workload/shop/web"): EVERY_PORT,
        ("workload/shop/db", "cidr/0.0.0.0/0"): EVERY_PORT,
        ("workload/shop/web", "cidr/0.0.0.0/0"): EVERY_PORT,
    }


def test_the_text_lists_each_workloads_clients_and_what_was_skipped():
    done = run("-", input=YAML)
    assert "shop/db\n  from          shop/web, 192.0.2.0/24: TCP 5432\n" in done.stdout
    assert "Skipped: 1 Widget." in done.stderr


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + YAML.replace("\n", "\r\n"),
        YAML.encode("utf-16"),
        "---\n# Source: chart/templates/empty.yaml\n---\n" + YAML + "...\n",
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": THINGS, "metadata": {"resourceVersion": ""}}),
        json.dumps({"kind": "List", "items": THINGS}, indent="\t"),
        json.dumps(THINGS),
        "\n".join(map(json.dumps, THINGS)),
        "\n---\n".join(map(json.dumps, THINGS)),
        "replicas: 2\n---\n" + YAML.replace("  name: web\n", "  name: web\n  creationTimestamp: null\n  labels:\n"),
        yaml.safe_dump(POLICY | {"spec": {}}) + "---\n" + YAML,
    ],
    ids=range(10),
)
def test_every_form_reads_alike(content):
    assert answer(content) == answer(YAML)


def test_a_folder_is_read_to_any_depth(tmp_path):
    (tmp_path / "a b/c").mkdir(parents=True)
    (tmp_path / "a b/c/policy.YML").write_text(yaml.safe_dump(POLICY))
    (tmp_path / "apps.json").write_text(json.dumps(THINGS[:2]))
    (tmp_path / "a b/up").symlink_to(tmp_path)
    for stray in ("NOTES.txt", "._apps.json"):
        (tmp_path / stray).write_bytes(b"\xff{{")
    assert json.loads(run(tmp_path, "--format", "json").stdout) == answer(YAML)


def test_what_kubectl_lists_is_one_workload_for_each_owner():
    def owned(kind, name):
        return [{"kind": kind, "name": name, "controller": True}]

    replicas = workload("web-5d9", "ReplicaSet", ownerReferences=owned("Deployment", "web"))
    running_pod = thing("Pod", "web-5d9-x", {}, labels={"app": "web"}, ownerReferences=owned("ReplicaSet", "web-5d9"))
    assert answer(yaml.safe_dump_all([*THINGS, replicas, running_pod])) == answer(YAML)


def test_objects_with_no_namespace_take_the_given_one():
    assert answer(YAML.replace("  namespace: shop\n", ""), "-n", "shop") == answer(YAML)


def test_doubt_and_the_mesh_are_shown_apart():
    antrea = thing("NetworkPolicy", "c", {}, "crd.antrea.io/v1beta1")
    found = answer(yaml.safe_dump_all([*THINGS, antrea]))
    assert not any("workload/shop/db" in pair.values() for pair in found["allowed"])
    assert {tuple(pair["by"]) for pair in found["unknown"]} == {("networkpolicy.crd.antrea.io/shop/c",)}
    meshed = yaml.safe_dump_all([pod("web"), pod("db", LINKERD), thing("Server", "s", {"port": "api"})])
    assert [(one["from"], one["to"], one["port"], one["answer"]) for one in answer(meshed)["mesh"]] == [
        ("workload/shop/web", "workload/shop/db", 8080, "deny"),
        ("cidr/0.0.0.0/0", "workload/shop/db", 8080, "deny"),
    ]
    assert "mesh denies   shop/web, 0.0.0.0/0: TCP 8080 (server/shop/s)" in run("-", input=meshed).stdout


def from_web(*things):
    found = answer(yaml.safe_dump_all(things))["mesh"]
    return {one["port"]: one for one in found if (one["from"], one["to"]) == ("workload/shop/web", "workload/shop/db")}


def test_a_service_tells_the_port_its_protocol_and_its_waypoint():
    spec = {"selector": {"app": "db"}, "ports": [{"port": 80, "targetPort": 9000, "appProtocol": "tcp"}]}
    gets = {"rules": [{"to": [{"operation": {"methods": ["*"]}}]}]}
    only_http = thing("AuthorizationPolicy", "a", gets, "security.istio.io/v1")
    found = from_web(pod("web", SIDECAR), pod("db", SIDECAR), thing("Service", "db", spec, "v1"), only_http)
    assert {port: one["answer"] for port, one in found.items()} == {8080: "unknown", 9000: "deny"}
    behind = thing("Service", "db", spec, "v1", labels={"istio.io/use-waypoint": "gate"})
    assert from_web(pod("web", AMBIENT), pod("db", AMBIENT), behind)[9000]["by"] == ["gateway/shop/gate"]


@pytest.mark.parametrize(("opened", "expected"), [(15008, "allow"), (8080, "deny")])
def test_the_mesh_is_judged_on_the_port_that_carries_it(opened, expected):
    policy = thing("NetworkPolicy", "n", {"ingress": [{"ports": [{"port": opened}]}]})
    found = from_web(pod("web", AMBIENT), pod("db", AMBIENT), policy)[8080]
    assert (found["answer"], "port 15008" in found["why"]) == (expected, True)


def test_only_the_label_asks_for_istios_sidecar():
    assert from_web(pod("web"), pod("db", notes=SIDECAR["labels"])) == {}


@pytest.mark.parametrize(
    ("things", "caveat"),
    [
        ([pod("db"), thing("Server", "s", {"port": "api"})], "Pass its Namespace too"),
        ([pod("db"), thing("Server", "s", {"port": "api"}), namespace("shop")], "have no effect"),
        ([pod("db", LINKERD, container={"ports": []})], "left out for shop/db"),
        ([workload("db"), workload("db", "Job")], "2 workloads are named shop/db"),
        ([POLICY], "Pass their manifests too"),
    ],
)
def test_what_the_manifests_leave_open_is_said(things, caveat):
    (found,) = answer(yaml.safe_dump_all(things))["caveats"]
    assert caveat in found
    assert found in run("-", input=yaml.safe_dump_all(things)).stderr


def test_a_kustomization_is_not_passed_over_in_silence(tmp_path):
    (tmp_path / "kustomization.yaml").write_text("namespace: other\nresources: [all.yaml]\n")
    (tmp_path / "all.yaml").write_text(YAML)
    assert "kubectl kustomize" in run(tmp_path).stderr


def test_an_empty_pipe_is_no_answer():
    with pytest.raises(NetprobeError, match="standard input is empty"):
        run("-", input="\n")


HEAD = "a: 1\n---\napiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: p}\nspec:\n"
ISTIO = HEAD.replace("networking.k8s.io", "security.istio.io").replace("Network", "Authorization")
LINKERDS = ISTIO.replace("security.istio.io", "policy.linkerd.io") + "  targetRef: {kind: Server, name: s}\n"
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n"
ACCOUNT = "  - {kind: ServiceAccount, name: a}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("content", "line", "reason"),
    [
        (HEAD + "  ingress:\n  - from: [\n  x: y: z\n", 9, "not valid YAML"),
        (HEAD + "  podSelector: {{ .Values.x }}\n", 7, "helm template"),
        (HEAD + "  ingress:\n  - ports:\n    - port: 80\n    - port: 70000\n", 10, "ports[1].port must be from 1 to"),
        (HEAD + "  ingress:\n  - form: []\n", 8, "did you mean from?"),
        (HEAD + "  ingress:\n  - from:\n    - ipBlock: {cidr: 10.0.0/8}\n", 9, "address range"),
        (HEAD + "  podSelector:\n    matchLabels:\n      public: yes\n", 9, "put it in quotes"),
        (HEAD + "  ingress: {}\n", 7, "must be a list"),
        (HEAD.replace("{name: p}", "{}"), 5, "metadata.name is missing"),
        (POD + "  containers:\n  - ports:\n    - containerPort: http\n", 7, "must be a whole number"),
        ('{"kind": "Pod",\n "spec": \n}}', 3, "not valid JSON"),
        ("\n" + json.dumps(POLICY, indent=1).replace("5432", "0"), 33, "must be from 1 to"),
        (b"a: 1\nb: caf\xe9\n", 2, "not UTF-8"),
        ("a: 1\nb: \x00\n", 2, "not valid YAML"),
        (BOMB, 7, "aliases stand for more than"),
        ("a: &a [*a]", 1, "inside its own anchor"),
        ("a: " + "[" * 500 + "]" * 500, 1, "nested more than"),
        ('a: !!int ""', 1, "doesn't fit its tag"),
        (HEAD + "\tingress: []\n", 7, "a tab"),
        (HEAD + "  podSelector:\n    matchExpressions:\n    - {key: a, operator: In, value: [b]}\n", 9, "mean values?"),
        (HEAD + "  podSelector:\n    matchExpressions:\n    - {key: a, operator: In}\n", 9, "must be given"),
        (HEAD + "  podSelector:\n    matchLabels:\n      app:\n", 9, "has no value"),
        (HEAD + "ingress: []\n", 7, "ingress is no known field"),
        (HEAD + "  ingress: [{}]\n  ingress: []\n", 8, "spec.ingress appears twice"),
        (HEAD + "kind: Pod\n", 7, "put a line of ---"),
        (HEAD.replace("name: p", "name: p, namepsace: a"), 5, "did you mean namespace?"),
        (HEAD.replace("/v1", ""), 3, "must be networking.k8s.io/v1"),
        (HEAD.replace("Policy", "policy"), 4, "did you mean NetworkPolicy?"),
        (ISTIO + "  rules:\n  - from:\n    - source: {principal: [a]}\n", 9, "did you mean principals?"),
        (ISTIO + "  rules:\n  - from:\n    - source: {ports: ['1']}\n", 9, "ports is no known field"),
        (ISTIO.replace("AuthorizationPolicy", "PeerAuthentication") + "  mtls: {Mode: STRICT}\n", 7, "mean mode?"),
        (LINKERDS, 6, "requiredAuthenticationRefs is missing"),
        (LINKERDS + "  requiredAuthenticationRefs:\n" + ACCOUNT * 2, 8, "only one of each kind"),
        (json.dumps(thing("Server", "s", {"port": "99999999"})), 1, "a number in quotes"),
        (json.dumps(pod("p", notes={"config.linkerd.io/default-inbound-policy": "denyy"})), 1, "not 'denyy'"),
    ],
    ids=range(34),
)
def test_a_broken_file_gets_its_name_line_and_reason(content, line, reason, tmp_path):
    file = tmp_path / "broken.yaml"
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(NetprobeError) as caught:
        run(tmp_path)
    assert caught.value.message.startswith(f"{file}:{line}: ")
    assert reason in caught.value.message


def test_a_missing_path_exits_with_2_and_names_stay_text(tmp_path):
    done = running.netprobe("policy", tmp_path / "absent.yaml")
    assert (done.returncode, done.stdout, "absent.yaml: No such file" in done.stderr) == (2, "", True)
    assert "\\x1b[31m" in run("-", input=json.dumps([thing("Pod", "\x1b[31m", {})])).stdout
