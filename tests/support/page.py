"""A small shop behind the page, and ways to read and drive it."""

import itertools

from playwright.sync_api import expect

from tests.support.serving import CATALOG, small_events
from tests.support.waiting import wait_until

SCENARIOS = """
[scenarios.home]
where = ["category=graphics"]

[scenarios.home.variants]
a = { share = 0.5 }
b = { share = 0.5, trend_weight = 2 }
"""
FILMS = {
    "133": "Matrix, The (1999)",
    "134": "Léon: The Professional (1994)",
    **{f"saga{part}": f"The Very Long Saga of the Wizard and the Order of the Part Number {part}" for part in range(8)},
    "cjk": "千と千尋の神隠し" * 6,
}
_NAMES = map("guest{}".format, itertools.count())


class Shop:
    """Tests share it, so each changes only users and items of its own."""

    def __init__(self, client):
        self.client = client
        films = [{"item": item, "title": title, "categories": ["films"]} for item, title in FILMS.items()]
        for entry in CATALOG + films:
            client.put(f"/v1/items/{entry['item']}", json=entry).raise_for_status()
        self.post(small_events())
        self.new_user(*list(FILMS)[2:])

    def get(self, route, **parameters):
        return self.client.get(f"/v1/{route}", params=parameters).raise_for_status().json()

    def post(self, events):
        """Returns once the uses among them are applied."""
        assert not self.client.post("/v1/events", json=events).raise_for_status().json()["rejected"]

        def is_applied(event):
            usage = self.get(f"users/{event['user']}/usage", platform=event.get("platform", "all"))
            return event["item"] in [used["item"] for used in usage["items"]]

        wait_until(lambda: all(is_applied(event) for event in events if "type" not in event), what="the events")

    def new_user(self, *items, **fields):
        user = next(_NAMES)
        self.post([{"user": user, "item": item, **fields} for item in items])
        return user

    def open(self, page, place=""):
        response = page.goto(f"{self.client.base_url}#{place}")
        expect(page.locator(".live")).to_be_visible()
        expect(page.locator("[aria-busy]")).to_have_count(0)
        return response


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def names_in(page, title):
    return card(page, title).locator(".what a")


def title_of(page):
    return page.get_by_role("heading", level=1)


def search_box(page):
    return page.get_by_role("combobox", name="Search")


def matches(page):
    return page.get_by_role("listbox").get_by_role("option")


def search(page, text, choice):
    search_box(page).fill(text)
    matches(page).filter(has_text=choice).first.click()


def held_back(page, pattern):
    """Requests that match wait in the list, until a test lets them go on. The page does not give up on them."""
    waiting = []
    page.evaluate("() => { AbortSignal.timeout = () => new AbortController().signal }")
    page.route(pattern, lambda route: waiting.append(route))
    return waiting


def until(page, condition):
    """Unlike a plain wait, it lets the browser's events through."""
    wait_until(lambda: page.wait_for_timeout(10) or condition(), 20, interval_s=0)
