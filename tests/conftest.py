import pytest


def pytest_addoption(parser):
    parser.addoption("--require-lab", action="store_true", help="fail, not skip, where the lab can't run")
    parser.addoption("--every-node", action="store_true", help="inject each scenario on every node, not on one")
    parser.addoption("--record", action="store_true", help="keep each scenario's snapshot in tests/recordings")


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    """No test may find its way to the developer's own cluster or proxy."""
    monkeypatch.setenv("KUBECONFIG", "/nonexistent")
    for name in ("KUBERNETES_SERVICE_HOST", "NETPROBE_IMAGE", "NETPROBE_DEBUG", "FORCE_COLOR", "GITHUB_STEP_SUMMARY"):
        monkeypatch.delenv(name, raising=False)
