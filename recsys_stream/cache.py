"""Where downloads and compiled kernels are kept."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    return Path(os.environ.get("RECSYS_CACHE_DIR") or platformdirs.user_cache_dir("recsys-stream")).absolute()
