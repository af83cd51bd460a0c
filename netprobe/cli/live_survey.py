"""Runs a survey from a terminal: with progress, and with Ctrl-C ending it cleanly."""

import asyncio
import importlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, TypeVar

import click
from rich.console import Console
from rich.status import Status
from rich.text import Text

from netprobe.cli.cluster import Cluster, on_stop_signals
from netprobe.cli.output import warn
from netprobe.kube.client.api import Api
from netprobe.kube.client.login import Login
from netprobe.model.question import Question
from netprobe.model.report import Severity
from netprobe.model.snapshot import Snapshot
from netprobe.report.text import printable
from netprobe.routes.calls import Call
from netprobe.survey.loop import Options, Survey
from netprobe.survey.one_call import CallSurvey
from netprobe.survey.wait import RepeatedSurvey

LOADING_DELAY = 0.7
MAP_REPORTER, WHY_REPORTER = "netprobe.cli.reporting", "netprobe.why.answer"

AnySurvey = TypeVar("AnySurvey", bound=Survey | RepeatedSurvey)


def survey_cluster(cluster: Cluster, settings: dict[str, Any], wait: float | None, fail_on: Severity) -> Snapshot:
    options = Options(**settings)

    async def work(api: Api) -> Snapshot:
        if wait is None:
            return (await _run(api, partial(Survey, api, options), MAP_REPORTER)).snapshot()
        return (await _run(api, partial(RepeatedSurvey, api, options, wait, fail_on), MAP_REPORTER)).snapshot()

    return cluster.label(cluster.run(work))


def survey_call(cluster: Cluster, question: Question, attach: bool, settings: dict[str, Any]) -> tuple[Snapshot, Call]:
    ask = partial(CallSurvey, question=question, warn=warn if attach else None)
    asking = cluster.run(lambda api: _run(api, partial(ask, api, Options(**settings)), WHY_REPORTER))
    if not asking.call.client:
        raise click.Abort
    return cluster.label(asking.snapshot()), asking.call


async def _run(api: Api, make: Callable[[Callable[[str], None]], AnySurvey], reporter: str) -> AnySurvey:
    # A second signal changes nothing: cleaning up is bounded in time, and is worth finishing.
    interrupted = asyncio.Event()
    with _progress(api.login) as progress, on_stop_signals(interrupted.set), _preloading(reporter):
        survey = make(progress)
        await survey.run(interrupted)
    return survey


@contextmanager
def _preloading(module: str) -> Iterator[None]:
    """Import the module in a thread while the agents start. The report's libraries take a second or two to load."""
    timer = threading.Timer(LOADING_DELAY, importlib.import_module, [module])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def _progress(login: Login) -> Iterator[Callable[[str], None]]:
    console = Console(stderr=True)
    if console.is_terminal:
        with console.status("") as status:
            login.lend_terminal = partial(_paused, status, login)
            try:
                yield lambda message: status.update(Text(printable(message)))
            finally:
                login.lend_terminal = nullcontext
    else:
        yield lambda message: console.print(Text(f"netprobe: {printable(message)}"), soft_wrap=True)


@contextmanager
def _paused(status: Status, login: Login) -> Iterator[None]:
    """Stop the spinner while an exec plugin runs, since redrawing would erase the plugin's prompt."""
    status.stop()
    try:
        yield
    finally:
        # The survey may have ended meanwhile, and its spinner with it.
        if login.lend_terminal is not nullcontext:
            status.start()
