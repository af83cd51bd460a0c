"""The real Istio, in ambient mode or with sidecars, installed from its own charts."""

import shlex
from pathlib import Path

from lab import binaries, layout
from lab.guest_files import FIREWALL_PROGRAMS, pack_guest

AMBIENT, SIDECARS = "ambient", "sidecars"
MODES = (AMBIENT, SIDECARS)
NAMESPACE_LABELS = {AMBIENT: {"istio.io/dataplane-mode": "ambient"}, SIDECARS: {"istio-injection": "enabled"}}
SETTINGS = {
    "hub": "localhost",
    "tag": "lab",
    "values.global.variant": "",
    "values.pilot.autoscaleEnabled": "false",
    "values.pilot.resources.requests.cpu": "10m",
    "values.pilot.resources.requests.memory": "64Mi",
}
SETTINGS_BY_MODE = {
    AMBIENT: {
        "profile": "ambient",
        "values.cni.cniConfDir": layout.CNI_CONFIG,
        # The nodes share their folder of plugins, where the installers would race. The lab puts this one there itself.
        "values.cni.cniBinDir": "/var/lib",
        "values.cni.resources.requests.cpu": "10m",
        "values.cni.useAppArmorAnnotation": "false",
        "values.ztunnel.resources.requests.cpu": "10m",
    },
    SIDECARS: {
        "profile": "default",
        "values.gateways.istio-ingressgateway.type": "NodePort",
        "values.gateways.istio-ingressgateway.autoscaleEnabled": "false",
        # The agent would otherwise ask each cloud's metadata service where it runs.
        "meshConfig.defaultConfig.proxyMetadata.CLOUD_PLATFORM": "none",
        "values.global.proxy.resources.requests.cpu": "1m",
        "meshConfig.defaultConfig.concurrency": "1",
        # A connection that is open keeps the policies that it began under for this long.
        "meshConfig.defaultConfig.drainDuration": "2s",
        # These need extensions that only Istio's own build of Envoy has. None of them decides who may call whom.
        "values.telemetry.enabled": "false",
        "values.pilot.env.PILOT_ENABLE_METADATA_EXCHANGE": "false",
        "values.pilot.env.PILOT_ENABLE_ALPN_FILTER": "false",
    },
}


def pack_images(folder: Path, mode: str) -> None:
    pack_guest(folder, "pilot", {"usr/local/bin/pilot-discovery": "pilot-discovery"}, [], user="1337:1337")
    if mode == AMBIENT:
        pack_guest(folder, "ztunnel", {"usr/local/bin/ztunnel": "ztunnel"}, [])
        programs = {"usr/local/bin/install-cni": "install-cni", "opt/cni/bin/istio-cni": "istio-cni"}
        pack_guest(folder, "install-cni", programs, FIREWALL_PROGRAMS)
    else:
        programs = {f"usr/local/bin/{name}": name for name in ("pilot-agent", "envoy")}
        template = {"var/lib/istio/envoy/envoy_bootstrap_tmpl.json": binaries.program("envoy_bootstrap.json")}
        pack_guest(folder, "proxyv2", programs, FIREWALL_PROGRAMS, template)


def manifests_command(mode: str) -> str:
    settings = SETTINGS | SETTINGS_BY_MODE[mode]
    flags = (f"--set={key}={value}" for key, value in settings.items())
    return shlex.join([str(binaries.program("istioctl")), "manifest", "generate", "--cluster-specific", *flags])
