"""How to test a step that is untested or unknown."""

from dataclasses import dataclass

from netprobe.model.inventory import Pod
from netprobe.model.question import Step

ATTACH = "Add --attach to probe from inside the pod."
ASK_FOR_AN_ANSWER = "Give an http:// or grpc:// URL as the target, to ask the application for an answer."


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenStep(Step):
    """A step that is untested or unknown."""

    to_test: str


@dataclass(frozen=True, kw_only=True)
class Advice:
    pod: Pod | None
    """The source, unless that is a node."""
    is_attached: bool
    has_agent: bool
    """Whether an agent answered where the source runs."""
    is_replay: bool

    def from_the_source(self) -> str:
        """For a step that depends on the source's own labels, identity or settings."""
        if not self.pod:
            return "Run netprobe probe URL on the node itself."
        if not self.pod.addresses:
            return f"Ask again with --attach once {self.pod.name} has a network."
        if self.is_attached or self.pod.skip:
            return f"Make the call yourself with kubectl exec in {self.pod.name}."
        return "Ask again with --attach in place of --from." if self.is_replay else ATTACH

    def unprobed(self) -> str:
        if not self.has_agent and not self.is_attached:
            return f"Ask again once an agent can run on the source's node. Otherwise: {self.from_the_source()}"
        if self.is_replay:
            return "Ask again without --from, to probe it now."
        return f"Ask again, in case the cluster was changing. Otherwise: {self.from_the_source()}"

    def left_alone(self, address: str, protocol: str) -> str:
        """For an address that netprobe doesn't probe unless the user names it."""
        if protocol != "TCP":
            return f"Send a request to {address} from the source, with the application's own client."
        return f"Give tcp://{address} as the target{', without --from' if self.is_replay else ''}."
