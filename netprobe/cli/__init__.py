"""The command line. Each command imports what it needs when it runs, so that --help is instant."""

import gc
import os
import sys
import traceback

import click

from netprobe import __version__
from netprobe.cli.diff import diff
from netprobe.cli.edge import edge
from netprobe.cli.exits import Exit
from netprobe.cli.incidents import incidents
from netprobe.cli.install import install, uninstall
from netprobe.cli.map import demo, map_cluster
from netprobe.cli.policy import policy
from netprobe.cli.probe import probe
from netprobe.cli.servers import agent, aggregator
from netprobe.cli.why import why
from netprobe.errors import NetprobeError
from netprobe.report.text import printable


@click.group(
    commands=[map_cluster, why, diff, policy, probe, demo, install, uninstall, incidents, edge, agent, aggregator],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="netprobe")
def netprobe() -> None:
    """Finds the broken link in a Kubernetes cluster's network, and says why.

    Exit codes: 0 healthy, 1 broken, 2 bad usage or netprobe's own failure, 3 inconclusive.
    """


def main() -> None:
    """Run the command line. netprobe's own failures never exit with 1, which means that the cluster is broken."""
    # A large cluster is millions of objects with no cycles. By default, the collector would take half the time.
    gc.set_threshold(100_000, 200, 10)
    try:
        code = netprobe.main(prog_name="netprobe", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        code = Exit.FAILED
    except click.Abort:
        code = Exit.INCONCLUSIVE
    except NetprobeError as error:
        click.echo(f"netprobe: {printable(error.message)}", err=True)
        for line in error.fix.splitlines():
            click.echo(f"  {printable(line)}", err=True)
        code = Exit.FAILED
    except Exception as error:
        if os.environ.get("NETPROBE_DEBUG"):
            traceback.print_exc()
        click.echo(f"netprobe: internal error: {printable(repr(error))}", err=True)
        click.echo("  This is a bug. Run again with NETPROBE_DEBUG=1, and report the traceback.", err=True)
        code = Exit.FAILED
    sys.exit(code)
