"""No client and no question holds up the others."""

import asyncio
import re
import resource
import socket
from contextlib import ExitStack

from recsys_stream import Recommender
from recsys_stream.standalone.source import LocalSource
from tests.support.serve_command import running
from tests.support.serving import ids, served, small_source


def test_unfinished_requests_time_out_and_never_use_up_the_files(tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))  # for the server to inherit
    with running("serve", "--journal", tmp_path / "journal", "--http-port", 0) as (_, client):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(limits[0], 2048), limits[1]))
        beginnings = (
            b"",
            b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n",
            b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
            b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 9\r\n\r\n",
        )
        with ExitStack() as stack:
            connections = []
            for number in range(1400):
                connections.append(
                    stack.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port), 30))
                )
                connections[-1].sendall(beginnings[number % 4])
            assert client.get("/healthz", timeout=5).status_code == 200
            silent, in_headers, kept_alive, in_body = connections[-4:]
            for connection in (silent, in_headers, in_body):
                assert is_closed(connection)
            assert b"200 OK" in kept_alive.recv(4096)
            kept_alive.sendall(beginnings[2])
            assert b"200 OK" in kept_alive.recv(4096)


def is_closed(connection):
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


class WatchedIds(list):
    """Counts the turns of the event loop in which it is read."""

    turns, is_counted = 0, False

    def __getitem__(self, index):
        if not self.is_counted:
            self.turns, self.is_counted = self.turns + 1, True
            asyncio.get_running_loop().call_soon(setattr, self, "is_counted", False)
        return super().__getitem__(index)


def test_a_search_lets_the_event_loop_run():
    recommender = Recommender()
    recommender.update({"user": f"u{number}", "item": "vim"} for number in range(100_000))
    recommender.update({"user": "u99999", "item": "git"})
    users = recommender.engine.names.users
    users.ids = WatchedIds(users.ids)
    with served(LocalSource(recommender.engine)) as client:
        found = client.get("/v1/users", params={"q": "U9999", "n": 3}).json()["users"]
    assert re.fullmatch(r"u9999 u99999 u9999\d", " ".join(ids(found, "user")))
    assert users.ids.turns >= 20


def test_a_question_about_an_unused_platform_leaves_nothing_behind():
    source = small_source()
    with served(source) as client:
        for platform in ("mac", "ios"):
            for path in ("users/ada/recommendations", "users/ada/similar", "users/ada/usage", "items/vim/neighbors"):
                answer = client.get(f"/v1/{path}", params={"platform": platform}).json()
                assert answer["platform"] == platform and not any(map(answer.get, ("items", "users", "neighbors")))
    assert source.answers.engine.items.platforms == ("all",)
