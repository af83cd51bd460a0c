"""How one call of an expectation fared, and the phrases for that."""

from dataclasses import dataclass

from netprobe.gate.ends import Receiver, Sender
from netprobe.model import refs
from netprobe.model.report import Basis, Mark
from netprobe.model.snapshot import Network, Vantage
from netprobe.routes.calls import Call
from netprobe.routes.judge import CallJudge


@dataclass(frozen=True)
class CallResult:
    mark: Mark
    detail: str
    basis: Basis = Basis.OBSERVED
    findings: tuple[str, ...] = ()
    """The ids of those that say why it failed."""
    evidence: tuple[str, ...] = ()
    was_probed: bool = True
    worst: float = 0
    """Among calls that fare alike, the one with the highest is quoted. A latency is a multiple of its bound."""


def ends_text(sender: Sender, receiver: Receiver) -> str:
    client = refs.short(sender.ref) if sender.is_workload else _vantage_text(sender.vantages[0])
    return f"{client} -> {receiver.text}"


def witness_text(judge: CallJudge, call: Call) -> str:
    """Who has heard from the call's server. Empty if no one has."""
    if not judge.is_server_alive(call):
        return ""
    if refs.kind(call.server) == "node":
        return "its own agent"
    if not (probe := judge.witness(call)):
        return "the machine that ran netprobe"
    return _vantage_text(probe.check.source) + (", with its proxy's refusal" if probe.was_refused_by_mesh else "")


def not_probed(sender: Sender, receiver: Receiver) -> CallResult:
    if receiver.is_portless:
        detail = f"{receiver.text} declares no port, so none was tried; give `port`, or leave it out"
        return CallResult(Mark.UNKNOWN, detail, Basis.API)
    skip = (receiver.service.skip or receiver.port.skip) if receiver.service and receiver.port else None
    source = f"a node of {refs.short(sender.ref)}" if sender.is_workload else _vantage_text(sender.vantages[0])
    detail = f"{receiver.text} wasn't probed" + (f": {skip}" if skip else f" from {source}")
    return CallResult(Mark.UNKNOWN, detail, was_probed=False)


def _vantage_text(vantage: Vantage) -> str:
    return f"{'pods on' if vantage.network is Network.POD else 'the host'} {vantage.node}"
