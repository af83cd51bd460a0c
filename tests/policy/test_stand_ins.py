"""Another word for a field, and a blank setting are refused. A kustomize patch is not."""

import pytest

from netprobe.errors import NetprobeError
from netprobe.kube.inventory.from_manifests import Manifests
from tests import recorded
from tests.policy.test_slips import SHOP
from tests.running import netprobe

PATCH = "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db, namespace: shop}\nspec: {replicas: 3}\n"


def inventory_of(**files):
    manifests = Manifests()
    for name, text in files.items():
        manifests.add(f"{name}.yaml", text)
    return manifests.inventory()


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (SHOP.replace("targetPort: pg", "target: pg"), "did you mean targetPort"),
        (SHOP.replace("targetPort: pg", "proto: UDP"), "did you mean protocol"),
        (SHOP.replace("  selector: {app: db}", "  podSelector: {app: db}"), "did you mean selector"),
        (SHOP.replace("hostNetwork: false", "serviceAcct: db"), "did you mean serviceAccount"),
        (f"{SHOP}---\n{PATCH}", "template is missing"),
    ],
    ids=range(5),
)
def test_a_manifest_that_kubectl_would_refuse(text, says):
    with pytest.raises(NetprobeError, match=rf"shop.yaml:\d+: .*{says}"):
        inventory_of(shop=text)


def test_a_patch_of_the_replicas_beside_a_kustomization_changes_nothing():
    assert inventory_of(a=SHOP, b=PATCH, kustomization="resources: [a.yaml]") == inventory_of(a=SHOP)


@pytest.mark.parametrize("blank", ["from: ", "maxLatency: ", "maxLoss: ", "from: {namespace: shop, pods: }"])
def test_a_blank_setting_does_not_loosen_an_expectation(blank, tmp_path):
    (tmp_path / "c.yaml").write_text(f"expectations:\n  - mustReach: node/n1\n    {blank}\n")
    run = netprobe("map", "--from", recorded.snapshot_of("healthy"), "--config", "c.yaml", cwd=tmp_path)
    assert (run.returncode, "c.yaml:3" in run.stderr, "has no value" in run.stderr) == (2, True, True)
