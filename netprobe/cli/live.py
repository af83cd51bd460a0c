"""Runs a survey from a terminal: with progress, and with Ctrl-C ending it cleanly."""

import asyncio
import importlib
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import click
from rich.console import Console
from rich.text import Text

from netprobe.aggregator.asking import Asking
from netprobe.aggregator.survey import Options, Survey
from netprobe.aggregator.waiting import Waiting
from netprobe.cli.cluster import Cluster
from netprobe.cli.output import warn
from netprobe.cluster.api import Api
from netprobe.model.question import Question, Route
from netprobe.model.report import Severity
from netprobe.model.survey import Snapshot
from netprobe.report.text import printable

LOADING_DELAY = 0.7
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]

AnySurvey = TypeVar("AnySurvey", bound=Survey | Waiting)


def survey_cluster(cluster: Cluster, settings: dict[str, Any], wait: float | None, fail_on: Severity) -> Snapshot:
    options = Options(**settings)

    async def work(api: Api) -> Snapshot:
        if wait is None:
            return (await _run(partial(Survey, api, options), "cli.answer")).snapshot()
        return (await _run(partial(Waiting, api, options, wait, fail_on), "cli.answer")).snapshot()

    return cluster.stamp(cluster.run(work))


def survey_route(
    cluster: Cluster, question: Question, attach: bool, settings: dict[str, Any]
) -> tuple[Snapshot, Route]:
    ask = partial(Asking, question=question, warn=warn if attach else None)
    asking = cluster.run(lambda api: _run(partial(ask, api, Options(**settings)), "why.answer"))
    if not asking.route.client:
        raise click.Abort
    return cluster.stamp(asking.snapshot()), asking.route


async def _run(make: Callable[[Callable[[str], None]], AnySurvey], reporter: str) -> AnySurvey:
    with _progress() as progress, _stop_signals() as interrupted, _loading(f"netprobe.{reporter}"):
        survey = make(progress)
        await survey.run(interrupted)
    return survey


@contextmanager
def _loading(module: str) -> Iterator[None]:
    """The report's libraries take a second or two to load, which can be spent while the agents start."""
    timer = threading.Timer(LOADING_DELAY, importlib.import_module, [module])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("") as status:
            yield lambda message: status.update(Text(printable(message)))
    else:
        yield lambda message: console.print(Text(f"netprobe: {printable(message)}"), soft_wrap=True)


@contextmanager
def _stop_signals() -> Iterator[asyncio.Event]:
    """A second signal changes nothing: cleaning up is bounded in time, and is worth finishing."""
    interrupted, loop = asyncio.Event(), asyncio.get_running_loop()
    previous = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(interrupted.set)) for number in STOP_SIGNALS
    }
    try:
        yield interrupted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
