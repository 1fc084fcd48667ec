from urllib.parse import quote

import pytest

from recsys_stream.core import Answers
from tests.support.serving import BASKETS, ids, served, small_recommender, small_source


def picks(client, user="ada", **parameters):
    return client.get(f"/v1/users/{user}/recommendations", params=parameters).raise_for_status().json()["items"]


def untitled(entries):
    return [{key: value for key, value in entry.items() if key != "title"} for entry in entries]


def test_answers_equal_the_python_api(client):
    recommender = small_recommender()
    for user in BASKETS:
        assert untitled(picks(client, user)) == recommender.recommend(user)
        assert client.get(f"/v1/users/{user}/similar").json()["users"] == recommender.similar_users(user)
    assert untitled(client.get("/v1/items/vim/neighbors").json()["neighbors"]) == recommender.neighbors("vim")
    assert client.get("/v1/users/ada/explanations/tmux").json()["score"] == recommender.predict("ada", "tmux") > 0
    basket = client.post("/v1/recommendations", json={"items": ["gimp", "unheard-of", 7], "n": 3}).json()
    assert (basket["user"], untitled(basket["items"])) == (None, recommender.recommend_for(["gimp"], 3))


def test_titles_come_from_the_catalog(client):
    record = client.get("/v1/users/ada/recommendations").json()
    titles = {pick["item"]: pick.get("title") for pick in record["items"]}
    assert (titles["sublime"], titles["tmux"]) == ("Sublime Text", None)
    assert record["titles"] == {"vim": "Vim", "git": "Git"}
    assert client.get("/v1/items/vim/neighbors").json()["title"] == "Vim"


def test_filters_apply_before_the_cut(client):
    whole = ids(picks(client))
    assert ids(picks(client, n=2, offset=1)) == whole[1:3]
    assert ids(picks(client, n=2, exclude=whole[:2])) == whole[2:4]
    assert ids(picks(client, n=1, category="EDITORS")) == ["sublime"]
    assert ids(picks(client, n=4, free_only=True)) == [i for i in whole if i not in ("sublime", "photoshop")][:4]
    assert picks(client, offset=10**30) == []


def test_neighbors_take_the_same_filters(client):
    def neighbors(**parameters):
        return ids(client.get("/v1/items/vim/neighbors", params=parameters).json()["neighbors"])

    assert neighbors(n=2, offset=1) == neighbors()[1:3]
    assert neighbors(n=1, exclude=neighbors()[0]) == neighbors()[1:2]
    assert neighbors(category="Graphics", free_only=True) == ["gimp"]


def test_an_unknown_user_gets_popular_items(client):
    found = picks(client, "nobody")
    assert (found[0]["item"], set(ids(found, "source"))) == ("vim", {"popular"})


@pytest.mark.parametrize("name", ["a/b", "a b+c", "日本語/é", "{x}", "50%2F", "a?b#c", "a\nb", "x/similar", "007"])
def test_any_id_works_in_a_path(client, name):
    client.post("/v1/events", json=[{"user": name, "item": name}, {"user": name, "item": "vim"}]).raise_for_status()
    encoded = quote(name, safe="")
    assert client.get(f"/v1/users/{encoded}/recommendations").json()["user"] == name
    assert ids(client.get(f"/v1/items/{encoded}/neighbors").json()["neighbors"]) == ["vim"]


def test_search_puts_close_matches_first(client):
    def found(text):
        return ids(client.get("/v1/items", params={"q": text}).json()["items"])

    assert found("I")[:2] == ["inkscape", "vim"]
    assert found("me te") == ["sublime"]
    assert found("")[0] == "vim"
    assert ids(client.get("/v1/users?q=D").json()["users"], "user") == ["di", "ed", "ada"]


