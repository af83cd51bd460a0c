"""A redacted snapshot gives the same answer, and none of the names or addresses."""

import gzip
import re
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from ipaddress import ip_address, ip_network
from itertools import product
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from netprobe.analysis import analyse
from netprobe.diagnose.causes.service.mismatch import ADDED_LABELS
from netprobe.gate.baseline import baseline_of
from netprobe.model import addresses
from netprobe.model.diagnostic import Diagnostic
from netprobe.model.flow import AppProtocol, Flow, FlowEnd
from netprobe.model.gate import HOSTS, NODES, PODS, URL, Expectation, Gate, Waiver
from netprobe.model.inventory import Dependency, Inventory, Node, Platform, Source, SourceKind, Trouble, TroubleKind
from netprobe.model.mesh import Mesh, Proxy
from netprobe.model.message_parser import parse_message
from netprobe.model.network_policy import NetworkPolicy
from netprobe.model.note import Note, NoteKind, message_note
from netprobe.model.policy_scope import PRIVATE
from netprobe.model.probe import GRPC_HEALTH, Outcome, Phase, Probe, Protocol, Result
from netprobe.model.question import End
from netprobe.model.selectors import Expression, Requirement, Selector
from netprobe.model.snapshot import Attachment, Check, Network, Observation, Role, Snapshot, Vantage, Watch
from netprobe.model.url import parse_url
from netprobe.platforms.linkerd.policy import CLUSTER_NETWORKS
from netprobe.platforms.registry import POD_NETWORKS
from netprobe.policy.agents import POD_AGENT_LABELS
from netprobe.policy.detection import ALSO_BY_NAME, SPEAKS_FIRST
from netprobe.policy.flows import OPAQUE_PROTOCOLS, TUNNELS
from netprobe.policy.judge import Judge
from netprobe.policy.reading import KINDS
from netprobe.redact import redacted, values
from netprobe.redact.addresses import AddressMap
from netprobe.redact.aliases import Aliases, Census
from netprobe.redact.fields import TREATMENTS
from netprobe.redact.names import Names
from netprobe.report.documents import load_snapshot, read_snapshot, to_json
from tests import recorded
from tests.diagnosis import simulation as sim
from tests.diagnosis.test_policies import CALLS, DENY, enforced, ruled, with_pods
from tests.policy import test_istio as istio
from tests.policy import test_linkerd as linkerd
from tests.policy.world import SIDECAR, World, pod

RECORDINGS = sorted(path.name.removesuffix(".json.gz") for path in recorded.FOLDER.glob("*.json.gz"))
LAB_NAMES = re.compile(
    r"(?<![\w-])(n\d|shop|extra|confined|catalog|catalogue|ledger|web|shipper|twin|validator|caller|plant|corp|gpu|lab)\b"
)
IPV4 = re.compile(r"\d+\.\d+\.\d+\.\d+")
HOSTILE = (
    "acme",
    "Acme Corp's own ACME-42",
    'Back-off pulling image "registry.acme.io/acme/api:acme1@sha256:acme"',
    "Get 'https://acme:acme@api.acme.io:8443/acme?acme=acme#acme': dial tcp 203.0.113.77:443->[2001:db8:ac3e::1]:80",
    "certificate is not valid for *.acme.io, `acme` or “acme”, see /etc/acme/ca.pem and C:\\acme",
    "77.113.0.203.in-addr.arpa",
    "203.0.113.77/24",
    "ip-203-0-113-77.acme.internal",
    "2001:db8:ac3e::/48",
    "fe80::ac3e:ff:fe00:1%acme0",
    "ac:3e:ac:3e:ac:3e",
    "123456789012",
    "acme/acme/acme",
    "server/acme/acme",
    "server.acme.io/acme",
    "kind/acme/acme",
    "label/acme.io/acme-pool=acme",
    "url/acme://acme/acme",
    "dns://acme/acme?type=acme",
    "overlay-broken:node/acme,url/https://acme/acme",
    "expectation-failed:acme",
    "the ConfigMap acme",
    "8080 acme.acme.serviceaccount.identity.linkerd.acme 3",
    "net/ipv4/conf/acme/forwarding",
    "v1.31.2+acme",
    "tcp-acme-mysql",
    "*acme",
    "acme*",
    "акме 顶点 the serveracme OOMKilledacme",
)
SECRETS = re.compile(r"acme|акме|顶点|203.0.113|113.0.203|ac:?3e|123456789012", re.IGNORECASE)


