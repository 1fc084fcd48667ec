"""Finds what the servers need, or downloads it into the cache: programs from conda-forge, and jars from Maven."""

import asyncio
import hashlib
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
from filelock import FileLock
from rich.console import Console
from rich.progress import track
lazy import rattler

from recsys_stream.cache import cache_dir
from recsys_stream.errors import ServiceError
from worker.local.settings import MirrorSettings

_OLDEST_JAVA = 17
LOCK_FILE = Path(__file__).with_name("kafka-jars.lock")


def find_program(name: str, package: str, mirrors: MirrorSettings | None = None) -> Path:
    """`package` is the conda-forge package that has the program, with an optional version: `redis-server >=7`."""
    found = shutil.which(name)
    return Path(found) if found else install_program(name, package, mirrors)


def find_java(mirrors: MirrorSettings | None = None) -> Path:
    found = shutil.which("java")
    if found and _java_version(found) >= _OLDEST_JAVA:
        return Path(found)
    return install_program("java", "openjdk 25.*", mirrors)


def _java_version(java: str) -> int:
    """0 for a program that is no Java, such as the placeholder on macOS."""
    output = subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace").stderr
    version = re.search(r'version "(\d+)', output)
    return int(version[1]) if version else 0


def install_program(name: str, package: str, mirrors: MirrorSettings | None = None) -> Path:
    prefix = cache_dir() / "programs" / re.sub(r"\W+", "-", package).strip("-")
    complete = prefix / ".complete"
    with FileLock(f"{prefix}.lock"):
        if not complete.exists():
            print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            channel = (mirrors or MirrorSettings.from_environment()).conda_mirror
            try:
                # On a thread, because the caller may be inside an event loop.
                ThreadPoolExecutor(1).submit(asyncio.run, _install(package, channel, prefix)).result()
            except Exception as error:  # Rattler's errors share no narrower base.
                cause = " ".join(re.sub(r"//[^/@\s]*@", "//", str(error)).split())[:300]
                raise ServiceError(
                    f"cannot install {package} from conda-forge: {cause}; put {name} on PATH or set RECSYS_CONDA_MIRROR"
                ) from None
            complete.touch()
    return prefix / "bin" / name


async def _install(package: str, channel: str, prefix: Path) -> None:
    downloads = cache_dir() / "conda"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    records = await rattler.solve(
        [channel], [package], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty())


def fetch_jars(mirrors: MirrorSettings, lock_file: Path = LOCK_FILE) -> list[Path]:
    """The paths of all locked jars. One that is missing, damaged or half written is downloaded."""
    folder, locked = cache_dir() / "jars", {}
    for coordinates, sha256 in (line.split() for line in lock_file.read_text().splitlines() if line[:1] != "#"):
        group, artifact, version = coordinates.split(":")
        name = f"{artifact}-{version}.jar"
        locked[folder / name] = f"{group.replace('.', '/')}/{artifact}/{version}/{name}", sha256
    with FileLock(folder / ".lock"):
        if missing := [jar for jar in locked if not jar.exists() or _digest(jar.read_bytes()) != locked[jar][1]]:
            with httpx.Client(base_url=mirrors.maven_mirror, follow_redirects=True, timeout=60) as client:
                for jar in track(missing, "Downloading Kafka", console=Console(stderr=True)):
                    jar.write_bytes(_download(client, *locked[jar]))
    return list(locked)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _download(client: httpx.Client, path: str, sha256: str) -> bytes:
    try:
        response = client.get(path)
    except httpx.HTTPError as error:
        problem = str(error) or type(error).__name__
    else:
        if _digest(response.content) == sha256:
            return response.content
        problem = "its SHA-256 differs from the locked one" if response.is_success else f"HTTP {response.status_code}"
    raise ServiceError(
        f"cannot download {Path(path).name} from {client.base_url.host}: {problem}; "
        "try again, or set RECSYS_MAVEN_MIRROR"
    )
