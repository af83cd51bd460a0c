"""Each way of writing a name. All go through the same aliases, so that what matched before still does."""

import re
from functools import cache
from ipaddress import ip_address

from netprobe.model import refs
from netprobe.model.cluster_dns import NODE_CACHE_MARKS
from netprobe.model.report import Cause
from netprobe.model.url import RECORDS, SCHEMES
from netprobe.redact import kept
from netprobe.redact.aliases import Aliases, Census, Kind, Whole

# Whatever isn't ASCII counts as a letter, but for the marks that netprobe's own messages use.
LETTER = r"[^\x00-/:-@\[-^`{-\x7f“”…]"
UNIT = re.compile(rf"(?P<address>\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?!{LETTER}))|{LETTER}(?:{LETTER}|-)*")
WITH_PORT = re.compile(r"(\[.*\]|[^:]*)(:\d{1,5})")
REVERSE = re.compile(r"((?:\d{1,3}\.){4})in-addr\.arpa(\.?)|((?:[0-9a-f]\.){32})ip6\.arpa(\.?)")
URL = re.compile(r"(\w+)://([^/?#]*)(.*)", re.DOTALL)
DNS_OPTIONS = re.compile(rf"((type=({'|'.join(RECORDS)})|transport=(tcp|udp))(&|$))*", re.IGNORECASE)
NEXT_REF = re.compile(rf",(?=(?:{'|'.join(sorted(kept.OBJECT_KINDS))})[./])")
NAMED_BY = {"service": Kind.APP, "workload": Kind.APP, "pod": Kind.POD, "namespace": Kind.NAMESPACE}
CAUSES = frozenset(Cause)


