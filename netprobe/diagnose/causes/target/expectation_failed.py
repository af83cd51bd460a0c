"""A call that the user asked about fails, and no other cause accounts for that. The gate and `why` report it."""

from netprobe.diagnose.definition import Definition
from netprobe.model.report import Cause

CAUSES = [
    Definition(
        cause=Cause.EXPECTATION_FAILED,
        means="An expectation is false or names nothing, or a step of `netprobe why` fails",
    )
]
