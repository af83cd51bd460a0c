"""What readings of one real network namespace show."""

import shlex
import shutil
import time

import pytest

from benchmarks.pod_processes import OWN_ADDRESS, PEER_ADDRESS
from netprobe.agent.sockets import history, tables
from netprobe.agent.sockets import pod as pod_module
from netprobe.model.sockets import MAX_PEERS, FailureCounts, Listener

DROPPED = "10.96.0.9"


@pytest.fixture
def pod(node):
    return node.pod()


@pytest.fixture
def watched(node, pod):
    return node.watched(pod)


def read(watched):
    watched.poll()
    watched.read_table()
    return watched.describe(time.monotonic())


def ends(peers):
    return {(peer.address, peer.port, peer.protocol) for peer in peers}


@pytest.mark.parametrize("address", ["0.0.0.0", "::"])
def test_a_call_shows_at_both_ends_and_loopback_only_as_a_listener(pod, watched, address):
    pod.run(f"web, admin = listen(80, {address!r}), listen(9000, '127.0.0.1')")
    pod.run("kept += connect(web), connect(admin, '127.0.0.1', '127.0.0.1')")
    sockets = read(watched)
    assert ends(sockets.outbound) == {(PEER_ADDRESS, 80, "TCP")}
    assert ends(sockets.inbound) == {(OWN_ADDRESS, 80, "TCP")}
    assert sockets.listeners == (Listener(address, 80), Listener("127.0.0.1", 9000))
    assert (sockets.has_default_route, sockets.is_cut_short) == (True, False)


def test_an_ipv6_call_is_found_when_only_its_time_wait_is_left(pod, watched):
    pod.ip("address add fd00::2/128 dev lo nodad")
    pod.run("other, web = listen(81), listen(80, 'fd00::2'); call(web, 'fd00::2', 'fd00::2'); web.close()")
    [peer] = read(watched).outbound
    assert (peer.address, peer.port, peer.completed) == ("fd00::2", 80, 1)


def test_an_old_connection_proves_nothing_and_a_new_one_counts_once(pod, watched):
    pod.run("web = listen(80); old = connect(web)")
    assert [(peer.sockets, peer.worked) for _ in range(2) for peer in read(watched).outbound] == [(1, ())] * 2
    pod.run("new = connect(web)")
    [peer] = read(watched).outbound
    assert (len(peer.worked), peer.completed) == (1, 1)
    pod.run("new[0].close(); new[1].close()")
    assert [read(watched).outbound[0].completed for _ in range(2)] == [1, 1]


def test_time_wait_tells_when_each_call_ended(pod, watched):
    pod.run("web = listen(80); call(web); call(web)")
    first = time.monotonic()
    time.sleep(1.5)
    pod.run("call(web)")
    second = time.monotonic()
    [peer] = read(watched).outbound
    assert peer.worked == pytest.approx([time.monotonic() - second, time.monotonic() - first], abs=0.4)
    assert peer.completed == 3


def test_a_close_that_the_peer_has_not_returned_is_no_success(pod, watched):
    pod.run("web = listen(80); client, server = connect(web); client.close(); time.sleep(0.3)")
    assert [(peer.sockets, peer.worked) for peer in read(watched).outbound] == [(1, ())]


def test_a_dropped_syn_is_a_failure_until_it_is_answered(pod, watched):
    pod.run(f"web = listen(80); client = dial({DROPPED!r}, 80)")
    assert (read(watched).outbound[0].failed, watched.needs_second_look) == ((), True)
    time.sleep(1.3)
    sockets = read(watched)
    [peer] = sockets.outbound
    assert (peer.address, len(peer.failed), peer.unanswered_syns >= 2) == (DROPPED, 1, True)
    assert sockets.lately.syn_retransmits == sockets.ever.syn_retransmits >= 1
    pod.ip(f"address add {DROPPED}/32 dev lo")
    pod.run("kept.append(web.accept())")
    [peer] = read(watched).outbound
    assert (peer.failed, peer.unanswered_syns, len(peer.worked)) == ((), 0, 1)


def test_a_success_ages_only_once_it_is_known_to_be_the_last_or_something_fails(pod, watched):
    pod.run("web = listen(80); call(web)")
    [fresh] = read(watched).outbound[0].worked
    pod.run("call(web)")
    watched.poll()
    assert watched.describe(time.monotonic() + 100).outbound[0].worked == (fresh,)
    pod.run(f"dial({PEER_ADDRESS!r}, 81)")
    watched.poll()
    later = watched.describe(time.monotonic() + 100)
    assert (later.outbound[0].worked, later.lately) == ((), FailureCounts(failed_connects=1))


