"""Adds to an inventory all that is learned from its pods' settings and logs."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from netprobe.kube.client.api import Source
from netprobe.kube.inventory import clients, cron_jobs, dependencies, log_choice, proxy_env, virtual_nodes
from netprobe.kube.inventory.clients import Client
from netprobe.kube.inventory.destinations import ListedServices
from netprobe.kube.inventory.logged_calls import ONGOING_SECONDS, LoggedCalls
from netprobe.kube.inventory.pod_addresses import PodAddresses, addresses_of
from netprobe.kube.inventory.pod_logs import PodLogs
from netprobe.kube.inventory.pod_settings import Settings
from netprobe.kube.inventory.strangers import with_strangers
from netprobe.model.index import Index
from netprobe.model.inventory import Dependency, Inventory
from netprobe.model.note import Note


@dataclass(frozen=True)
class _Reading:
    """What is kept of one reading of the cluster, so that more logs can be added to it."""

    with_logs: list[Client]
    already_read: list[Client]
    logged: LoggedCalls


class CallFinder:
    def __init__(self, api: Source) -> None:
        self._api = api
        self._settings = Settings(api)
        self._addresses: dict[str, PodAddresses] = {}
        """By the pod's uid."""
        self._logs = PodLogs(api)
        self._had_failures: set[str] = set()
        self._last: _Reading | None = None

    @property
    def unread(self) -> dict[str, Note]:
        return self._settings.unread | self._logs.unread

    def forget_settings(self, read_config: bool) -> None:
        self._settings = Settings(self._api, read_config)
        self._addresses = {}
        self._logs.is_allowed = read_config

    def pass_over(self, nodes: Collection[str]) -> None:
        self._logs.pass_over(nodes)

    def forget_last_reading(self) -> None:
        """It holds every pod as the API gave it, and a large cluster has no room for two such lists."""
        self._last = None

    async def with_calls(
        self,
        inventory: Inventory,
        pods: list[Client],
        templates: dict[str, Client],
        listed: ListedServices,
        suspects: Collection[str],
    ) -> Inventory:
        """`templates` has the next pod of each CronJob that isn't suspended, by its workload."""
        settings, now = self._settings, inventory.taken
        samples = clients.samples(pods, templates, now)
        await settings.fetch([client.raw for client in samples])
        inventory = replace(inventory, services=with_strangers(inventory.services, samples))
        index = Index(inventory)
        declared = self._declared(samples, index, listed)
        proxied = proxy_env.find(samples, settings, {}, index)
        inventory = replace(inventory, dependencies=tuple(declared), proxied_calls=proxied)
        index = Index(inventory)

        failed_runs = [run for run in clients.failed_runs(pods, now) if _is_current(run, templates)]
        with_logs = [*(client for client in pods if not client.pod.ending), *failed_runs]
        chosen = log_choice.in_doubt(pods, failed_runs, index, suspects, self._had_failures)
        self._logs.keep_only(with_logs)
        texts = await self._logs.read(chosen)
        self._last = _Reading(with_logs, chosen, LoggedCalls(self._logs, settings, index, listed))
        inventory = self._last.logged.added_to(inventory, with_logs, self._api.now())
        self._had_failures = {failure.pod for failure in inventory.logged_failures}

        if telling := _of_failing_pods(texts, inventory, index):
            proxied = proxy_env.find(samples, settings, telling, index)
        running = [client.raw for client in samples if client.pod.ref in index.pods and not client.pod.ending]
        nodes = virtual_nodes.with_gateways(inventory.nodes, running, settings)
        return replace(inventory, nodes=nodes, proxied_calls=proxied)

    def _declared(self, samples: list[Client], index: Index, listed: ListedServices) -> set[Dependency]:
        """A running pod's settings can't change, so each is parsed once. What its names lead to can."""
        parsed_before, self._addresses = self._addresses, {}
        calls = set()
        for client in samples:
            uid = client.pod.uid
            named = parsed_before.get(uid) or addresses_of(client, self._settings, index)
            if client.pod.ref in index.pods and uid:
                self._addresses[uid] = named
            calls |= dependencies.declared(client, named, index, listed)
        return calls

    async def with_all_logs(
        self, inventory: Inventory, suspects: Collection[str], only: Collection[str] | None
    ) -> Inventory:
        if not (last := self._last):
            return inventory
        readable = last.with_logs
        if len(inventory.pods) < len(last.logged.index.inventory.pods):
            # `why` narrows an inventory to some of its pods.
            present = {pod.ref for pod in inventory.pods}
            readable = [client for client in readable if client.pod.ref in present]
        if only is None:
            chosen = log_choice.others(readable, last.already_read, last.logged.index, suspects)
        else:
            chosen = log_choice.named(readable, only, last.logged.index)
        await self._logs.read(chosen)
        inventory = last.logged.added_to(inventory, readable, self._api.now())
        self._had_failures.update(failure.pod for failure in inventory.logged_failures)
        return replace(inventory, unlisted=dict(sorted((inventory.unlisted | self._logs.unread).items())))


def _of_failing_pods(logs: dict[str, str], inventory: Inventory, index: Index) -> dict[str, str]:
    """Leave out the logs of Ready pods whose calls failed only once, or some time ago."""
    still_failing = set()
    for failure in inventory.logged_failures:
        if failure.is_ongoing or (failure.lines > 1 and inventory.taken - failure.last <= ONGOING_SECONDS):
            still_failing.add(failure.pod)
    return {
        ref: log
        for ref, log in logs.items()
        if ref in still_failing or not index.pods[ref].ready or index.pods[ref].trouble
    }


def _is_current(run: Client, templates: dict[str, Client]) -> bool:
    """Once a CronJob's settings have been changed, an older run's log says nothing of the next."""
    template = templates.get(run.pod.workload)
    return not template or cron_jobs.has_settings_of(run.raw, template.raw)
