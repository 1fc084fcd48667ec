"""Each view of the page, in Chromium."""

import re
import tomllib

from playwright.sync_api import expect

from tests.support.page import FILMS, SCENARIOS, card, matches, names_in, search, search_box, title_of, until
from tests.support.serving import SCRIPT_TITLE


def test_an_item_and_that_its_title_stays_text(shop, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    policy = shop.open(page).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy

    search(page, "<scr", SCRIPT_TITLE)
    expect(title_of(page)).to_have_text(SCRIPT_TITLE)
    expect(page).to_have_title(f"{SCRIPT_TITLE} · recsys-stream")
    card(page, "Neighborhood").get_by_role("link", name="Sublime Text").click()
    expect(card(page, "Attributes").locator("dd")).to_have_text(["sublime", "Editors", "true"])
    for title, by in (("Similar", "users"), ("Next", "sequence"), ("By content", "content")):
        neighbors = shop.get("items/sublime/neighbors", by=by, n=10)["neighbors"]
        assert neighbors
        expect(names_in(page, title)).to_have_text([entry.get("title", entry["item"]) for entry in neighbors])
    assert page.evaluate("window.broken") is None and page.locator("script").count() == 1
    assert all(url.startswith(str(shop.client.base_url)) for url in requested)


def test_search_offers_what_trends_and_finds_words_in_any_order(shop, page):
    shop.open(page)
    search_box(page).click()
    expect(matches(page).first).to_contain_text(re.compile("Vim.*trending"))
    for text, item in (("The Matrix", "133"), ("1994 leon", "134")):
        search_box(page).fill(text)
        expect(matches(page)).to_have_text([f"{FILMS[item]}item · 0 users"])
    search(page, "wizard saga", "More matches")
    expect(matches(page)).to_have_count(8)
    page.keyboard.press("Escape")
    expect(page.get_by_role("listbox")).to_be_hidden()


def test_events_turn_a_list_after_asking(shop, page):
    user = shop.new_user("gimp")
    shop.open(page, f"users?id={user}")
    page.get_by_role("button", name="Use krita").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile(f"Use “krita” as {user}.*real event", re.DOTALL))
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Like inkscape").click()
    page.get_by_label("Do not ask again").check()
    page.get_by_role("button", name="Write the event").click()
    expect(names_in(page, "Timeline")).to_have_text(["inkscape", "GIMP"])
    expect(names_in(page, "Recommendations").filter(has_text="inkscape")).to_have_count(0)
    expect(card(page, "Recommendations").locator("mark").first).to_have_text(re.compile(r"new|up \d"))

    card(page, "Recommendations").get_by_role("button", name="Use krita").click()
    expect(names_in(page, "Buy it again").filter(has_text="krita")).to_be_visible()
    card(page, "Timeline").get_by_role("button", name="Dismiss GIMP").click()
    expect(card(page, "Timeline").locator("li")).to_have_text(
        [re.compile(text) for text in ("^kritaused", "^inks", "^GIMPdismissed")]
    )
    stored = {(entry["item"], entry["type"]) for entry in shop.get(f"users/{user}/export")["history"]}
    assert stored == {("gimp", "use"), ("inkscape", "rate"), ("krita", "use"), ("gimp", "dismiss")}


def test_an_explanation_adds_up_as_shown(shop, page):
    shop.open(page, "users?id=gus")
    page.get_by_role("link", name="Why inkscape?").click()
    expect(page.locator(".why .total")).to_be_visible()
    row = card(page, "Recommendations").locator("li", has=page.locator(".why"))
    score, *parts, total = (
        round(1000 * float(text.replace("−", "-"))) for text in row.locator(".value, .why b").all_text_contents()
    )
    assert len(parts) > 2 and sum(parts) == total == score


def test_a_visit_has_an_order(shop, page):
    def expect_list_after(*session):
        picks = shop.client.post("/v1/recommendations", json={"session": session}).json()["items"]
        expect(names_in(page, "Recommendations")).to_have_text([pick.get("title", pick["item"]) for pick in picks])
        return picks

    shop.open(page, "visit")
    search(page, "tmux", "tmux")
    search(page, "inks", "inkscape")
    before = expect_list_after("tmux", "inkscape")
    page.get_by_role("button", name="Move tmux later").click()
    expect(names_in(page, "The visit")).to_have_text(["inkscape", "tmux"])
    assert expect_list_after("inkscape", "tmux")[0]["item"] != before[0]["item"]
    page.get_by_role("button", name="Remove inkscape from the visit").click()
    expect_list_after("tmux")


