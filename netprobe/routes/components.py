"""The things that can break. A route depends on many of them, and the localiser decides which is at fault."""

from enum import IntEnum, auto
from typing import NamedTuple

EVERY_NODE = "*"
# Security groups often admit only the ports from here up.
FIRST_HIGH_PORT, LOW_PORTS = 1024, "low ports"
OWN_ADDRESS = "own address"
FROM_THE_HOST = "from the host"
ENCAPSULATED, UNENCAPSULATED = "through a tunnel", "with no tunnel"


class Part(IntEnum):
    """The kinds of component. Where several fit the evidence equally, the first is named."""

    CLOSED_PORT = auto()
    """Something that only netprobe asks for and that healthy clusters refuse, such as its port on a host. No fault."""
    ENDPOINT = auto()
    TARGET = auto()
    API_PATH = auto()
    HAIRPIN = auto()
    SERVICE_PROXY = auto()
    RESOLVER = auto()
    HOST_INPUT = auto()
    """The way into a host from its own pods: on one port, or on all."""
    NAME = auto()
    EGRESS = auto()
    TUNNEL = auto()
    ROUTE = auto()
    HOST = auto()
    LINK = auto()
    FORWARDING = auto()
    PORT = auto()
    CLIENT = auto()
    """One of the user's pods, as the sender of its own calls."""
    EDGE_TARGET = auto()
    """A URL, as one edge host reaches it."""

    # Each of these is tested by a measurement, or by what a server answers.
    MTU = auto()
    LOSS = auto()
    TCP_LOSS = auto()
    DELAY = auto()
    NODE_PORT = auto()
    DNS_RECORDS = auto()
    SEARCH_DOMAIN = auto()
    CERTIFICATE = auto()
    GRPC_HEALTH = auto()
    CREDENTIALS = auto()
    INGRESS_RULE = auto()
    SITE_CERTIFICATE = auto()

    # Each of these is known to be faulty from the API or from a host's facts.
    LEASE = auto()
    EDGE_SITE = auto()
    """The way into an edge site, which is usually closed. No fault."""
    ADDRESS = auto()
    CONNTRACK = auto()
    LOCAL_ENDPOINT = auto()
    """The one that a node lacks, for a Service whose externalTrafficPolicy is Local."""

    CALL = auto()
    """Stands for whatever fails a client's own connections, if no other component accounts for them."""
    UNKNOWN = auto()
    """Stands for whatever fails the probes that no other component accounts for."""


NETWORK_PARTS = (Part.HOST, Part.LINK, Part.TUNNEL, Part.ROUTE, Part.FORWARDING)


class Component(NamedTuple):
    part: Part
    node: str = ""
    what: str = ""
    """A second node, an address, a Service or a URL, as the part requires."""
    scope: str = ""
    """The share of the part's traffic that is meant; empty for all of it."""
    family: int = 0