def shown(snapshot):
    return read_snapshot(to_json(redacted(snapshot)), "snapshot.json")


def wording(snapshot):
    report = analyse(snapshot).report
    findings = [
        (one.cause, one.severity, one.basis, one.alternatives, one.standing, len(one.where), len(one.explains))
        for one in report.findings
    ]
    gate = [one.result for one in report.gate.expectations], [one.state for one in report.gate.waivers]
    return report.verdict, sorted(findings), len(report.untested), report.gate.result, gate


def alone(treatment, *texts):
    census = Census()
    for text in texts:
        treatment(Names(census), text)
    names = Names(Aliases(census, b"key"))
    return [treatment(names, text) for text in texts]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_keeps_its_causes_and_loses_its_names(name):
    text = LAB_NAMES.sub(r"acme-\1", gzip.decompress(recorded.snapshot_of(name).read_bytes()).decode())
    snapshot = read_snapshot(text.encode(), name)
    after = shown(snapshot)
    assert after.redacted
    assert wording(after) == wording(load_snapshot(recorded.snapshot_of(name)))
    published = (to_json(after) + to_json(analyse(after).report)).decode()
    assert not re.findall(r"acme|BEGIN CERT", published)
    pods = snapshot.inventory.pods
    assert not [word for one in pods for word in (one.name, one.uid, *one.addresses) if f'"{word}"' in published]
    # A whole private range, such as a policy's 10.0.0.0/8, is everyone's, and keeps its place.
    published = re.sub("|".join(map(re.escape, PRIVATE)), "", published)
    shared = set(IPV4.findall(text)) & set(IPV4.findall(published))
    if not all(map(addresses.is_off_limits, shared)):
        # One subnet may be scrambled into another's place by chance. A leak would still be there under another key.
        shared &= set(IPV4.findall(to_json(redacted(replace(snapshot, context="another key"))).decode()))
    assert all(map(addresses.is_off_limits, shared))


def filled(hint, text):
    """A value of the type, with the text wherever a text can be."""
    origin, inner = get_origin(hint), get_args(hint)
    if hint is str:
        return text
    if hint is Any:
        return [{"source": {"principals": [text], text: [text]}, "key": text, "values": [text]}]
    if hint is Note:
        return Note(NoteKind.TEXT, text, text, text, Note(NoteKind.TEXT, text, text, text), filled(Diagnostic, text))
    if hint is Expression:
        return Expression(parts=(Expression(filled(Requirement, text)),))
    if origin in (UnionType, Union):
        return filled(inner[0], text)
    if origin is tuple:
        return tuple(filled(one, text) for one in inner if one is not ...)
    if origin is dict:
        return {filled(inner[0], text): filled(inner[1], text)}
    if hint is NetworkPolicy:
        own = {name: filled(one, text) for name, one in get_type_hints(hint).items() if name != "others"}
        return hint(**own, others=(hint(**own),))
    if is_dataclass(hint):
        return hint(**{name: filled(one, text) for name, one in get_type_hints(hint).items()})
    return next(iter(hint)) if issubclass(hint, Enum) else hint(1)


@pytest.mark.parametrize("text", HOSTILE)
def test_no_field_lets_a_name_through(text):
    assert not SECRETS.findall(to_json(redacted(filled(Snapshot, text))).decode())


@settings(deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([*HOSTILE, *" \n\"'/:.,=*[]%-"]) | st.text(max_size=3), max_size=5).map("".join))
def test_no_mixture_of_texts_crashes_it_or_gets_through(text):
    assert "acme" not in to_json(redacted(filled(Snapshot, text))).decode().lower()


