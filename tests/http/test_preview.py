import tomllib

import pytest

from recsys_stream import Recommender
from recsys_stream.standalone.source import LocalSource
from tests.support.serving import CATALOG, ids, served, small_events

VARIANTS = {"a": {"share": 0.5, "trend_weight": 0}, "b": {"share": 0.5, "n": 2}}
STORED = {
    "default": {"where": ["commercial!=true"]},
    "home": {"where": ["category=editors"], "n": 4, "usage_weight": 0.1, "variants": VARIANTS},
    "plain": {},
}


def server_with(scenarios):
    recommender = Recommender(scenarios=scenarios)
    recommender.update(small_events(in_turn=True))
    recommender.update_catalog(CATALOG)
    return served(LocalSource(recommender.engine))


@pytest.mark.parametrize("scenario", ["default", "home", "new"])
def test_a_preview_is_what_its_toml_gives(scenario):
    rules = {
        "where": ['category!=é"\\\x7f'],
        "boost": ["category=graphics:9"],
        "pin": ["krita"],
        "seen": "include",
        "n": 3,
    }
    users = ("ada", "bo", "cy", "nobody")
    with server_with(STORED) as client:
        previews = [
            client.post("/v1/preview", json={"user": user, "scenario": scenario} | rules).json() for user in users
        ]
        assert client.get("/v1/scenarios").json() == {"scenarios": STORED}
    drafted = tomllib.loads(previews[0]["toml"])["scenarios"]
    kept = {"usage_weight": 0.1, "variants": VARIANTS} if scenario == "home" else {}
    assert drafted == STORED | {scenario: kept | rules}
    for side, scenarios in (("with_rules", drafted), ("without_rules", STORED | {scenario: kept})):
        with server_with(scenarios) as client:
            lists = [client.get(f"/v1/users/{user}/recommendations?scenario={scenario}").json() for user in users]
        assert [preview[side] for preview in previews] == lists
    assert ids(previews[0]["with_rules"]["items"])[0] == "krita" != ids(previews[0]["without_rules"]["items"])[0]


@pytest.mark.parametrize(
    ("draft", "cause"),
    [({"where": ["price"]}, "price<20"), ({"boost": ["colour=red:2"]}, "'colour'"), ({"scenario": "a b"}, "a b")],
)
def test_a_wrong_draft_is_named(client, draft, cause):
    reply = client.post("/v1/preview", json={"user": "ada"} | draft)
    assert reply.status_code == 400 and cause in reply.json()["error"]
