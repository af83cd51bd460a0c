"""The reading of a proxy's replies, and the lab's stand-in, against what the real Linkerd was seen to answer."""

import asyncio
import json
import re

import pytest

from lab import stand_in
from netprobe.platforms.agent_registry import proxy_reply
from tests import observed
from tests.compatibility import requests

MESHED = ("web", "scraper")


@pytest.fixture(scope="module")
def calls():
    return [call for trial in observed.load("linkerd")["trials"] for call in trial["calls"]]


def reading(reply):
    if "grpc-status" in reply:
        return proxy_reply(int(reply["grpc-status"]), reply, reply.get("grpc-message", ""), is_grpc=True)
    return proxy_reply(int(reply[":status"]), reply, "", is_grpc=False)


def test_each_refusal_is_taken_for_the_proxys_and_no_answer_of_the_application_is(calls):
    found = {(call["arrived"], reading(call["reply"])) for call in calls if ":status" in call["reply"]}
    assert found == {(True, None), (False, "bare-denial"), (False, "denied"), (False, "no-route")}


@pytest.mark.parametrize("is_meshed", [False, True])
@pytest.mark.parametrize("speech", ["http", "grpc", "opaque"])
async def test_the_stand_in_refuses_as_the_real_proxy_does(calls, serve, monkeypatch, speech, is_meshed):
    async def identify(_):
        return "web" * is_meshed

    monkeypatch.setattr(stand_in, "_identify", identify)
    host, _, port = (await serve(stand_in.StandIn("db", "80", "81")._inbound)).rpartition(":")
    reply = await asyncio.to_thread(requests.ask, host, int(port), speech, "GET", "/a.Service/Method")
    # A 404 is for a request with no route, and the stand-in has no routes.
    refused = (call for call in calls if not call["arrived"] and call["reply"].get(":status") != "404")
    alike = (call for call in refused if call["speech"] == speech and (call["from"] in MESHED) == is_meshed)
    assert reply in [json.loads(re.sub(r"client \S+ server: \S+ ", "", json.dumps(call["reply"]))) for call in alike]
