"""The rules of Istio's AuthorizationPolicy, which a snapshot holds as they were written."""

import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from netprobe.model.gate import URL
from netprobe.model.mesh import WITHHELD
from netprobe.model.probe import GRPC_HEALTH
from netprobe.model.snapshot import Snapshot
from netprobe.redact import kept, values
from netprobe.redact.aliases import Whole
from netprobe.redact.names import LETTER, Names

FIELDS = kept.words("""
    from to when source operation key values hosts ports methods paths
    principals requestprincipals namespaces serviceaccounts trustdomains ipblocks remoteipblocks
""")
CONDITION_KEYS = kept.words("""
    source.principal source.namespace source.serviceAccount source.ip remote.ip destination.ip destination.port
    connection.sni request.auth.principal request.auth.audiences request.auth.presenter request.auth.claims
    request.headers request.method request.path
""")
BY_KEY = {
    "source.principal": "principals",
    "source.namespace": "namespaces",
    "destination.port": "ports",
    "request.method": "methods",
    "request.path": "paths",
}
CUTS_A_UNIT = re.compile(rf"\*(?:{LETTER}|-)[^{{]*|[^{{*][^{{]*(?<={LETTER}|-)\*|{LETTER}\*")


class AuthorizationRules:
    def __init__(self, names: Names, snapshot: Snapshot) -> None:
        self._names, self._snapshot = names, snapshot

    def rule(self, part: dict[str, Any]) -> dict[str, Any]:
        shown = {}
        for name, value in part.items():
            field = name.removeprefix("not").lower()
            meaning = BY_KEY.get(part.get("key", ""), "") if field == "values" else field
            shown[name if field in FIELDS else self._names.whole(name)] = self._any(value, meaning)
        return shown

    def _any(self, value: object, field: str) -> object:
        if isinstance(value, dict):
            return self.rule(value)
        if isinstance(value, list | tuple):
            shown: list[object] = []
            for item in value:
                shown += self._pattern(item, field) if isinstance(item, str) else [self._any(item, field)]
            return shown
        return self._key(str(value)) if field == "key" else self._names.whole(str(value))

    def _key(self, key: str) -> str:
        start, mark, _ = key.partition("[")
        if start not in CONDITION_KEYS:
            return "request." * key.startswith("request.") + self._names.whole(key)
        return f"{start}[{self._names.whole(key)}]" if mark else key

    def _pattern(self, pattern: str, field: str) -> list[str]:
        """Aliases don't start as their names do, so `team-*` gives way to a list of what it matches."""
        if not CUTS_A_UNIT.fullmatch(pattern):
            return [self._text(pattern, field)]
        known = self._known.get(field, ())
        if pattern.startswith("*"):
            alias, matched = "*{}", [name for name in known if name.endswith(pattern[1:])]
        else:
            alias, matched = "{}*", [name for name in known if name.startswith(pattern[:-1])]
        return [alias.format(self._names.whole(pattern, Whole.PATTERN)), *(self._text(name, field) for name in matched)]

    def _text(self, text: str, field: str) -> str:
        if field in ("ports", "methods"):
            return values.term(self._names, text)
        if field == "paths":
            return self._names.path(text)
        return text if text == WITHHELD else self._names.name(text)

    @cached_property
    def _known(self) -> dict[str, list[str]]:
        """All that the judge may hold a pattern against."""
        snapshot, inventory = self._snapshot, self._snapshot.inventory
        pods = (pod for each in snapshot.inventories for pod in each.pods)
        accounts = {(pod.namespace, pod.account) for pod in pods} | {(snapshot.agent_namespace, "default")}
        domains = {
            "cluster.local",
            *(
                domain
                for each in snapshot.inventories
                for settings in each.rules.istio
                for domain in settings.trust_domains
            ),
        }
        urls = [expectation.target.name for expectation in snapshot.gate.expectations if expectation.target.kind == URL]
        paths = {
            GRPC_HEALTH,
            *(edge.path for edge in inventory.dependencies),
            *(port.http_path or "" for service in inventory.services for port in service.ports),
            *(observation.check.probe.subject for observation in snapshot.observations),
            *(urlsplit(url).path for url in urls),
        }
        return {
            "namespaces": sorted({namespace for namespace, _ in accounts}),
            "principals": sorted(f"{domain}/ns/{space}/sa/{name}" for domain in domains for space, name in accounts),
            "paths": sorted({path.partition("?")[0] for path in paths if path.startswith("/")}),
            "methods": ["GET", "HEAD", "POST"],
        }
