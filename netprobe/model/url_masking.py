"""Agents need a URL whole. A snapshot, and so every report, gets it without the secrets in its query."""

from dataclasses import replace

from netprobe.model import refs
from netprobe.model.gate import URL, Expectation
from netprobe.model.secrets import WITHHELD, masked
from netprobe.model.snapshot import Observation, Snapshot
from netprobe.model.target import Chain, Hop


class _Urls(dict[str, str]):
    """Two URLs that differ only in what is withheld are numbered, or they would pass for one that fails sometimes."""

    def __missing__(self, url: str) -> str:
        shown = plain = masked(url)
        number = 1
        while plain != url and WITHHELD in plain and shown in self.values():
            number += 1
            shown = plain.replace(WITHHELD, f"{WITHHELD}-{number}", 1)
        self[url] = shown
        return shown


def withheld(snapshot: Snapshot) -> Snapshot:
    urls, gate = _Urls(), snapshot.gate

    def of_expectation(expectation: Expectation) -> Expectation:
        target = expectation.target
        if target.kind != URL:
            return expectation
        return replace(expectation, target=replace(target, name=urls[target.name]))

    def of_observation(observation: Observation) -> Observation:
        check = observation.check
        if not check.url or urls[check.url] == check.url:
            return observation
        probe = replace(check.probe, subject=masked(check.probe.subject))
        return replace(observation, check=replace(check, url=urls[check.url], probe=probe))

    return replace(
        snapshot,
        targets=tuple(urls[url] for url in snapshot.targets),
        gate=replace(
            gate,
            expectations=tuple(map(of_expectation, gate.expectations)),
            origins={urls[url]: selector for url, selector in gate.origins.items()},
        ),
        with_credentials=tuple(urls[url] for url in snapshot.with_credentials),
        alive=tuple(urls[url] for url in snapshot.alive),
        chains=tuple(
            Chain(urls[chain.url], tuple(Hop(urls[hop.url], hop.host) for hop in chain.hops))
            for chain in snapshot.chains
        ),
        observations=tuple(map(of_observation, snapshot.observations)),
        gaps=tuple(
            replace(gap, what=refs.url(urls[refs.short(gap.what)])) if refs.kind(gap.what) == "url" else gap
            for gap in snapshot.gaps
        ),
    )