def unmarked_text_fields(hint, owner=None):
    if hint is str:
        yield owner
    elif get_origin(hint) is Annotated:
        assert hint in TREATMENTS
    elif is_dataclass(hint) and owner not in ((Note, "cause"), (Expression, "parts"), (NetworkPolicy, "others")):
        hints = get_type_hints(hint, include_extras=True)
        for field in fields(hint):
            yield from unmarked_text_fields(hints[field.name], (hint, field.name))
    else:
        for inner in get_args(hint):
            yield from unmarked_text_fields(inner, owner)


def test_each_field_that_holds_text_has_been_given_a_treatment():
    unmarked = {f"{sort.__name__}.{name}" for sort, name in unmarked_text_fields(Snapshot)}
    rebuilt = {"Snapshot.kubectl", "Authorization.rules", "Diagnostic.subjects", "Result.detail", "Unevaluated.why"}
    assert unmarked == rebuilt


def test_the_words_that_rules_go_by_stay():
    for treatment, texts in [
        (Names.kind, [word for kind in KINDS for word in (kind.resource, kind.ref("", "").partition("/")[0])]),
        (Names.kind, [PODS, NODES, HOSTS, URL, "CronJob", "pods/log", "endpointslices"]),
        (Names.name, [*TUNNELS, *(name for cni in POD_NETWORKS for name in cni.daemon_sets)]),
        (Names.port, [*SPEAKS_FIRST.values(), *ALSO_BY_NAME, *OPAQUE_PROTOCOLS[:-1]]),
        (Names.key, [*POD_AGENT_LABELS, *ADDED_LABELS[:-1]]),
        (Names.value, list(POD_AGENT_LABELS.values())),
        (Names.path, [GRPC_HEALTH]),
        (
            values.term,
            [
                *OPAQUE_PROTOCOLS,
                *(cni.name for cni in POD_NETWORKS),
                *Mesh,
                "flannel (host-gw)",
                "HTTP/2",
                "PUT",
                "PATCH",
                "200",
            ],
        ),
        (
            values.term,
            ["cluster-authenticated", "all-unauthenticated", "transport-header", "2026-01-31", "domainNames"],
        ),
    ]:
        assert alone(treatment, *texts) == texts


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        (Note(NoteKind.NOT_TCP, value="UDP"), "UDP gives no answer without knowing the application's protocol"),
        (
            Note(NoteKind.POD_ON_UNFIT_NODE, name="acme", cause=Note(NoteKind.NOT_LINUX, value="Windows")),
            "one of its pods is on node-1, and it runs Windows",
        ),
        (Note(NoteKind.LONG_GRACE, value="5m0s"), "kube-controller-manager runs with --node-monitor-grace-period=5m0s"),
        (
            message_note(parse_message('pods is forbidden: User "acme" cannot list resource "pods" in API group ""')),
            "forbidden by RBAC: user node-1, verb list, resource pods",
        ),
        (Note(NoteKind.TEXT, text="the server denied the request"), "text-1"),
    ],
)
def test_a_note_stays_readable(note, expected):
    assert str(shown(Snapshot(2, Inventory(nodes=(Node("acme"),)), cut_short=note)).cut_short) == expected


@pytest.mark.parametrize(
    ("outcome", "detail", "more", "expected"),
    [
        ("tls-invalid", "unable to get local issuer certificate", {}, "certificate signed by unknown authority"),
        ("tls-invalid", "certificate has expired", {}, "certificate has expired or is not yet valid"),
        ("tls-invalid", "self-signed certificate in certificate chain", {}, "self-signed certificate"),
        (
            "tls-invalid",
            "Hostname mismatch, certificate is not valid for 'acme.io'.",
            {},
            "certificate is valid for another name",
        ),
        (
            "tls-invalid",
            "its subjectAltName doesn't list acme",
            {"flaw": Note(NoteKind.WRONG_ALT_NAME, name="acme")},
            "its subjectAltName doesn't list node-1",
        ),
        ("status", "HTTP 502 Bad Gateway", {"status": 502}, "HTTP 502"),
        ("no-such-name", "NXDOMAIN for privileged.acme", {"status": 3}, "no such name"),
    ],
)
def test_a_result_still_says_why_it_failed(outcome, detail, more, expected):
    check = Check(Vantage("acme", Network.POD), Role.TARGET, Probe(Protocol.TLS, "acme"))
    observation = Observation(check, (Result(Outcome(outcome), Phase.TLS, detail, **more),))
    after = shown(Snapshot(2, Inventory(), attachment=Attachment("", (observation,))))
    assert after.attachment.observations[0].first[0].detail == expected


