import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recsys_stream.errors import ServiceError
from tests.support.waiting import free_port
from worker.local import downloads
from worker.local.downloads import fetch_jars
from worker.local.settings import MirrorSettings

JAR = b"the content of a jar"
JAR_PATH = "/maven/org/example/tool/1.0/tool-1.0.jar"


class Repository(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200 if self.path in self.server.files else 404)
        self.end_headers()
        self.wfile.write(self.server.files.get(self.path, b""))


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def repository():
    with ThreadingHTTPServer(("127.0.0.1", 0), Repository) as server:
        server.files, server.requests = {JAR_PATH: JAR}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(repository, tmp_path):
    lock_file = tmp_path / "jars.lock"
    lock_file.write_text(f"org.example:tool:1.0 {hashlib.sha256(JAR).hexdigest()}\n")
    return lambda url=repository.url: fetch_jars(MirrorSettings(maven_mirror=f"{url}/maven"), lock_file)[0]


def test_concurrent_runs_download_a_jar_once(fetch, repository):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: fetch().read_bytes(), range(4))) == [JAR] * 4
    assert repository.requests == [JAR_PATH]


def test_half_written_jar_is_downloaded_again(fetch):
    fetch().write_bytes(JAR[:5])
    assert fetch().read_bytes() == JAR


@pytest.mark.parametrize(("files", "cause"), [({JAR_PATH: b"altered"}, "SHA-256"), ({}, "HTTP 404")])
def test_wrong_download_is_refused_and_not_kept(fetch, repository, tmp_path, files, cause):
    repository.files = files
    with pytest.raises(ServiceError, match=f"tool-1.0.jar.*{cause}"):
        fetch()
    assert not list(tmp_path.rglob("*.jar"))


def test_unreachable_mirror_is_named_without_its_password(fetch):
    with pytest.raises(ServiceError, match=r"from 127\.0\.0\.1: .*RECSYS_MAVEN_MIRROR") as raised:
        fetch(f"http://ada:hunter2@127.0.0.1:{free_port()}")
    assert "hunter2" not in str(raised.value)


def test_failed_install_says_what_to_do_and_is_tried_again(repository):
    for _ in range(2):
        with pytest.raises(ServiceError, match="put redis-server on PATH or set RECSYS_CONDA_MIRROR"):
            downloads.install_program("redis-server", "redis-server", MirrorSettings(conda_mirror=repository.url))


@pytest.mark.parametrize(
    ("banner", "usable"),
    [
        ('openjdk version "17.0.15" 2025-04-15', True),
        ('openjdk version "25" 2025-09-16', True),
        ('java version "1.8.0_402"', False),
        ("Unable to locate a Java Runtime.", False),
    ],
)
def test_java_on_path_is_used_only_if_new_enough(tmp_path, monkeypatch, banner, usable):
    java = tmp_path / "java"
    java.write_text(f"#!/bin/sh\necho '{banner}' >&2\n")
    java.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(downloads, "install_program", lambda *_: "installed")
    assert downloads.find_java() == (java if usable else "installed")
