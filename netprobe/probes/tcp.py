"""A bare connect, which may go on to listen for a while. Nothing is sent, so it is safe on a port of any protocol."""

import asyncio
from contextlib import suppress

from netprobe.model.probe import GREETING, Phase
from netprobe.probes.attempt import Attempt
from netprobe.probes.stream import connect

MARGIN = 0.05


async def run(attempt: Attempt) -> None:
    stream = await connect(attempt, attempt.probe.host)
    if attempt.probe.listen:
        attempt.begin(Phase.RESPONSE)
        # Most servers wait for the client, so silence is no failure. Being hung up on is.
        with suppress(TimeoutError):
            await asyncio.wait_for(stream.read(), min(attempt.probe.listen, attempt.remaining - MARGIN))
            attempt.note(detail=GREETING, greeted=True)
