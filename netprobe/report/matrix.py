"""Who may reach whom, as text and as JSON."""

from collections import defaultdict
from collections.abc import Iterator

from netprobe.model import refs
from netprobe.model.flow import Answer, Stage
from netprobe.policy.matrix import LAST_PORT, MATRIX_FORMAT, Matrix, PortSet, Reach
from netprobe.policy.reading.network import PROTOCOLS
from netprobe.report.text import printable

EVERY_PORT = [(1, LAST_PORT)]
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
            {"from": one.source, "to": one.target, "port": one.port}
            | {"answer": one.ruling.answer, "by": one.ruling.by, "why": one.ruling.why}
            for one in matrix.mesh
        ],
        "caveats": caveats,
    }


def as_text(matrix: Matrix) -> str:
    """By workload, with those that are treated alike on one line, so that two runs can be compared with diff."""
    rows: dict[str, dict[tuple[str, str, str], list[str]]] = {ref: defaultdict(list) for ref in matrix.workloads}
    for prefix, reaches in (("", matrix.allowed), ("unknown ", matrix.unknown)):
        for reach in reaches:
            inward = reach.target in rows
            own, other, way = (reach.target, reach.source, "from") if inward else (reach.source, reach.target, "to")
            rows[own][prefix + way, _ports(reach.ports), reach.why].append(other)
    for one in matrix.mesh:
        speaks_for_itself = one.ruling.answer is Answer.ALLOW or (one.ruling.denies and one.stage is Stage.MESH)
        why = ", ".join(one.ruling.by[:1]) if speaks_for_itself else one.ruling.why
        rows[one.target][MESH_LABELS[one.ruling.answer], f"TCP {one.port}", why].append(one.source)
    return "".join(f"{printable(line)}\n" for ref, found in rows.items() for line in _workload(ref, found, len(rows)))


def _workload(ref: str, rows: dict[tuple[str, str, str], list[str]], workloads: int) -> Iterator[str]:
    yield refs.short(ref)
    if not any(label.endswith("from") for label, _, _ in rows):
        yield f"  {'from':14}no one else"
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
