"""Agents need a URL whole. A snapshot, and so every report, gets it without the secrets in its query."""

from dataclasses import replace
from functools import cache

from netprobe.model import refs
from netprobe.model.gate import URL, Expectation
from netprobe.model.secrets import WITHHELD, masked
from netprobe.model.snapshot import Observation, Snapshot
from netprobe.model.target import Chain, Hop


def withheld(snapshot: Snapshot) -> Snapshot:
    gate, taken = snapshot.gate, set[str]()

    @cache
    def shown(url: str) -> str:
        """URLs that differ only in what is withheld are numbered, or they would pass for one that fails sometimes."""
        candidate = plain = masked(url)
        number = 1
        while plain != url and WITHHELD in plain and candidate in taken:
            number += 1
            candidate = plain.replace(WITHHELD, f"{WITHHELD}-{number}", 1)
        taken.add(candidate)
        return candidate

    def of_expectation(expectation: Expectation) -> Expectation:
        target = expectation.target
        if target.kind != URL:
            return expectation
        return replace(expectation, target=replace(target, name=shown(target.name)))

    def of_observation(observation: Observation) -> Observation:
        check = observation.check
        if not check.url or shown(check.url) == check.url:
            return observation
        probe = replace(check.probe, subject=masked(check.probe.subject))
        return replace(observation, check=replace(check, url=shown(check.url), probe=probe))

    return replace(
        snapshot,
        targets=tuple(map(shown, snapshot.targets)),
        gate=replace(
            gate,
            expectations=tuple(map(of_expectation, gate.expectations)),
            origins={shown(url): selector for url, selector in gate.origins.items()},
        ),
        with_credentials=tuple(map(shown, snapshot.with_credentials)),
        alive=tuple(map(shown, snapshot.alive)),
        chains=tuple(
            Chain(shown(chain.url), tuple(Hop(shown(hop.url), hop.host) for hop in chain.hops))
            for chain in snapshot.chains
        ),
        observations=tuple(map(of_observation, snapshot.observations)),
        gaps=tuple(
            replace(gap, what=refs.url(shown(refs.short(gap.what)))) if refs.kind(gap.what) == "url" else gap
            for gap in snapshot.gaps
        ),
    )
