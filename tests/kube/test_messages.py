"""A cluster's messages become typed facts, and none of their free text gets any further."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netprobe.kube.agents.pod_status import read_agent_pod, refusal_of
from netprobe.kube.client.api import Refusal
from netprobe.kube.inventory.nodes import read_node
from netprobe.kube.inventory.pods import read_pod
from netprobe.model.message_parser import parse_message
from netprobe.parsing import objects
from tests.bad_input.damage import seeded
from tests.kube.messages import MESSAGES, SECRET
from tests.kube.test_reading import NOW, at, pod


@pytest.mark.parametrize(("message", "shown"), MESSAGES.items(), ids=range(len(MESSAGES)))
def test_a_message_is_shown_as_its_facts(message, shown):
    assert str(parse_message(message)) == shown


def statuses_with(message):
    """Each place in a pod's status that holds text."""
    code, _, rest = message.partition(": ")
    for state in ("waiting", "terminated"):
        for said in ({"reason": code, "message": rest}, {"reason": "StartError", "message": message}):
            yield {"containerStatuses": [{"state": {state: said | {"exitCode": 1}}}]}
    for condition in ("Ready", "PodScheduled"):
        yield {"conditions": [{"type": condition, "status": "False", "reason": code, "message": message}]}
    yield {"phase": "Failed", "reason": code, "message": message}
    yield {"phase": "Pending", "containerStatuses": [{"state": {"waiting": {"reason": "ContainerCreating"}}}]}


def everything_read_from(message):
    for reason in ("Unhealthy", "FailedCreatePodSandBox", "FailedCreate", SECRET):
        event = {"reason": reason, "message": message, "count": 30, "lastTimestamp": at(NOW)}
        events = [msgspec.convert(event, objects.Event)]
        yield refusal_of("", events)
        for status in statuses_with(message):
            raw = pod({"nodeName": "a"}, status, labels={"netprobe/network": "pod"})
            yield read_pod(raw, events, NOW, objects.Meta())
            yield read_agent_pod(raw, events, NOW)
    node = {"status": {"conditions": [{"type": "Ready", "status": "False", "message": message}]}}
    yield read_node(msgspec.convert(node, objects.Node), None, NOW)
    yield str(Refusal.parsed(403, message))


@pytest.mark.parametrize("message", [message for message in MESSAGES if SECRET in message], ids=lambda text: text[:40])
def test_no_reader_keeps_a_secret_wherever_the_message_stands(message):
    assert SECRET not in repr(list(everything_read_from(message)))


QUOTING = [
    'StartError: exec: "db {}": stat db {}: no such file or directory',
    "Readiness probe failed: {}",
    "PostStartHookError: Exec lifecycle hook ([sh -c {}]) failed, message: {}",
    'admission webhook "a.b.c" denied the request: {}',
    'MountVolume.SetUp failed for volume "a" : mount failed: {}',
    'ErrImagePull: failed to pull image "db": {}',
]
# A secret in the very place where a real message has a name that is kept.
NAMES = [
    "redis-server",
    "redis-cli",
    "db",
    "web-tls",
    "data",
    "bridge",
    "check.example.com",
    "team",
    "ci",
    "cfs_quota_us",
]
LOOK_ALIKES = [message.replace(name, SECRET) for message in MESSAGES for name in NAMES if name in message]


@seeded(300)
@given(st.sampled_from(QUOTING), st.sampled_from(LOOK_ALIKES), st.text(max_size=3))
def test_quoted_text_cannot_pass_for_the_senders_own(form, look_alike, padding):
    assert SECRET not in repr(parse_message(form.replace("{}", padding + look_alike)))


@pytest.mark.parametrize("piece", ["/sys/fs/cgroup/", '"', "a", "/a", "unexpected status ", "exec: ", "1 ", "image "])
def test_a_long_and_repetitive_message_is_read_to_its_end(piece):
    assert str(parse_message(f"StartError: {piece * 200_000}: invalid argument")).endswith("invalid argument")
