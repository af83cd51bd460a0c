"""The scenarios with a mesh, on the real Linkerd."""

from dataclasses import replace

from lab.extra import Extra
from lab.faults import Fault
from lab.scenario import Expect, Scenario
from lab.settings import Shape

WITH_LINKERD = Shape(linkerd=True)
NAMES = """
    healthy mesh-denies-on-purpose worker-denied-by-mesh worker-not-meshed worker-cut-by-network mesh-stalls
    proxy-without-app
"""

# The stand-in has no outbound side.
HELD = Scenario(
    "mesh-holds-a-client",
    "a meshed client waits for a greeting, on a port whose name and number tell nothing",
    [
        Extra(["greeter", "8080"], port=7000, port_name="feed", injected=True),
        Extra(["listener", "extra:7000"], name="caller", on="peer", injected=True),
    ],
    [Expect("mesh-protocol-stall", "service/extra/extra", "each of its 6 connections", severity="warning")],
)


def on_linkerd(usual: dict[str, Scenario]) -> list[Scenario]:
    return [
        replace(
            one,
            name=f"{one.name}@linkerd",
            about=one.about.removesuffix(" (stand-in proxy)"),
            faults=list(map(_injected, one.faults)),
            shape=WITH_LINKERD,
        )
        for one in (*(usual[name] for name in NAMES.split()), HELD)
    ]


def _injected(fault: Fault) -> Fault:
    """The real proxy takes the application's own port, which the stand-in has to hold itself."""
    if not isinstance(fault, Extra) or fault.stand_in is None:
        return fault
    args = ["8080" if word in fault.stand_in[:1] else word for word in fault.args]
    return replace(fault, args=args, stand_in=None, injected=True)
