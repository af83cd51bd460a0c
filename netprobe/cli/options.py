"""Options that several commands share, and checks of their values."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from netprobe.errors import NetprobeError
from netprobe.model.refs import AGENT_NAMESPACE
from netprobe.model.target import HOST_NAME
from netprobe.model.url import parse_url

# In a list, a second URL would be read as part of the first one's path, and the 404 would count as an answer.
URL_LIST = re.compile(r",\s*[A-Za-z]+://")

Command = TypeVar("Command", bound=Callable[..., Any])

output_format = click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="What to print on standard output.",
)


def seconds(_context: click.Context, _option: click.Parameter, value: float) -> float:
    if not math.isfinite(value) or not 0 < value <= 86400:
        raise click.BadParameter("must be a number of seconds above 0, and a day at most")
    return value


def duration(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if not (parts := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([smh]?)", text)):
        raise click.BadParameter(f"{text!r} is not a duration: write it like 90, 90s or 5m")
    return seconds(context, option, float(parts[1]) * {"m": 60, "h": 3600}.get(parts[2], 1))


def namespace(_context: click.Context, _option: click.Parameter, value: str | tuple[str, ...] | None) -> object:
    for name in (value,) if isinstance(value, str) else value or ():
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
            raise click.BadParameter(f"{name!r} is not a namespace's name: use lower-case letters, digits and '-'")
    return value


def host_name(_context: click.Context, _option: click.Parameter, name: str) -> str:
    if not HOST_NAME.fullmatch(name):
        raise click.BadParameter(f"{name!r} is not a host's name: use lower-case letters, digits, '.' and '-'")
    return name


def absolute_paths(_context: click.Context, _option: click.Parameter, paths: tuple[str, ...]) -> tuple[str, ...]:
    if relative := [path for path in paths if not path.startswith("/")]:
        raise click.BadParameter(f"{relative[0]!r} is not an absolute path")
    if lists := [path for path in paths if re.search(r",\s*/", path)]:
        raise click.BadParameter(f"{lists[0]!r} is a list; repeat the flag for each path")
    return paths


def urls(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    if any(map(URL_LIST.search, texts)):
        raise click.BadParameter(
            "this flag takes one URL; repeat the flag for each, or write a comma inside a URL as %2C"
        )
    return texts


def _addresses(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    if any("," in text for text in texts):
        raise click.BadParameter("this flag takes one HOST:PORT; repeat the flag for each")
    try:
        return tuple(parse_url(f"tcp://{text}").address for text in texts)
    except NetprobeError as error:
        raise click.BadParameter(f"write it as HOST:PORT; {error.message.replace('tcp://', '', 1)}") from error


def cluster(command: Command) -> Command:
    where = "Default: $KUBECONFIG, ~/.kube/config, or the pod's own account."
    command = click.option("--context", metavar="NAME", help="Default: the kubeconfig's current one.")(command)
    return click.option("--kubeconfig", metavar="FILE", help=where)(command)


agent_namespace = click.option(
    "--agent-namespace",
    metavar="NAME",
    default=AGENT_NAMESPACE,
    show_default=True,
    callback=namespace,
    help="The namespace of netprobe's own objects.",
)
aggregator_addresses = click.option(
    "--aggregator",
    "addresses",
    metavar="HOST:PORT",
    multiple=True,
    callback=_addresses,
    help="The aggregator's address, if not the one from `install --expose`. Repeatable.",
)
targets = click.option(
    "--target",
    "targets",
    metavar="URL",
    multiple=True,
    callback=urls,
    help="Probe this URL from every node too. Repeatable.",
)
image = click.option(
    "--image",
    metavar="IMAGE",
    default="",
    envvar="NETPROBE_IMAGE",
    show_envvar=True,
    help="For temporary agents: any image with Python 3.11 or later. By default a stock one that the nodes have, "
    "or else python:3.13-slim from Docker Hub.",
)
sockets = click.option(
    "--sockets/--no-sockets",
    default=True,
    help="Whether the host agents read pods' sockets, for which they need hostPID.",
)
timeout = click.option(
    "--timeout",
    default=120.0,
    metavar="SECONDS",
    show_default=True,
    callback=seconds,
    help="Stop after this long, and report what is known.",
)
config = click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="A netprobe.yaml: targets, expectations and waivers.",
)
replay = click.option(
    "--from", "replay", metavar="SNAPSHOT", type=click.Path(path_type=Path), help="Replay a snapshot.json."
)


def refuse_others(allowed: set[str], reason: str) -> None:
    """Raise a usage error if the command line has any option outside `allowed`."""
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name not in allowed:
            raise click.UsageError(f"{option.opts[-1]} has no effect with {reason}.")