class Names:
    def __init__(self, aliases: Aliases | Census) -> None:
        self.aliases = aliases
        self._named = cache(self._name)

    def name(self, text: str, kind: Kind = Kind.NAME, keep: frozenset[str] = frozenset()) -> str:
        """Unit by unit, so `web.shop.svc` still means the Service `web` in the namespace `shop`."""
        return self._named(text, kind, keep)

    def _name(self, text: str, kind: Kind, keep: frozenset[str]) -> str:
        def of_unit(found: re.Match[str]) -> str:
            unit = found[0]
            if unit in kept.UNITS or unit in keep:
                return unit
            if found["address"] and (address := self.aliases.addresses.of(unit)):
                return address
            own = Kind.DOMAIN if kind in (Kind.NODE, Kind.POD) and found.start() else kind
            # With the next character, as `web-2.a` sorts before `web.a`.
            alias = self.aliases.unit(unit, own, text[found.start() : found.end() + 1])
            return "-".join((alias, *(mark for mark in NODE_CACHE_MARKS if mark in unit)))

        return self.aliases.addresses.of(text) or self._reverse(text) or UNIT.sub(of_unit, text)

    def whole(self, text: str, sort: Whole = Whole.TEXT) -> str:
        return text and self.aliases.whole(text, sort)

    def host(self, text: str) -> str:
        """It may have a port, or be a socket's path."""
        if text.startswith("/"):
            return self.path(text)
        host, port = found.groups() if (found := WITH_PORT.fullmatch(text)) else (text, "")
        if host.startswith("[") and host.endswith("]"):
            return f"[{self._bare_host(host[1:-1])}]{port}"
        return self._bare_host(host) + port

    def path(self, text: str) -> str:
        return self.name(text, Kind.PATH, kept.PATH_UNITS)

    def url(self, text: str) -> str:
        found = URL.fullmatch(text)
        if not found:
            return self.host(text)
        scheme, host, rest = found.groups()
        start = f"{scheme if scheme.lower() in SCHEMES else self.name(scheme)}://{self.host(host)}"
        if scheme.lower() != "dns":
            return start + self.path(rest)
        name, mark, query = rest.partition("?")
        slashes = name[: len(name) - len(name.lstrip("/"))]
        options = query if DNS_OPTIONS.fullmatch(query) else self.path(query)
        return f"{start}{slashes}{self.host(name.lstrip('/'))}{mark}{options}"

    def key(self, text: str) -> str:
        if not text or text in kept.LABEL_KEYS:
            return text
        ending = kept.KEY_ENDING.search(text)
        parts = (self.whole(text, Whole.KEY), "beta" * ("beta" in text), ending[0] if ending else "")
        return "-".join(filter(None, parts))

    def value(self, text: str) -> str:
        return self.name(text, Kind.VALUE, kept.LABEL_VALUES if text in kept.LABEL_VALUES else frozenset())

    def labels(self, text: str) -> str:
        """As KEY=VALUE,KEY=VALUE."""
        terms = (term.partition("=") for term in text.split(","))
        return ",".join(self.key(key.strip()) + mark + self.value(value.strip()) for key, mark, value in terms)

    def port(self, text: str) -> str:
        """A mesh goes by the first word of a port's name, and the guess that a server speaks first by any."""
        first, *others = parts = text.split("-")
        if re.fullmatch(r"\d{0,5}", text) or kept.PORT_WORDS.issuperset(parts):
            return text
        start = [first] if first in kept.PORT_WORDS else []
        return "-".join((*start, self.whole(text, Whole.PORT), *(word for word in others if word in kept.PORT_WORDS)))

    def interface(self, text: str) -> str:
        return text if kept.INTERFACE.fullmatch(text) else self.name(text, Kind.INTERFACE)

    def mac(self, text: str) -> str:
        return text and self.aliases.addresses.of_mac(text)

    def kind(self, text: str) -> str:
        """Of an object, or of a list of them. An operator's own kinds are names like any other."""
        name, _, group = text.lower().partition(".")
        is_known = (name in kept.OBJECT_KINDS or name in kept.RESOURCES) and (not group or group in kept.GROUPS)
        return text if is_known or text == "pods/log" else self.whole(text.lower(), Whole.KIND)

    def ref(self, text: str) -> str:
        kind, slash, rest = text.partition("/")
        return f"{self.kind(kind)}/{self._after_kind(kind, rest)}" if slash else self.name(text)

    def expectation(self, name: str) -> str:
        """Its id has hyphens for its spaces."""
        return self.whole("-".join(name.split()), Whole.EXPECTATION)

    def finding_id(self, text: str) -> str:
        cause, _, key = text.partition(":")
        if cause not in CAUSES:
            return self.whole(text)
        if cause == Cause.EXPECTATION_FAILED:
            return f"{cause}:{self.whole(key, Whole.EXPECTATION)}"
        places = [key] if key in kept.ID_KEYS else NEXT_REF.split(key)
        shown = [place if place in kept.ID_KEYS else self.ref(place) for place in places]
        # Diagnosis sorts these, and a name that stays may have changed places with an alias.
        is_sorted = {refs.kind(place) for place in places} in ({"node"}, {"service"}) and places == sorted(places)
        return f"{cause}:{','.join(sorted(shown) if is_sorted else shown)}"

    def _after_kind(self, kind: str, text: str) -> str:
        if kind == "url":
            return self.url(text)
        if kind == "label":
            return self.labels(text)
        if kind in ("node", "edge", "cidr"):
            return self.name(text, Kind.NODE)
        if kind == "kind":
            resource, slash, namespace = (text, "", "") if text == "pods/log" else text.partition("/")
            return self.kind(resource) + slash + self.name(namespace, Kind.NAMESPACE)
        namespace, slash, name = text.rpartition("/")
        is_policy = kind.partition(".")[0] in kept.POLICY_KINDS
        # Of policies that are as old as each other, the first by name decides.
        shown = self.whole(name, Whole.POLICY) if is_policy else self.name(name, NAMED_BY.get(kind, Kind.NAME))
        return self.name(namespace, Kind.NAMESPACE) + slash + shown

    def _bare_host(self, text: str) -> str:
        address, mark, zone = text.partition("%")
        return self.name(address.lower(), Kind.HOST) + mark + self.interface(zone)

    def _reverse(self, text: str) -> str:
        if not (found := REVERSE.fullmatch(text)):
            return ""
        parts = (found[1] or found[3]).split(".")[-2::-1]
        address = ".".join(parts) if found[1] else ":".join(re.findall("....", "".join(parts)))
        shown = self.aliases.addresses.of(address)
        return ip_address(shown).reverse_pointer + (found[2] or found[4] or "") if shown else ""