def test_aliases_keep_the_order_and_none_is_another_nodes_name():
    names = sorted(["web.a", "web-2.a", *(f"node-{number:02}" for number in range(3, 15))])
    after = [one.name for one in redacted(Snapshot(1, Inventory(nodes=tuple(map(Node, names))))).inventory.nodes]
    assert after == sorted(set(after))
    assert (after[0], set(after) & set(names)) == ("node-001", set())


def test_it_is_repeatable_and_the_addresses_depend_on_what_is_not_published():
    snapshot = load_snapshot(recorded.snapshot_of("healthy"))
    assert redacted(snapshot) == redacted(snapshot)
    assert redacted(snapshot).inventory.nodes != redacted(replace(snapshot, context="other")).inventory.nodes


def test_a_companys_own_build_and_kubectls_flags_go():
    snapshot = Snapshot(1, Inventory(platform=Platform("v1.31.2-acme.4")), kubectl=("kubectl", "--context", "acme"))
    assert (shown(snapshot).inventory.platform.version, shown(snapshot).kubectl) == ("v1.31.2", ("kubectl",))


@pytest.mark.parametrize(
    "url",
    [
        "HTTPS://Api.Acme.io:8443/acme/é?acme=WITHHELD",
        "dns://203.0.113.77/acme.io?type=AAAA&transport=tcp",
        "dns:///77.113.0.203.in-addr.arpa?type=PTR",
        "grpc://[2001:db8:ac3e::1]:9090/acme.v1.Orders",
    ],
)
def test_a_url_is_still_one_of_its_kind(url):
    (after,) = alone(Names.url, url)
    assert not SECRETS.search(after)
    assert replace(parse_url(after), host="", subject="") == replace(parse_url(url), host="", subject="")


def test_a_reverse_name_follows_its_address():
    for address in map(ip_address, ("203.0.113.77", "2001:db8::1")):
        plain, reverse = alone(Names.host, str(address), address.reverse_pointer)
        assert ip_address(plain).reverse_pointer == reverse


def test_names_that_are_also_netprobes_own_words_change_nothing():
    text = to_json(load_snapshot(recorded.snapshot_of("worker-denied-by-mesh"))).decode()
    for old, new in {"extra": "deny", "master": "server", "worker": "log", "shop": "service", "n1": "node"}.items():
        text = re.sub(rf"\b{old}\b", new, text)
    snapshot = read_snapshot(text.encode(), "renamed")
    after = shown(snapshot)
    assert wording(after) == wording(snapshot)
    assert {one.namespace for one in after.inventory.pods}.isdisjoint({"deny", "service"})


def test_a_webhook_still_explains_the_pods_that_it_keeps_from_being_made():
    snapshot = load_snapshot(recorded.snapshot_of("webhook-filtered"))
    failure = 'Internal error occurred: failed calling webhook "check.example.com": Post "https://extra.extra.svc/x"'
    inventory = snapshot.inventory
    stuck = replace(inventory.workloads[0], name="stuck", failure=parse_message(failure))
    snapshot = replace(snapshot, inventory=replace(inventory, workloads=(*inventory.workloads, stuck)))
    assert stuck.ref in analyse(snapshot).report.findings[0].explains
    assert wording(shown(snapshot)) == wording(snapshot)


