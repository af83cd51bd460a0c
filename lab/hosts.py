"""What scenarios put on hosts, outside the cluster's pods."""

import shlex
import sys
from dataclasses import dataclass

from lab import layout
from lab.faults import Daemon, Fault, File, Script, Site
from lab.pki import server_credentials
from lab.tools import tool

PROGRAM = shlex.join([sys.executable, str(layout.SOURCE / "host_programs.py")])
SERVER = shlex.join([sys.executable, str(layout.SOURCE / "server.py")])
TOKEN = "hunter2"
NGINX = f"""
daemon off;
master_process off;
pid nginx.own-pid;
events {{}}
http {{
    access_log off;
    {" ".join(f"{kind}_temp_path nginx;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))}
    server {{ listen $gateway:8080; location / {{ proxy_pass http://127.0.0.1:3000; }} }}
    server {{
        listen $gateway:8081;
        if ($$http_authorization != "Bearer {TOKEN}") {{ return 401; }}
        location / {{ proxy_pass http://127.0.0.1:3000; }}
    }}
}}
"""
ON_GATEWAY = "ip netns exec gateway"
GATEWAY_HOST = Script(
    "ip netns add gateway; ip link add gateway type veth peer name eth0 address 02:00:00:00:01:00 netns gateway; "
    "ip link set gateway master switch up; ip -n gateway addr add $gateway/24 dev eth0; "
    "ip -n gateway link set lo up; ip -n gateway link set eth0 up",
    "ip link del gateway || true; ip netns del gateway || true",
    on="world",
)
HUB = Daemon("hub", f"{PROGRAM} hub $api:6443", on="node", ready="ss -ltn | grep -q :10267")
# The relay takes the place of the node's cable.
SLOW_CABLE: list[Fault] = [
    Script(
        "ip link add near type veth peer name far; ip link set near up; ip link set far master switch up; "
        "ip link set $node nomaster",
        "ip link set $node master switch; ip link del near || true",
        on="world",
    ),
    Daemon("delay", f"{PROGRAM} delay $node near 30", ready="ss -0 | grep -q near"),
]


@dataclass(frozen=True)
class Nginx:
    """The real one, on the gateway host. Port 8081 wants a token."""

    def apply(self, site: Site) -> None:
        File("nginx.conf", NGINX).apply(site)
        command = f"{ON_GATEWAY} {shlex.quote(str(tool('nginx')))} -e stderr -p . -c nginx.conf"
        Daemon("nginx", command, ready=f"{ON_GATEWAY} ss -ltn | grep -q :8081").apply(site)

    def undo(self, site: Site) -> None:
        Daemon("nginx", "").undo(site)


GATEWAY: list[Fault] = [
    GATEWAY_HOST,
    Daemon("relay", f"{ON_GATEWAY} {PROGRAM} relay 3000 plugin.sock", ready=f"{ON_GATEWAY} ss -ltn | grep -q :3000"),
    Nginx(),
]


@dataclass(frozen=True)
class ExpiredServer:
    """At $outside:8443."""

    server = Daemon("https", f"{SERVER} https 8443 expired.pem", ready="ss -ltn | grep -q :8443")

    def apply(self, site: Site) -> None:
        File("expired.pem", server_credentials(site.lab.state, layout.OUTSIDE_ADDRESS, -1)).apply(site)
        self.server.apply(site)

    def undo(self, site: Site) -> None:
        self.server.undo(site)
