"""Chromium, and the same small shop on `serve` and on a Kafka worker."""

import tomllib

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from recsys_stream import Recommender
from recsys_stream.standalone.source import LocalSource
from recsys_stream.warmup import warm_up
from tests.support.browser import find_chromium
from tests.support.page import SCENARIOS, Shop
from tests.support.serving import served
from tests.support.workers import Deployment

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(playwright))


@pytest.fixture
def page(browser):
    """Fails the test on any script error or breach of the content security policy."""
    page, problems = browser.new_page(permissions=["clipboard-read", "clipboard-write"]), []
    page.on("pageerror", lambda error: problems.append(error.stack))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    yield page
    page.close()
    assert [text for text in problems if not text.startswith("Failed to load resource")] == []


@pytest.fixture(scope="module", params=["serve", "worker"])
def shop(request, tmp_path_factory):
    if request.param == "serve":
        warm_up()
        with served(LocalSource(Recommender(**tomllib.loads(SCENARIOS)).engine)) as client:
            yield Shop(client)
        return
    folder = tmp_path_factory.mktemp("page")
    (folder / "settings.toml").write_text(SCENARIOS)
    with Deployment(*map(request.getfixturevalue, ("kafka", "redis_url")), folder) as deployment:
        worker = deployment.start("worker", "--config", folder / "settings.toml").ready()
        with httpx.Client(base_url=f"http://127.0.0.1:{worker.port}", trust_env=False, timeout=60) as client:
            yield Shop(client)
