"""What the page says of a server that is empty, locked, starting, behind or frozen."""

import os
import re
import signal
import subprocess

from playwright.sync_api import expect

from recsys_stream import Recommender
from recsys_stream.standalone.source import LocalSource
from tests.support.page import card, names_in, title_of, until
from tests.support.serving import served
from tests.support.workers import Deployment


def test_an_empty_server_asks_for_its_token_and_gives_a_command(page):
    with served(LocalSource(Recommender().engine), http_token="sesame") as client:
        page.goto(str(client.base_url))
        (token := page.get_by_label("Token", exact=True)).fill("sesame")
        page.keyboard.press("Escape")
        page.get_by_role("button", name="Enter it").click()
        token.fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is wrong.")).to_be_visible()
        token.fill("sesame")
        page.keyboard.press("Enter")

        command = card(page, "Post three events").locator("pre").text_content()
        environment = {"PATH": os.environ["PATH"], "RECSYS_HTTP_TOKEN": "sesame"}
        assert b'"accepted":3' in subprocess.run(["sh", "-c", command], env=environment, capture_output=True).stdout
        page.mouse.move(0, 0)
        expect(names_in(page, "Most used")).to_have_text(["tea", "teapot"])
        client.post("/v1/events", json={"user": "ada"}, headers={"Authorization": "Bearer sesame"})
        expect(page.locator(".tile.rejected b")).to_have_text("1")


def test_a_worker_that_starts_lags_rejects_and_freezes(page, kafka, redis_url, tmp_path):
    with Deployment(kafka, redis_url, tmp_path, session_timeout_s=30) as deployment:
        worker = deployment.start(fault="dawdle")
        until(page, lambda: worker.request("/healthz")[0])
        page.goto(f"http://127.0.0.1:{worker.port}")
        expect(page.locator("#problem")).to_have_text("not ready: restoring state from Kafka")
        worker.process.send_signal(signal.SIGUSR1)
        worker.ready()
        expect(title_of(page)).to_have_text("No events yet")

        deployment.produce([b"{", {"user": "ada"}])
        assert worker.request("/v1/events", {"user": "ada"})[0] == 422
        expect(page.locator(".tile.rejected")).to_have_attribute("title", "Dead letters: 2. Posted: 1.")
        producer, lag = deployment.producer(), page.locator(".tile.lag b")
        events = [{"user": f"u{number % 50}", "item": f"i{number % 7}"} for number in range(20_000)]
        until(page, lambda: deployment.produce(events, producer=producer) or re.match("[1-9]", lag.text_content()))

        worker.process.send_signal(signal.SIGSTOP)
        expect(page.locator("#status")).to_have_text("The server does not answer.")
        worker.process.send_signal(signal.SIGCONT)
        expect(page.locator(".live")).to_be_visible()