def gated():
    """Nodes m1 and m4 share a label that stays and one that doesn't, and the id has whichever sorts first."""
    crashing = with_pods(sim.cluster(), "s0", trouble=Trouble(TroubleKind.CRASHING, Diagnostic()))
    inventory = ruled(DENY, calls=[CALLS], inventory=crashing)
    nodes = tuple(
        replace(node, labels=dict.fromkeys(("acme.io/pool", "agentpool"), node.labels["nodepool"]))
        for node in inventory.nodes
    )
    pool, url = Selector.of({"acme.io/pool": "p1"}), "https://acme.io/acme"
    expectations = (
        Expectation("acme reaches its db", End("workload", "s0", "app"), End("service", "s1", "app", "80")),
        Expectation("acme's pool is shut", End(NODES, selector=pool), End(NODES), reach=False),
        Expectation("acme is there", End(PODS, namespace="app", selector=Selector.of({"acme": "x"})), End(URL, url)),
        Expectation("acme hosts talk", End(HOSTS, selector=pool), End("node", "m0")),
    )
    drops = sim.either(enforced, sim.no_cluster_ips("m1"), sim.no_cluster_ips("m4"))
    gate = Gate(expectations, {url: Selector.of({"acme": "none"})}, today="2026-06-01")
    return sim.survey(replace(inventory, nodes=nodes), drops, gate=gate)


@pytest.mark.parametrize("accepted", ["nothing", "waivers", "expired", "baseline", "watch"])
def test_the_gate_decides_alike(accepted):
    snapshot = gated()
    found = analyse(snapshot).report.findings
    assert {"service-proxy-broken:label/acme.io/pool=p1", "expectation-failed:acme-is-there"} <= {f.id for f in found}

    def waived(day):
        return replace(snapshot.gate, waivers=tuple(Waiver(one.id, "Acme ticket 7", day) for one in found))

    changes = {
        "nothing": {},
        "waivers": {"gate": waived("2026-07-01")},
        "expired": {"gate": waived("2026-05-01")},
        "baseline": {"gate": replace(snapshot.gate, baseline=baseline_of(analyse(snapshot).report))},
        "watch": {"watch": Watch("m0", None, (found[0].id,), found[-1:])},
    }
    snapshot = replace(snapshot, **changes[accepted])
    after = shown(snapshot)
    assert wording(after) == wording(snapshot)
    assert not SECRETS.findall((to_json(after) + to_json(analyse(after).report)).decode())


def answers(inventory):
    """Of every pod to every other, with each path that something is known to ask for."""
    judge, parties = Judge(inventory), [FlowEnd.of(one) for one in inventory.pods]
    ways = [
        {},
        *({"app_protocol": AppProtocol.HTTP, "method": "GET", "path": edge.path} for edge in inventory.dependencies),
    ]
    return [judge.judge(Flow(*ends, 8080, **way)).ruling.answer for ends in product(parties, parties) for way in ways]


def check_policies(world):
    paths = ("/acme/items", "/acme-old", "/healthz")
    calls = tuple(
        Dependency("workload/shop/web", "service/shop/db", Source(SourceKind.QUESTION), path=path) for path in paths
    )
    inventory = replace(world.inventory, dependencies=calls)
    after = shown(Snapshot(1, inventory))
    assert answers(after.inventory) == answers(inventory)
    assert {"allow", "deny"} <= set(answers(inventory))
    assert not re.findall("acme|shop|scraper", to_json(after).decode())


