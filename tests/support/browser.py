"""Finds a Chromium for Playwright, and installs one if there is none."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from playwright.sync_api import Playwright

_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the first is the lightest


def find_chromium(playwright: Playwright) -> str:
    def found() -> str | None:
        own = playwright.chromium.executable_path
        return next(filter(None, map(shutil.which, _NAMES)), own if Path(own).exists() else None)

    if not found():
        with suppress(subprocess.TimeoutExpired):
            subprocess.run([sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"], timeout=130)
    if path := found():
        return path
    give_up = pytest.fail if os.environ.get("CI") else pytest.skip
    give_up("there is no chromium on PATH, and none could be installed")
