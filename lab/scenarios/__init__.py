"""Every scenario. `faults.Site` gives the meaning of $node and the like."""

from lab.scenarios.edge import EDGE_SCENARIOS
from lab.scenarios.network import NETWORK_SCENARIOS
from lab.scenarios.pairs import PAIRS
from lab.scenarios.policies import POLICY_SCENARIOS
from lab.scenarios.quiet import QUIET_SCENARIOS
from lab.scenarios.services import SERVICE_SCENARIOS

SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        *QUIET_SCENARIOS,
        *NETWORK_SCENARIOS,
        *SERVICE_SCENARIOS,
        *EDGE_SCENARIOS,
        *PAIRS,
        *POLICY_SCENARIOS,
    )
}
DEMO = SCENARIOS["pool-loses-api-cluster-ip"]
