"""Headless Chromium, for the tests of the console."""

import shutil
from collections.abc import Iterator

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

# Besides Playwright's own flags, which already keep the browser from calling home.
_FLAGS = ["--disable-gpu", "--disable-quic"]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on the PATH: run `./dev setup`")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """A tab. The test fails if a script throws or logs an error, or another site is called."""
    faults: list[str] = []
    origins: set[str] = set()
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.append(line.text) if line.type == "error" else None)
        page.on("request", lambda request: origins.add(request.url.split("/")[2]))
        yield page
    # The browser logs every refusal of the API, and tests provoke those.
    assert [fault for fault in faults if not fault.startswith("Failed to load resource")] == []
    assert len(origins) == 1, origins