def test_search_leaves_out_hidden_items_and_forgotten_users(client, source, monkeypatch):
    recommender = small_recommender()
    recommender.update_catalog({"item": "vim", "hidden": True})
    recommender.update({"user": "ada", "type": "forget"})
    monkeypatch.setattr(type(source), "answers", Answers(recommender.engine))
    assert client.get("/v1/items?q=vim").json() == {"items": []}
    assert client.get("/v1/users?q=ada").json() == {"users": []}
    assert client.get("/v1/overview").json()["users"] == len(BASKETS) - 1


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/v1/users/ada/recommendations?n=0", 400, "parameter n"),
        ("/v1/users/ada/recommendations?n=1001", 400, "<= 1000"),
        ("/v1/users/ada/recommendations?n=ten", 400, "'ten'"),
        ("/v1/users/ada/recommendations?n=null", 400, "'null'"),
        ("/v1/users/ada/recommendations?n=1&n=2", 400, "more than once"),
        ("/v1/users/ada/recommendations?offset=-1", 400, "parameter offset"),
        ("/v1/users/ada/recommendations?platform=amiga", 400, "mac, windows"),
        ("/v1/users/ada/recommendations?free=1", 400, "free_only"),
        (f"/v1/items/{'é' * 129}/neighbors", 400, "256 bytes"),
        ("/v1/items/a/b/neighbors", 404, "%2F"),
        ("/v1/events", 405, "POST"),
    ],
)
def test_errors_are_json_that_names_the_cause(client, path, status, cause):
    response = client.get(path)
    assert response.status_code == status
    assert cause in response.json()["error"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "items"),
        ({"items": "vim"}, "items"),
        ({"items": [1.5]}, "whole"),
        ({"items": [0] * 5001}, "5000"),
        ([], "object"),
    ],
)
def test_a_wrong_basket_is_refused(client, body, cause):
    response = client.post("/v1/recommendations", json=body)
    assert response.status_code == 400
    assert cause in response.json()["error"]


@pytest.fixture
def timed_client():
    with served(small_source(in_turn=True)) as client:
        yield client


def test_order_and_time_equal_the_python_api(timed_client):
    client, recommender = timed_client, small_recommender(in_turn=True)
    for seen in ("include", "only"):
        assert (
            untitled(picks(client, seen=seen))
            == recommender.recommend("ada", seen=seen)
            != recommender.recommend("ada")
        )
    following = client.get("/v1/items/vim/neighbors", params={"by": "sequence"}).json()
    assert (following["users"], untitled(following["neighbors"])) == (5, recommender.neighbors("vim", by="sequence"))
    trending = client.get("/v1/trending", params={"days": 3, "category": "graphics"}).json()
    assert [(entry["title"], entry["users"]) for entry in trending["items"]] == [("GIMP", 3), ("Photoshop", 2)]
    for body in ({"session": ["vim", "gimp"]}, {"user": "ada", "session": ["gimp"], "items": ["odd"]}, {"user": "ada"}):
        record = client.post("/v1/recommendations", json=body).json()
        assert (record["user"], untitled(record["items"])) == (body.get("user"), recommender.recommend_for(**body))
    assert client.get("/v1/users/ada/explanations/vim?seen=only").json()["adjustments"][0]["kind"] == "habit"


@pytest.mark.parametrize(
    ("path", "cause"),
    [("users/ada/recommendations?seen=no", "seen"), ("trending?days=366", "days"), ("items/vim/neighbors?by=x", "by")],
)
def test_a_wrong_choice_is_named(client, path, cause):
    reply = client.get(f"/v1/{path}")
    assert reply.status_code == 400 and reply.json()["error"].startswith(f"parameter {cause}")


def test_posted_events_without_times_happen_in_their_order(client):
    client.post("/v1/events", json=[{"user": "hal", "item": item} for item in ("x", "y", "z")])
    assert ids(client.get("/v1/items/y/neighbors?by=sequence").json()["neighbors"]) == ["z", "x"]


def test_a_timeline_has_the_newest_first(client):
    def event(item, day, **fields):
        return {"user": "hal", "item": item, "time": f"2024-03-0{day}T10:00:00Z", **fields}

    events = [event("vim", 1), event("git", 2), event("vim", 4), event("odd", 3, type="view")]
    client.post("/v1/events", json=[*events, event("old", 5, recsys_undated=True), event("gimp", 6, type="dismiss")])
    timeline = client.get("/v1/users/hal/timeline").json()
    assert [
        (moment["item"], moment["type"], moment["time"] and moment["time"][:10]) for moment in timeline["items"]
    ] == [
        ("vim", "use", "2024-03-04"),
        ("odd", "view", "2024-03-03"),
        ("git", "use", "2024-03-02"),
        ("old", "use", None),
    ]
    assert (timeline["count"], timeline["dismissed"]) == (4, [{"item": "gimp", "title": "GIMP"}])
    assert client.get("/v1/users/hal/timeline?n=1").json() == timeline | {"items": timeline["items"][:1]}
