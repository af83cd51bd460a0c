"""Who may reach whom, as text and as JSON."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.model import refs
from netprobe.model.flow import Answer, Stage
from netprobe.policy.matrix import LAST_PORT, MATRIX_FORMAT, Matrix, PortSet, Reach
from netprobe.policy.reading.network import PROTOCOLS
from netprobe.report.text import printable

EVERY_PORT = [(1, LAST_PORT)]
FROM, UNKNOWN_FROM = "from", "unknown from"
MESH_LABELS = {Answer.ALLOW: "mesh admits", Answer.DENY: "mesh denies", Answer.UNKNOWN: "mesh unknown"}


def as_document(matrix: Matrix, caveats: list[str]) -> dict[str, object]:
    def entry(reach: Reach) -> dict[str, object]:
        return {"from": reach.source, "to": reach.target, "ports": reach.ports}

    return {
        "format": MATRIX_FORMAT,
        "workloads": matrix.workloads,
        "allowed": list(map(entry, matrix.allowed)),
        "unknown": [entry(reach) | {"by": reach.by, "why": reach.why} for reach in matrix.unknown],
        "mesh": [
            {"from": call.source, "to": call.target, "port": call.port}
            | {"answer": call.ruling.answer, "by": call.ruling.by, "why": call.ruling.why}
            for call in matrix.mesh
        ],
        "caveats": caveats,
    }


def as_text(matrix: Matrix) -> str:
    """List each workload's peers, with those that are treated alike on one line, so that runs can be diffed."""
    rows: dict[str, dict[tuple[str, str, str], list[str]]] = {ref: defaultdict(list) for ref in matrix.workloads}
    for reaches, inbound, outbound in ((matrix.allowed, FROM, "to"), (matrix.unknown, UNKNOWN_FROM, "unknown to")):
        for reach in reaches:
            if reach.target in rows:
                rows[reach.target][inbound, _ports(reach.ports), reach.why].append(reach.source)
            else:
                rows[reach.source][outbound, _ports(reach.ports), reach.why].append(reach.target)
    for call in matrix.mesh:
        speaks_for_itself = call.ruling.answer is Answer.ALLOW or (call.ruling.denies and call.stage is Stage.MESH)
        why = ", ".join(call.ruling.by[:1]) if speaks_for_itself else call.ruling.why
        rows[call.target][MESH_LABELS[call.ruling.answer], f"TCP {call.port}", why].append(call.source)
    return "".join(f"{printable(line)}\n" for ref, found in rows.items() for line in _workload(ref, found, len(rows)))


def _workload(ref: str, rows: dict[tuple[str, str, str], list[str]], workloads: int) -> Iterator[str]:
    yield refs.short(ref)
    if not any(label in (FROM, UNKNOWN_FROM) for label, _, _ in rows):
        yield f"  {FROM:14}no one else"
    for (label, ports, why), others in rows.items():
        inside = [refs.short(other) for other in others if refs.kind(other) == "workload"]
        outside = [refs.short(other) for other in others if refs.kind(other) == "cidr"]
        names = ["every other workload"] if len(inside) == workloads - 1 > 1 else inside
        yield f"  {label:14}{', '.join([*names, *outside])}: {ports}" + (f" ({why})" if why else "")


def _ports(ports: PortSet) -> str:
    if ports == dict.fromkeys(PROTOCOLS, EVERY_PORT):
        return "every port"
    return "; ".join(
        f"{protocol} {','.join(str(first) if first == last else f'{first}-{last}' for first, last in ranges)}"
        for protocol, ranges in ports.items()
    )
