"""Finds promtool. It is not on conda-forge or PyPI, so a missing one is unpacked from the system's apt sources."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from recsys_stream.cache import cache_dir


def find_promtool() -> Path:
    cached = cache_dir() / "programs" / "promtool"
    if found := shutil.which("promtool") or shutil.which(cached):
        return Path(found)
    assert shutil.which("apt-get"), "these tests need promtool on PATH: it comes with Prometheus"
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as work:
        # With package lists of its own, apt needs no root and changes nothing in the system.
        Path(work, "partial").mkdir()
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={work}", "-o", f"Dir::Cache={work}"]
        subprocess.run([*apt, "update"])
        # Newer releases have split it from the prometheus package.
        if subprocess.run([*apt, "download", "promtool"], cwd=work).returncode:
            subprocess.run([*apt, "download", "prometheus"], cwd=work, check=True)
        subprocess.run(["dpkg-deb", "--extract", *Path(work).glob("*.deb"), work], check=True)
        return Path(work, "usr/bin/promtool").replace(cached)
