"""Rewrites the few sentences that a snapshot stores from the typed fields beside them, so that they hold no name."""

from dataclasses import replace
from http import HTTPStatus

from netprobe.model import refs
from netprobe.model.network_policy import Unevaluated
from netprobe.model.note import Note
from netprobe.model.probe import GREETING, STARVED, Outcome, Result
from netprobe.model.problems import problems_in
from netprobe.model.report import Finding

# With these outcomes the detail may be an error of OpenSSL's or the kernel's, which says more than the outcome does.
EXPLAINED_BY_THE_SYSTEM = (Outcome.TLS_INVALID, Outcome.NO_ROUTE, Outcome.BLOCKED, Outcome.NOT_SENT)
OUTCOME_WORDS = {
    Outcome.OK: "",
    Outcome.TIMEOUT: "no answer in time",
    Outcome.REFUSED: "connection refused",
    Outcome.RESET: "connection reset",
    Outcome.TLS_INVALID: "the certificate is invalid",
    Outcome.NOT_SERVING: "NOT_SERVING",
    Outcome.NOT_SENT: "the agent couldn't send the probe",
}


def result_detail(result: Result, flaw: Note | None) -> str:
    """Describe a result without its own detail's words. `flaw` is the result's, already redacted."""
    if flaw:
        return str(flaw)
    if result.starved:
        return STARVED
    if result.greeted:
        return GREETING
    if result.status and result.outcome in (Outcome.OK, Outcome.STATUS):
        return f"HTTP {result.status}" if result.status >= HTTPStatus.CONTINUE else f"gRPC status {result.status}"
    if result.outcome is Outcome.BLACKHOLE and result.size:
        return f"packets of {result.size} bytes pass, and larger ones vanish"
    if result.outcome in EXPLAINED_BY_THE_SYSTEM and (problems := problems_in(result.detail)):
        return problems[0].value
    return OUTCOME_WORDS.get(result.outcome, result.outcome.replace("-", " "))


def unevaluated_reason(item: Unevaluated) -> str:
    return "netprobe may not list that kind" if refs.kind(item.ref) == "kind" else "netprobe doesn't evaluate it"


def with_summary(finding: Finding) -> Finding:
    """Give a summary to a finding that the aggregator held open, once its own words have been removed."""
    places = ", ".join(finding.where) or "the cluster"
    summary = f"The aggregator saw {finding.cause} at {places}, and is waiting to be sure that it has ended."
    return replace(finding, summary=summary, evidence=(), ruled_out=(), next=())
