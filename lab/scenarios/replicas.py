"""One of a Service's several endpoints fails its share of the calls, and stays Ready."""

from lab.faults import Fault, Kubectl, Pause
from lab.incidents.manifests import document, ingress, listening_on, namespace, python, service, workload
from lab.incidents.programs import SERVE
from lab.incidents.steps import AllReady, Objects, Prints
from lab.incidents.traffic import BY_NODE_PORT, Visitors
from lab.scenario import Expect, ExpectCall, Scenario

# A request for /turn/HOW changes what it does with all later ones.
WEB = (
    SERVE
    + """
import sys, time
how = sys.argv[1]

def handle(request):
    global how
    if request.path.startswith("/turn/"):
        how = request.path.removeprefix("/turn/")
    elif how == "hung":
        time.sleep(3600)
    elif how == "cold":
        how = "200"
        time.sleep(5)
    request.reply(int(how) if how.isdecimal() and request.path == "/" else 200)

serve(8080, handle).join()
"""
)
WEB_WORKLOAD, WEB_SERVICE, WEB_INGRESS = "workload/farm/web", "service/farm/web", "ingress/farm/web"
PAST_WARMING_UP = Pause(60)
IMPATIENT_USERS = Visitors("web.example", 0.5, f"-m 2 {BY_NODE_PORT}/")


def site_of_three(name: str, status: int = 200) -> str:
    ref, at_once = f"farm/{name}", {"kind": "StatefulSet", "serviceName": name, "podManagementPolicy": "Parallel"}
    pods = python(ref, WEB, [str(status)], listening_on(8080), replicas=3, **at_once)
    return pods + service(ref, 80, 8080) + ingress(ref, f"{name}.example", name, 80)


def running(manifests: str) -> list[Fault]:
    return [Objects(namespace("farm") + manifests), AllReady("farm")]


def turned(pod: str, how: str) -> Kubectl:
    request = "import sys, urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/turn/' + sys.argv[1])"
    command = f'-n farm exec {pod} -- python3 -c "{request}"'
    return Kubectl(f"{command} {how}", f"{command} 200")


def served(name: str, status: int = 200) -> Prints:
    return Prints(f"curl -s -m 2 -w '%{{http_code}}' -H Host:{name}.example {BY_NODE_PORT}/", str(status))


WORKER = python("farm/worker", WEB, ["404"], listening_on(8080), labels={"app": "web", "role": "worker"})

BEHIND_INGRESS = [
    Scenario(
        "site-pods-differ-harmlessly",
        "no fault: one pod's next answer is slow, one limits its rate, and all of another backend's give 500 for /",
        [turned("web-1", "cold"), turned("limited-2", "429")],
        [],
        calls=[ExpectCall(WEB_INGRESS, WEB_SERVICE)],
        given=[
            *running(site_of_three("web") + site_of_three("limited") + site_of_three("api", 500)),
            *(served("web"), served("limited"), served("api", 500)),
        ],
    ),
    Scenario(
        "site-one-pod-hung",
        "one of three pods accepts connections and never answers, and users give up before the controller does",
        [turned("web-1", "hung"), IMPATIENT_USERS, IMPATIENT_USERS.get(0), IMPATIENT_USERS.get(200)],
        [Expect("endpoint-unreachable", f"{WEB_WORKLOAD} {WEB_SERVICE}", "web-1 is Ready and gives no", WEB_INGRESS)],
        calls=[ExpectCall(WEB_INGRESS, WEB_SERVICE, state="broken", basis="")],
        given=[*running(site_of_three("web")), served("web"), PAST_WARMING_UP],
    ),
    Scenario(
        "site-one-pod-erring",
        "one of three pods answers every request with 500",
        [turned("web-2", "500"), served("web", 500), served("web")],
        [Expect("http-error", f"{WEB_WORKLOAD} {WEB_SERVICE}", "web-2 is Ready and answers 500", WEB_INGRESS)],
        given=[*running(site_of_three("web")), served("web")],
    ),
    Scenario(
        "site-selector-takes-in-a-worker",
        "a backend's selector also matches a worker, which has the same port and answers 404",
        [Objects(WORKER), AllReady("farm"), served("web", 404), served("web")],
        [Expect("service-selector-too-wide", WEB_SERVICE, "straight to worker")],
        given=[*running(site_of_three("web")), served("web")],
    ),
]

LEFTOVER_SLICE = document(
    "discovery.k8s.io/v1",
    "EndpointSlice",
    "farm/stock-migration",
    metadata={"labels": {"kubernetes.io/service-name": "stock"}},
    addressType="IPv4",
    ports=[{"port": 8080}],
    endpoints=[{"addresses": ["10.244.2.250"], "conditions": {"ready": True}}],
)
STOCK = python("farm/stock", WEB, ["200"], listening_on(8080)) + service("farm/stock", 80, 8080)
ORDERS = {
    "command": ["sh", "-c", 'while :; do curl -fsS -m 2 "$STOCK_URL"; sleep 0.5; done'],
    "env": [{"name": "STOCK_URL", "value": "http://stock/"}],
}

INSIDE = [
    Scenario(
        "endpoint-left-by-hand",
        "an EndpointSlice that was made by hand for a migration still adds a dead address to a Service",
        [Objects(LEFTOVER_SLICE), Prints("kubectl -n farm logs deployment/orders", "curl: (")],
        [Expect("endpoint-unreachable", "service/farm/stock", "10.244.2.250", or_else="port-filtered")],
        given=[*running(STOCK), Objects(workload("farm/orders", ORDERS)), AllReady("farm")],
    ),
]
