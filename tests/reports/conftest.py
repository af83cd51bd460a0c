"""Chromium, in which any error on the console and any request for something else fails the test."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from lab.install import obstacle
from lab.packages import install_debs
from netprobe.report.maps import Maps
from netprobe.report.page import to_page

# Whatever a page or the browser itself asks for, nothing but loopback resolves.
OFFLINE = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@pytest.fixture(scope="module")
def browser(request):
    if not shutil.which("chromium"):
        if why := obstacle():
            (pytest.fail if request.config.getoption("--require-lab") else pytest.skip)(f"no chromium, and {why}")
        install_debs({"chromium": "chromium"})
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def visit(browser):
    pages, problems = [], []

    def visit(url, **settings):
        pages.append(page := browser.new_page(**{"viewport": {"width": 1440, "height": 900}} | settings))
        page.set_default_timeout(20_000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith(url.partition("#")[0]) or problems.append(request.url)
        )
        page.goto(url)
        return page

    visit.problems = problems
    yield visit
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def show(visit, tmp_path):
    def show(analysis, address="", **settings):
        (tmp_path / "report.html").write_bytes(to_page(Maps(analysis)))
        return visit((tmp_path / "report.html").as_uri() + address, **settings)

    return show
