import pytest

from recsys_stream.errors import ServiceError
from recsys_stream.http.routes import DataRoutes
from tests.support.serving import served, usage_of

OPEN_PATHS = ["/healthz", "/readyz", "/metrics", "/openapi.json", "/"]
EVENT = {"user": "new", "item": "vim"}


def data_replies(client, source, **options):
    routes = DataRoutes(source, simulated=False).table()
    return {r.name: client.request(r.method, r.path.format(user="ada", item="vim"), **options) for r in routes}


def statuses(replies):
    return {reply.status_code for reply in replies.values()}


def test_off_loopback_with_no_token_only_the_open_routes_work(source):
    with served(source, http_host="0.0.0.0") as client:
        replies = data_replies(client, source)
        assert statuses(replies) == {403}
        assert "--http-token" in replies["recommendations"].json()["error"]
        for path in OPEN_PATHS:
            assert client.get(path, headers={"Host": "pod.example"}).status_code == 200


@pytest.mark.parametrize("host", ["127.0.0.1", "0.0.0.0"])
def test_a_token_guards_every_data_route(source, host):
    with served(source, http_host=host, http_token="sesame\n") as client:
        assert statuses(data_replies(client, source)) == {401}
        assert statuses(data_replies(client, source, headers={"Authorization": "Bearer sesam"})) == {401}
        assert {client.get(path).status_code for path in OPEN_PATHS} == {200}
        client.headers.update({"Authorization": "Bearer sesame", "Host": "recsys.example"})
        assert usage_of(client, "ada") == ["git", "vim"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"},
        {"Host": "127.0.0.1.other.example"},
    ],
)
def test_another_site_can_neither_read_nor_write(client, source, headers):
    assert statuses(data_replies(client, source, headers=headers, json=EVENT)) == {403}
    assert (usage_of(client, "new"), usage_of(client, "ada")) == ([], ["git", "vim"])


@pytest.mark.parametrize("host", ["localhost:8080", "[::1]:8080", "127.0.0.1"])
def test_the_own_page_gets_in(client, host):
    assert client.post("/v1/events", json=EVENT, headers={"Host": host, "Origin": f"http://{host}"}).status_code == 202


def test_what_a_form_can_send_is_refused(client):
    response = client.post(
        "/v1/events", content='{"user": "new", "item": "vim"}', headers={"Content-Type": "text/plain"}
    )
    assert (response.status_code, usage_of(client, "new")) == (415, [])
    assert "access-control-allow-origin" not in client.options("/v1/events").headers


def test_until_ready_only_probes_and_activity_answer(client, source, monkeypatch):
    source.unready = lambda: "restoring"
    monkeypatch.setattr(type(source), "answers", None)
    replies = data_replies(client, source)
    assert replies.pop("activity").status_code == 200
    assert statuses(replies) == {503}
    assert client.get("/readyz").json() == {"error": "restoring"}
    assert [client.get(path).status_code for path in OPEN_PATHS] == [200, 503, 200, 200, 200]
    source.unhealthy = lambda: "stalled"
    assert client.get("/healthz").status_code == 503


def test_a_taken_port_names_the_flag(client, source):
    with pytest.raises(ServiceError, match=r"is taken.*--http-port"), served(source, http_port=client.base_url.port):
        pass
