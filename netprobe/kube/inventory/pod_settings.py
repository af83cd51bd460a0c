"""Reads pods' arguments, environment, ConfigMaps and logs. None of that text may reach the inventory."""

import asyncio
from collections.abc import Iterator

from netprobe.kube.client import api
from netprobe.kube.client.api import Refusal
from netprobe.kube.inventory.mesh_proxies import SIDECARS, mesh_of
from netprobe.model.index import Index
from netprobe.model.inventory import Pod, Source, SourceKind, TroubleKind
from netprobe.model.note import Note, NoteKind
from netprobe.model.proxy_settings import VARIABLES
from netprobe.parsing import objects
from netprobe.platforms import registry

MESH_CONTAINERS = {*SIDECARS, *(name for mesh in registry.MESHES for name in mesh.helper_containers)}
MAX_CONFIG_MAPS = 300
MAX_LOGS = 20
# A log comes through the node's kubelet, which may be what is broken.
LOG_SECONDS = 2
LOG_TAIL = {"tailLines": "30", "limitBytes": "16384"}


class Settings:
    """Keeps the ConfigMaps that it has read, so that a second look at the cluster is cheap."""

    def __init__(self, cluster: api.Source, read_config: bool = True) -> None:
        self._api = cluster
        self._read_config = read_config
        self._config_maps: dict[tuple[str, str], dict[str, str]] = {}
        self.unread: dict[str, Note] = {}
        if not read_config:
            self.unread = dict.fromkeys(("configmaps", "pods/log"), Note(NoteKind.CONFIG_NOT_READ))

    async def fetch(self, pods: list[objects.Pod]) -> None:
        wanted = {(pod.metadata.namespace, source.name) for pod in pods for source in _config_maps(pod)}
        wanted = wanted if self._read_config else set()
        if len(wanted) > MAX_CONFIG_MAPS:
            self.unread["configmaps"] = Note(NoteKind.MANY_CONFIG_MAPS, value=f"{MAX_CONFIG_MAPS} of {len(wanted)}")
        await asyncio.gather(*map(self._fetch, set(sorted(wanted)[:MAX_CONFIG_MAPS]) - self._config_maps.keys()))

    async def logs(self, index: Index) -> dict[str, str]:
        """Of one crashing pod for each workload and node."""
        crashing = {
            (pod.workload, pod.node): pod
            for pod in index.pods.values()
            if pod.trouble and pod.trouble.kind is TroubleKind.CRASHING and not pod.skip and not pod.batch
        }
        pods = list(crashing.values())[: MAX_LOGS if self._read_config else 0]
        return dict(zip((pod.ref for pod in pods), await asyncio.gather(*map(self._log, pods)), strict=True))

    def of(self, pod: objects.Pod, only: objects.Container | None = None) -> Iterator[tuple[Source, str, str]]:
        """Where each setting was seen, its key and its value."""
        for container in [only] if only else own_containers(pod):
            words = [*container.command, *container.args]
            for before, word in zip(["", *words], words, strict=False):
                yield Source(SourceKind.ARGUMENTS), before if before.startswith("-") and "=" not in before else "", word
            for variable in container.env:
                yield Source(SourceKind.ENVIRONMENT), variable.name, variable.value
        for source in _config_maps(pod):
            for key, value in self._config_maps.get((pod.metadata.namespace, source.name), {}).items():
                if source.key in ("", key):
                    yield Source(SourceKind.CONFIG_MAP, source.name), key, value

    def environment(self, pod: objects.Pod, container: objects.Container) -> tuple[dict[str, str | None], bool]:
        """None stands for a value that wasn't read. With whether there may be variables that aren't even named."""
        found: dict[str, str | None] = {}
        more = False
        for source in container.env_from:
            data = source.config_map_ref and self._config_maps.get((pod.metadata.namespace, source.config_map_ref.name))
            found |= {source.prefix + key: value for key, value in (data or {}).items()}
            more = more or not data
        for variable in container.env:
            key = variable.value_from.config_map_key_ref if variable.value_from else None
            held = self._config_maps.get((pod.metadata.namespace, key.name), {}).get(key.key) if key else None
            found[variable.name] = held if variable.value_from else variable.value
        return found, more

    def origin(self, pod: objects.Pod, container: objects.Container) -> str:
        """The ConfigMap that sets the last of the proxy variables that is set, if one does."""
        origins = {
            (source.prefix + key).upper(): source.config_map_ref.name
            for source in container.env_from
            if source.config_map_ref
            for key in self._config_maps.get((pod.metadata.namespace, source.config_map_ref.name), {})
        }
        for variable in container.env:
            key = variable.value_from.config_map_key_ref if variable.value_from else None
            origins[variable.name.upper()] = key.name if key else ""
        return next((origins[name] for name in reversed(VARIABLES) if name in origins), "")

    async def _fetch(self, key: tuple[str, str]) -> None:
        self._config_maps[key] = {}
        try:
            found = await self._api.get(f"/api/v1/namespaces/{key[0]}/configmaps/{key[1]}", objects.ConfigMap)
            self._config_maps[key] = found.data
        except Refusal as refusal:
            if refusal.status != 404:
                self.unread.setdefault("configmaps", refusal.note)

    async def _log(self, pod: Pod) -> str:
        """The last run's log and the one before it, since the last may have only just begun."""
        path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/log"
        params = LOG_TAIL | {"container": pod.trouble.container if pod.trouble else ""}
        text = ""
        try:
            async with asyncio.timeout(LOG_SECONDS):
                for previous in ("false", "true"):
                    text += await self._api.get_text(path, **params, previous=previous)
        except (Refusal, TimeoutError) as error:
            if isinstance(error, Refusal) and error.status == 403:
                self.unread.setdefault("pods/log", error.note)
        return text


def own_containers(pod: objects.Pod) -> list[objects.Container]:
    """A mesh proxy's calls to its control plane are made as the proxy, not as a client that it carries."""
    return [box for box in pod.spec.all_containers if box.name not in MESH_CONTAINERS or not mesh_of(pod)]


def volume_sources(pod: objects.Pod) -> list[objects.Source]:
    projected = (part for volume in pod.spec.volumes if volume.projected for part in volume.projected.sources or [])
    return [*pod.spec.volumes, *projected]


def _config_maps(pod: objects.Pod) -> list[objects.Reference]:
    sources = volume_sources(pod)
    for container in pod.spec.all_containers:
        sources += container.env_from + [variable.value_from for variable in container.env if variable.value_from]
    named = (source.config_map or source.config_map_ref or source.config_map_key_ref for source in sources)
    return [reference for reference in named if reference and reference.name != "kube-root-ca.crt"]
