"""How to test a step that is untested or unknown."""

from dataclasses import dataclass

from netprobe.model.question import StepKind
from netprobe.model.snapshot import Network
from netprobe.routes.calls import Call
from netprobe.routes.route import Because, Step

ATTACH = "Add --attach to probe from inside the pod."
FIXED = {
    Because.NOTHING_HEARD: "Give an http:// or grpc:// URL as the target, to ask the application for an answer.",
    Because.NAME_UNRESOLVED: "Give its address in place of its name.",
    Because.ANSWER: "Give a URL with the protocol that the port speaks, or tcp:// to test only the connection.",
}


@dataclass(frozen=True, kw_only=True)
class Advice:
    call: Call
    is_attached: bool
    has_agent: bool
    """Whether an agent answered where the source runs."""
    is_replay: bool

    def on(self, step: Step) -> str:
        match step.because:
            case Because.LEFT_ALONE | Because.NO_LOCAL_ENDPOINT if step.address:
                return self._name_the_address(step.address)
            case Because.NOT_PROBED if step.kind is StepKind.NAME and self._is_service_from_host():
                return self._from_the_source()
            case Because.NOT_PROBED | Because.FAILURE_UNCONFIRMED:
                return self._ask_again()
            case Because.URL_NOT_ASKED if self.is_replay:
                return self._ask_again()
            case Because.HANDSHAKE:
                return FIXED[Because.ANSWER]
            case _:
                return FIXED.get(step.because) or self._from_the_source()

    def _is_service_from_host(self) -> bool:
        """Even a live survey looks up a Service's name only from the pod network."""
        return bool(self.call.port) and any(vantage.network is Network.HOST for vantage in self.call.vantages)

    def _from_the_source(self) -> str:
        """For a step that depends on the source's own labels, identity or settings."""
        pod = self.call.pod
        if not pod:
            return "Run netprobe probe URL on the node itself."
        if not pod.addresses:
            return f"Ask again with --attach once {pod.name} has a network."
        if self.is_attached or pod.skip:
            return f"Make the call yourself with kubectl exec in {pod.name}."
        return "Ask again with --attach in place of --from." if self.is_replay else ATTACH

    def _ask_again(self) -> str:
        if not self.has_agent and not self.is_attached:
            return f"Ask again once an agent can run on the source's node. Otherwise: {self._from_the_source()}"
        if self.is_replay:
            return "Ask again without --from, to probe it now."
        return f"Ask again, in case the cluster was changing. Otherwise: {self._from_the_source()}"

    def _name_the_address(self, address: str) -> str:
        """For an address that netprobe doesn't probe unless the user names it."""
        if not self.call.port.endswith("/TCP"):
            return f"Send a request to {address} from the source, with the application's own client."
        return f"Give tcp://{address} as the target{', without --from' if self.is_replay else ''}."