def test_a_forgotten_failure_does_not_bring_back_the_success_before_it(pod, watched, monkeypatch):
    pod.ip(f"address add {DROPPED}/32 dev lo")
    pod.run(f"web = listen(80); call(web, {DROPPED!r})")
    pod.ip(f"address delete {DROPPED}/32 dev lo")
    pod.run(f"client = dial({DROPPED!r}, 80); time.sleep(1.3)")
    [peer] = read(watched).outbound
    assert peer.failed[0] < peer.worked[0]
    assert not watched.needs_second_look
    pod.run("client.close()")
    monkeypatch.setattr(history, "FAILURE_SECONDS", 0)
    monkeypatch.setattr(pod_module, "FAILURE_SECONDS", 0)
    watched.poll()
    sockets = watched.describe(time.monotonic())
    assert (sockets.outbound[0].failed, sockets.outbound[0].worked, sockets.lately) == ((), (), FailureCounts())
    # Its TIME_WAIT entry is still in the table.
    assert read(watched).outbound[0].worked == ()


@pytest.mark.parametrize("listener", ["pass", "web.close()"])
def test_an_end_users_address_is_never_recorded(pod, watched, listener):
    pod.ip("address add 11.0.0.1/32 dev lo")
    pod.run(f"web = listen(443); kept += connect(web, {PEER_ADDRESS!r}, '11.0.0.1'); {listener}")
    sockets = read(watched)
    assert (ends(sockets.outbound), sockets.inbound) == ({(PEER_ADDRESS, 443, "TCP")}, ())


def test_connected_udp_sockets_are_calls_but_for_dns(pod, watched):
    pod.run("kept += [socket.socket(type=socket.SOCK_DGRAM) for _ in range(3)]")
    pod.run(f"kept[0].connect(({DROPPED!r}, 8125)); kept[1].connect(({DROPPED!r}, 53)); kept[2].bind(('', 514))")
    sockets = read(watched)
    assert ends(sockets.outbound) == {(DROPPED, 8125, "UDP")}
    assert sockets.listeners == (Listener("0.0.0.0", 514, "UDP"),)


def test_a_lost_route_shows_without_another_reading_of_the_table(pod, watched):
    assert read(watched).has_default_route
    pod.ip("route delete default")
    pod.run(f"dial({DROPPED!r}, 80)")
    watched.poll()
    sockets = watched.describe(time.monotonic())
    assert (sockets.has_default_route, sockets.lately.no_route) == (False, 1)
    pod.ip("-6 route add default dev eth0")
    assert read(watched).has_default_route


def test_a_long_table_is_cut_short_and_what_it_left_out_is_not_taken_for_new(pod, watched, monkeypatch):
    pod.run("web = listen(80); kept += [connect(web) for _ in range(100)]")
    with monkeypatch.context() as patch:
        patch.setattr(tables, "MAX_ROWS", 51)
        sockets = read(watched)
    assert (sockets.is_cut_short, sum(peer.sockets for peer in (*sockets.outbound, *sockets.inbound))) == (True, 50)
    sockets = read(watched)
    assert (sockets.is_cut_short, sockets.outbound[0].sockets, sockets.outbound[0].worked) == (False, 100, ())


def test_of_too_many_peers_the_failing_one_is_kept(pod, watched):
    pod.ip("route add local 10.2.0.0/24 dev lo")
    pod.run("web = listen(80); kept += [connect(web, f'10.2.0.{n}') for n in range(1, 100) for _ in range(2)]")
    pod.run(f"client = dial({DROPPED!r}, 80); time.sleep(1.3)")
    sockets = read(watched)
    assert (sockets.outbound[0].address, len(sockets.outbound), sockets.is_cut_short) == (DROPPED, MAX_PEERS, True)


def test_a_waiting_connect_shows_in_the_counts_of_a_pod_that_also_receives(node):
    pod = node.pod()
    pod.run("web = listen(80)")
    watched = node.watched(pod)
    pod.run("kept = dial('127.0.0.1', 80); time.sleep(0.05)")
    watched.poll()
    assert not watched.may_be_connecting
    pod.run(f"another = dial('127.0.0.1', 80); waiting = dial({DROPPED!r}, 80); time.sleep(0.05)")
    watched.poll()
    assert (watched.may_be_connecting, watched.is_suspect(time.monotonic())) == (True, False)


def firewall(pod, rule):
    ruleset = f"table ip test {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}"
    pod.run(f"assert not os.system({f'nft {shlex.quote(ruleset)}'!r})")


needs_nft = pytest.mark.skipif(not shutil.which("nft"), reason="it takes nftables")


@needs_nft
def test_a_connect_that_a_rule_rejects_at_once_is_counted(pod, watched):
    firewall(pod, "tcp dport 81 reject")
    pod.run(f"kept += [dial({PEER_ADDRESS!r}, 81) for _ in range(3)]")
    assert read(watched).lately.failed_connects >= 3


@needs_nft
def test_an_open_connection_is_stalled_for_as_long_as_its_data_goes_unacknowledged(pod, watched, monkeypatch):
    monkeypatch.setattr(history, "STALLED_AFTER_RETRANSMITS", 1)
    pod.run("web = listen(80); client, server = connect(web); client.send(b'a')")
    assert [peer.stalled for peer in read(watched).outbound] == [0]
    firewall(pod, "tcp dport 80 drop")
    pod.run("client.send(b'b')")
    for expected in (1, 0):
        deadline = time.monotonic() + 20
        while [peer.stalled for peer in read(watched).outbound] != [expected]:
            assert time.monotonic() < deadline
            time.sleep(0.1)
        pod.run("os.system('nft flush ruleset')")
