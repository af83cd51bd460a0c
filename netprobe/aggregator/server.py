"""Puts the aggregator together, and runs it."""

import asyncio
import logging
import os
import signal
import ssl
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from netprobe import __version__
from netprobe.aggregator.agents.authentication import Admission
from netprobe.aggregator.agents.connections import AgentConnections
from netprobe.aggregator.agents.contact import Seen
from netprobe.aggregator.agents.listener import open_port, take_calls
from netprobe.aggregator.agents.planner import Planner
from netprobe.aggregator.gc_pacing import collect_garbage
from netprobe.aggregator.http import certificates
from netprobe.aggregator.http.handlers import Handlers
from netprobe.aggregator.http.metrics import Metrics
from netprobe.aggregator.http.server_thread import HttpThread
from netprobe.aggregator.state.main_loop import MainLoop
from netprobe.aggregator.state.probe_window import ProbeWindow
from netprobe.aggregator.state.reprobing import Reprober
from netprobe.aggregator.state.timeline import Incidents
from netprobe.aggregator.state.timeline_store import TimelineStore
from netprobe.errors import NetprobeError
from netprobe.kube.client.access_reviews import Reviews
from netprobe.kube.client.api import Api, connect
from netprobe.kube.client.cache import Cache
from netprobe.kube.client.failover import Failover
from netprobe.kube.client.kubeconfig import Context
from netprobe.kube.install import agent_discovery, names
from netprobe.kube.install.events import Events
from netprobe.kube.install.timeline_objects import TimelineObjects
from netprobe.model import refs
from netprobe.model.incident import Incident
from netprobe.model.link import LINK_PORT

PUBLISH_SECONDS = 30
RETRY_SECONDS = 2
# Within the pod's termination grace period.
LAST_WRITE_SECONDS = 3
# The event loop waits this long for the worker after each system call. Python's own 5 ms would add up to minutes.
SWITCH_SECONDS = 0.0001

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OwnPod:
    """Where the aggregator runs."""

    namespace: str
    pod: str
    node: str
    addresses: tuple[str, ...]


async def serve(context: Context, own_pod: OwnPod) -> None:
    """Runs until it is cancelled. If any part fails, so does the whole, and Kubernetes starts it afresh."""
    sys.setswitchinterval(SWITCH_SECONDS)
    failover = Failover()
    async with connect(context, failover) as api, AsyncExitStack() as listeners:
        authority = await _authority(api, own_pod.namespace)
        tls = certificates.server_context(authority, [f"{names.AGGREGATOR}.{own_pod.namespace}.svc"])
        async with asyncio.TaskGroup() as tasks:
            aggregator = _Aggregator(api, own_pod, tasks)
            await aggregator.listen(tls, listeners)
            log.info("netprobe %s is listening on %s", __version__, ", ".join(own_pod.addresses))
            await aggregator.keep_published(authority[0], failover)


async def _authority(api: Api, namespace: str) -> tuple[str, str]:
    """Read or create the CA, retrying: just after an install, the aggregator's RBAC may not be in effect yet."""
    while True:
        try:
            return await agent_discovery.stored_authority(api, namespace, certificates.new_authority)
        except NetprobeError as error:
            log.warning("can't read the Secret %s: %s", names.CA_SECRET, error.message)
            await asyncio.sleep(RETRY_SECONDS)


