"""Path MTU and traceroute, as an unprivileged user, across real routers in network namespaces with no way out."""

import json
import subprocess
import sys

import pytest

from lab.install import INSTALLED_DEBS, obstacle
from lab.packages import install_debs

pytestmark = pytest.mark.skipif(bool(obstacle()), reason="it needs network namespaces")

# here -- one -- two -- far
NETWORK = """
mount -t tmpfs tmpfs /run
ip netns attach here $$
last=here n=0
for name in one two far; do
    n=$((n + 1))
    ip netns add $name
    ip -n $last link add out type veth peer name in netns $name
    ip -n $last addr add 10.9.$n.1/24 dev out; ip -n $last addr add fd09:$n::1/64 dev out nodad
    ip -n $name addr add 10.9.$n.2/24 dev in; ip -n $name addr add fd09:$n::2/64 dev in nodad
    ip -n $last link set out up; ip -n $name link set in up; ip -n $name link set lo up
    ip -n $last route add 10.9.3.2 via 10.9.$n.2; ip -n $last route add fd09:3::2 via fd09:$n::2
    ip -n $name route add default via 10.9.$n.1; ip -n $name route add default via fd09:$n::1
    ip netns exec $name sysctl -qw net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1 \\
        net.ipv4.icmp_ratelimit=0 net.ipv6.icmp.ratelimit=0
    last=$name
done
sysctl -qw net.ipv4.ping_group_range="0 65535"
drop() { ip netns exec two nft "table inet t { chain c { type filter hook $1 priority 0; $2 drop; }; }"; }
"""
# It loads first, since the checkout may be closed to other users.
PROBE = """
import asyncio, dataclasses, json, os, sys
from netprobe import probes
from netprobe.model.url import parse_url
probe = parse_url(sys.argv[1], 4)
probes.load(probe.protocol)
os.setgid(65534)
os.setuid(65534)
async def main():
    for _ in range(10):
        # IPv6 can't find a neighbour until its link-local address has been checked for duplicates.
        if (await probes.send(dataclasses.replace(probe, protocol="icmp", port=0, count=1, timeout=0.5))).ok:
            break
    print(json.dumps(dataclasses.asdict(await probes.send(probe))))
probes.load("icmp")
asyncio.run(main())
"""
FAR = ["10.9.3.2", "[fd09:3::2]"]


def across(url, fault=""):
    install_debs(INSTALLED_DEBS)
    script = f'{NETWORK}\n{fault}\nexec "$0" -c "$1" "$2"'
    words = ["unshare", "--net", "--mount", "sh", "-ec", script, sys.executable, PROBE, url]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize(
    ("fault", "outcome", "size"),
    [
        ("", "ok", 1500),
        ("ip -n two link set out mtu 1400; ip -n far link set in mtu 1400", "ok", 1400),
        ("drop forward 'meta length > 1333'", "blackhole", 1333),
    ],
)
def test_the_largest_packet_is_found_to_the_byte(far, fault, outcome, size):
    result = across(f"mtu://{far}", fault)
    assert (result["outcome"], result["size"]) == (outcome, size)


@pytest.mark.parametrize("far", FAR)
@pytest.mark.parametrize(
    ("fault", "outcome", "hops"), [("", "refused", 3), ("drop prerouting 'tcp dport 80'", "timeout", 1)]
)
def test_a_trace_ends_at_the_last_router_that_answers(far, fault, outcome, hops):
    result = across(f"trace://{far}:80", fault)
    address = "{0} fd09:{0}::2" if "[" in far else "{0} 10.9.{0}.2"
    assert (result["outcome"], result["answers"]) == (outcome, [address.format(hop + 1) for hop in range(hops)])