def test_rules_are_tried_and_copied(shop, page):
    shown = {"user": "ada", "item": "gimp", "recommendation": "home.a.0123456789abcdef"}
    shop.post([shown | {"type": kind} for kind in ("impression",) * 4 + ("click",)])
    shop.new_user("tmux")
    shop.open(page, "scenarios?user=ada")
    page.get_by_label("Scenario", exact=True).select_option("home")
    expect(page.get_by_label("Only where")).to_have_value("category=graphics")
    expect(names_in(page, "With these rules")).to_have_count(2)
    expect(names_in(page, "Without them").first).to_have_text("tmux")

    page.get_by_label("Only where").fill("category=graphics\ncolour=red")
    expect(card(page, "With these rules")).to_contain_text("no item of the catalog has the attribute 'colour'")
    page.get_by_label("Only where").fill("category=graphics\ncommercial!=true")
    expect(names_in(page, "With these rules")).to_have_text(["GIMP"])
    page.get_by_role("button", name="Copy the TOML").click()
    expect(page.get_by_role("status")).to_have_text("Copied the TOML.")
    stored = tomllib.loads(SCENARIOS)
    assert shop.get("scenarios") == stored
    stored["scenarios"]["home"]["where"].append("commercial!=true")
    assert tomllib.loads(page.evaluate("navigator.clipboard.readText()")) == stored
    page.get_by_role("button", name="Back to the stored rules").click()
    expect(page.get_by_label("Only where")).to_have_value("category=graphics")

    page.mouse.move(0, 0)
    expect(card(page, "Variants").locator("li").first).to_contain_text("25.0% (4.6% to 69.9%)")
    expect(card(page, "Live hit rate").locator(".rate")).to_have_text([re.compile(r"\d%")] * 2)


def test_the_keyboard_alone_reaches_a_user_and_tries_an_event(shop, page):
    def tab_to(name):
        target = card(page, "Recommendations").get_by_role("button", name=name)
        until(page, lambda: page.keyboard.press("Tab") or target.evaluate("node => node === document.activeElement"))

    user = shop.new_user("krita")
    shop.open(page)
    for _ in range(6):
        page.keyboard.press("Tab")
    page.keyboard.type(user)
    page.keyboard.press("Enter")
    expect(title_of(page)).to_have_text(user)
    tab_to("Use Photoshop")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Write the event")).to_be_focused()
    page.keyboard.press("Enter")
    expect(names_in(page, "Timeline")).to_have_text(["Photoshop", "krita"])
    expect(card(page, "Recommendations").locator("button:focus")).to_have_text("Use")


def test_long_titles_can_be_read_on_a_phone(shop, page):
    name = "a/very long?name#" + "x" * 200
    shop.client.post("/v1/events", json=[{"user": name, "item": item} for item in (name, "saga1", "cjk")])
    page.set_viewport_size({"width": 360, "height": 700})
    shop.open(page, "items?id=saga0")
    boxes = [link.bounding_box() for link in card(page, "Neighborhood").get_by_role("link").all()]
    assert len(boxes) == 8 and not any(overlap(one, other) for one in boxes for other in boxes if one is not other)
    until(page, lambda: shop.get("users", q="very long")["users"])
    for text, kind in (("saga number 3", "item ·"), ("very long name", "user ·")):
        search(page, text, kind)
        expect(page.locator(".what a", has_text=FILMS["cjk"]).first).to_be_visible()
        assert page.evaluate(CUT_OFF) == []
    for view in ("Items", "Users", "Visit", "Scenarios"):
        page.get_by_role("navigation").get_by_role("link", name=view).click()
        expect(title_of(page)).to_have_text(view)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        assert page.evaluate(CUT_OFF) == []


CUT_OFF = """[...document.querySelectorAll("html, .card, .what, h1")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1).map((node) => node.className || node.nodeName)"""


def overlap(one, other):
    return all(
        one[start] + 1 < other[start] + other[size] and other[start] + 1 < one[start] + one[size]
        for start, size in (("x", "width"), ("y", "height"))
    )