@pytest.mark.parametrize("action", ["ALLOW", "DENY"])
@pytest.mark.parametrize(
    "rule",
    [
        istio.source(principals=[istio.WEB]),
        istio.source(principals=["cluster.local/ns/shop/*"]),
        istio.source(principals=["cluster.local/ns/acme-*"]),
        istio.source(principals=["*/sa/scraper"]),
        istio.source(notPrincipals=["*per"]),
        istio.source(namespaces=["acme-*"]),
        istio.source(namespaces=["*-ops", "s*"]),
        istio.source(serviceAccounts=["web", "acme-ops/scraper"]),
        istio.source(ipBlocks=["10.1.0.2/31"]),
        istio.operation(paths=["/acme*"], methods=["GET"], ports=["8080"]),
        istio.operation(paths=["/acme/*"], notHosts=[]),
        istio.operation(notPaths=["*old"]),
        {"when": [{"key": "source.namespace", "notValues": ["acme-d*"]}]},
    ],
)
def test_istios_rules_match_what_they_matched(action, rule):
    pods = [pod(name, SIDECAR) for name in ("web", "db", "acme-ops/scraper", "acme-dev/tool")]
    check_policies(World(*pods, pod("plain"), istio.policy(action, rule)))


@pytest.mark.parametrize(
    "things",
    [
        linkerd.by("MeshTLSAuthentication", identities=[linkerd.WEB]),
        linkerd.by("MeshTLSAuthentication", identities=["*.ops.serviceaccount.identity.linkerd.cluster.local"]),
        linkerd.by("MeshTLSAuthentication", identityRefs=[{"kind": "Namespace", "name": "ops"}]),
        linkerd.by("NetworkAuthentication", networks=[{"cidr": "10.1.0.0/16", "except": ["10.1.0.2/31"]}]),
        [linkerd.route("acme", {"path": {"type": "PathPrefix", "value": "/acme"}}), linkerd.authorize()],
        [linkerd.server("web", accessPolicy="all-unauthenticated")],
    ],
)
def test_linkerds_rules_match_what_they_matched(things):
    check_policies(linkerd.world(linkerd.server(), *things))


@pytest.mark.parametrize(
    ("name", "stalls"), [("acme-smtp", True), ("tcp-acme-smtp", False), ("acme-smtp-metrics", False), ("acme", False)]
)
def test_a_ports_name_still_tells_of_a_stall(name, stalls):
    meshed = with_pods(sim.cluster(), "s1", proxy=Proxy(Mesh.ISTIO, "s1"))
    services = tuple(replace(one, ports=(replace(one.ports[0], name=name),)) for one in meshed.services)
    assert bool(sim.findings(shown(sim.survey(replace(meshed, services=services))))) == stalls


LANDMARKS = sorted({*addresses.METADATA, *(one.partition("/")[0] for one in CLUSTER_NETWORKS), "0.0.0.0", "fe80::"})


@st.composite
def neighbours(draw):
    """Two addresses that are near each other, and often near a range with rules of its own."""
    start = draw(st.ip_addresses() | st.sampled_from(LANDMARKS).map(ip_address))
    steps = st.integers(0, start.max_prefixlen).flatmap(lambda bits: st.integers(0, 2**bits - 1))
    return [type(start)(int(start) ^ draw(steps)) for _ in range(2)]


@given(st.binary(max_size=8), neighbours(), st.integers(0, 32))
@example(b"", [ip_address("168.63.129.16"), ip_address("168.63.129.17")], 32)
def test_addresses_share_the_prefix_that_they_shared(key, pair, length):
    scrambled = AddressMap(key)
    one, other = (ip_address(scrambled.of(str(address))) for address in pair)
    assert (int(one) ^ int(other)).bit_length() == (int(pair[0]) ^ int(pair[1])).bit_length()
    network = ip_network((pair[0], length), strict=False)
    assert (other in ip_network(scrambled.of(str(network)))) == (pair[1] in network)
    assert addresses.is_off_limits(str(one)) == addresses.is_off_limits(str(pair[0]))
    for private in CLUSTER_NETWORKS:
        assert addresses.within(str(one), private) == addresses.within(str(pair[0]), private)


def test_what_is_the_same_everywhere_stays():
    same = ["127.0.0.1", "::1", "0.0.0.0/0", "::/0", "169.254.20.10", "224.0.0.1", "fe80::1", *addresses.METADATA]
    assert list(map(AddressMap(b"key").of, [*same, *CLUSTER_NETWORKS])) == [*same, *CLUSTER_NETWORKS]
