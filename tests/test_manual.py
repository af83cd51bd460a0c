"""The manual, against the product. `lab/test_with_the_manual.py` runs its commands on a real cluster."""

import re
import shlex

import click
import pytest

from lab.__main__ import cli as lab
from netprobe.cli import netprobe
from netprobe.cli.config import read_config
from netprobe.model.report import Cause
from tests.manual import PAGES, ROOT, blocks, commands

MANUAL = "".join(PAGES.values())
OTHERS_FLAGS = {
    "--build-arg",
    "--set-file",
    "--enable-network-policy",
    "--every-node",
    "--only",
    "--record",
    "--runs",
    "--seed",
}


def flags_of(command):
    own = {flag for one in command.params for flag in (*one.opts, *one.secondary_opts) if flag.startswith("--")}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def anchors_of(text):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target.read_text()), f"{path}#{anchor}"


def test_every_page_is_linked_from_the_readme():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]


def test_every_cause_has_its_row():
    assert [cause for cause in Cause if f"| `{cause}` |" not in PAGES["docs/causes.md"]] == []


def test_every_flag_is_told_of_and_every_one_that_is_told_of_exists():
    # Only the installation's own manifests start the aggregator.
    flags = {flag for name, one in netprobe.commands.items() if name != "aggregator" for flag in flags_of(one)}
    assert {flag for flag in flags if flag not in MANUAL and f"--no-{flag[2:]}" not in MANUAL} == set()
    assert set(re.findall(r"`(--[a-z-]+)", MANUAL)) - flags_of(netprobe) - flags_of(lab) <= OTHERS_FLAGS


def test_every_make_target_exists():
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)
    assert set(re.findall(r"(?:`|^)make ([a-z-]+)", MANUAL, re.M)) == set(targets) - {"lint"}


@pytest.mark.parametrize("line", [line for line in commands("docs/lab.md") if line.startswith("python -m lab ")])
def test_the_labs_commands_are_ones_that_it_takes(line):
    name, *words = shlex.split(line)[3:]
    assert lab.commands[name].make_context(name, words, click.Context(lab)).info_name == name


@pytest.mark.parametrize("text", blocks("docs/configuration.md", "yaml"), ids=lambda text: text.partition(":")[0])
def test_the_configurations_are_read(text, tmp_path):
    (tmp_path / "netprobe.yaml").write_text(text)
    config, section = read_config(tmp_path / "netprobe.yaml", with_secrets=False), text.partition(":")[0]
    assert len(config.targets if section == "targets" else getattr(config.gate, section)) == text.count("\n  - ")


def test_every_source_file_that_the_architecture_names_exists():
    named = re.findall(r"`([a-z_./]+/(?:[a-z_]+\.py)?)`(?!\])", (ROOT / "docs" / "architecture.md").read_text())
    missing = [name for name in named if not (ROOT / "netprobe" / name).exists() and not (ROOT / name).exists()]
    assert (len(named) > 80, missing) == (True, [])