class _Aggregator:
    def __init__(self, api: Api, own_pod: OwnPod, tasks: asyncio.TaskGroup) -> None:
        self._api, self._own_pod, self._tasks = api, own_pod, tasks
        self._news, agents_changed = asyncio.Event(), asyncio.Event()
        self._cache = Cache(api, tasks)
        self._reviews = Reviews(api)
        self._window = ProbeWindow()
        self._incidents = Incidents()
        self._store = TimelineStore(TimelineObjects(api, own_pod.namespace), self._incidents, self._is_replaced)
        self._events = Events(api, own_pod.namespace)
        admission = Admission(self._reviews, own_pod.namespace)
        self._connections = AgentConnections(admission.admit, own_pod.addresses, self._observed, agents_changed.set)
        self._planner = Planner(self._cache, self._reviews, admission, self._connections, own_pod.namespace)
        reprober = Reprober(self._planner, self._connections.contacts, self._window)
        self._main_loop = MainLoop(self._cache, self._planner, reprober, self._window, self._incidents, self._record)
        tasks.create_task(collect_garbage())
        tasks.create_task(self._events.run())
        tasks.create_task(self._store.run())
        tasks.create_task(self._exit_when_stopped())
        tasks.create_task(self._planner.run(agents_changed))
        tasks.create_task(self._main_loop.run(self._news, self._store.loaded, own_pod.namespace, own_pod.node))

    async def listen(self, tls: ssl.SSLContext, listeners: AsyncExitStack) -> None:
        handlers = Handlers(
            view=lambda: self._main_loop.view,
            is_ready=self._planner.ready.is_set,
            metrics=self._metrics,
            incidents=self._incidents,
            snapshot_of=self._store.snapshot,
            is_timeline_loaded=self._store.loaded.is_set,
        )
        http = await listeners.enter_async_context(HttpThread().running())
        await http.listen(handlers.application(self._reviews), None, names.HTTPS_PORT, tls)
        await http.listen(handlers.application(None), "127.0.0.1", names.FORWARD_PORT, None)
        await self._planner.ready.wait()
        self._tasks.create_task(take_calls(listeners.enter_context(open_port(LINK_PORT)), tls, self._connections))

    async def keep_published(self, authority: str, failover: Failover) -> None:
        while True:
            if service := self._planner.scene.index.services.get(refs.API_SERVICE):
                failover.endpoints = [(end.address, end.port) for port in service.ports for end in port.endpoints]
            pause = RETRY_SECONDS
            with suppress(NetprobeError):
                pause = PUBLISH_SECONDS if await self._publish(authority) else RETRY_SECONDS
            await asyncio.sleep(pause)

    async def _publish(self, authority: str) -> bool:
        """Publish the CA and the addresses, unless a newer aggregator exists. Return False to be retried soon."""
        namespace = self._own_pod.namespace
        pods = await agent_discovery.aggregator_pods(self._cache, namespace)
        if not pods or pods[0].metadata.name != self._own_pod.pod:
            return False
        cluster_ips = await agent_discovery.cluster_ips(self._cache, namespace)
        try:
            await agent_discovery.publish(self._api, namespace, authority, [*self._own_pod.addresses, *cluster_ips])
        except NetprobeError as error:
            if not self._cache.outage:
                log.warning("can't publish the aggregator's address: %s", error.message)
            return False
        return bool(cluster_ips)

    async def _is_replaced(self) -> bool:
        """Whether a newer aggregator exists. Ask the API server, since a cut-off aggregator's cache is out of date."""
        pods = await agent_discovery.aggregator_pods(self._api, self._own_pod.namespace)
        return bool(pods) and pods[0].metadata.name != self._own_pod.pod

    async def _exit_when_stopped(self) -> None:
        stopped = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopped.set)
        await stopped.wait()
        try:
            await asyncio.wait_for(self._store.flush(), LAST_WRITE_SECONDS)
        except (NetprobeError, TimeoutError) as error:
            log.warning("stopping before the timeline is stored: %s", str(error) or "it took too long")
        # An ordinary exit would wait for the worker, which may be in the middle of a long diagnosis.
        os._exit(0)

    def _record(self, incident: Incident) -> None:
        self._store.changed.set()
        self._events.record(incident)

    def _observed(self, seen: Seen, at: float) -> None:
        for check, results in seen:
            if self._window.note(check, results, at):
                self._news.set()

    def _metrics(self) -> Metrics:
        contacts = self._connections.contacts
        return Metrics(
            view=self._main_loop.view,
            api_server_up=not self._cache.outage,
            probes={vantage: dict(contact.probes) for vantage, contact in contacts.items()},
            dropped={vantage: contact.dropped for vantage, contact in contacts.items()},
            refusals=dict(self._connections.refusals),
            timeline_stored=self._store.loaded.is_set() and not self._store.failure,
        )
