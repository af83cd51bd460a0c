"""Protocol detection: a mesh proxy waits for the client's first bytes, which never come if the server speaks first."""

import re

from netprobe.model.flow import Speech
from netprobe.model.inventory import Pod, ServicePort
from netprobe.model.mesh import Mesh, among
from netprobe.policy.flows import speech_of
from netprobe.policy.judge import Judge

DETECTION_SECONDS = 10
SPEAKS_FIRST = {
    21: "ftp",
    22: "ssh",
    25: "smtp",
    110: "pop3",
    143: "imap",
    587: "submission",
    3306: "mysql",
    4222: "nats",
}
ALSO_BY_NAME = ("mariadb", "sftp", "galera")
# Istio takes these for plain TCP without being told.
ISTIO_KNOWS = (25, 3306)


def waits_for_client(judge: Judge, port: ServicePort, pod: Pod, number: int) -> bool:
    proxy = pod.proxy
    if not proxy or port.protocol != "TCP" or among(number, proxy.skip_inbound) or port.app_protocol:
        return False
    if proxy.mesh is Mesh.LINKERD:
        server = judge.linkerd.server_of(pod, number)
        told = judge.linkerd.is_opaque(pod, proxy, number) or (server and server.protocol != "unknown")
        return not told and speech_of(port) not in (Speech.HTTP, Speech.GRPC)
    return proxy.mesh is Mesh.ISTIO and speech_of(port) is Speech.UNKNOWN and port.port not in ISTIO_KNOWS


def speaks_first(port: ServicePort, pod: Pod, number: int) -> str:
    """What suggests that the server does, if anything."""
    for name in (port.name, *(name for name, declared in pod.ports.items() if declared == number)):
        words = set(re.split(r"[^a-z0-9]", name))
        if words & {*SPEAKS_FIRST.values(), *ALSO_BY_NAME} and words.isdisjoint(("metrics", "exporter", "monitor")):
            return f"its name, {name}"
    known = next((one for one in (port.port, number) if one in SPEAKS_FIRST), 0)
    return f"its number, which is {SPEAKS_FIRST[known]}'s" if known else ""
