"""Late replies, live updates and failed requests, on each kind of server."""

import re

from playwright.sync_api import expect

from tests.support.page import card, held_back, matches, names_in, search, search_box, title_of, until


def test_a_late_reply_never_overrides_a_newer_action(shop, page):
    shop.open(page)
    search_box(page).fill("g")
    expect(matches(page).first).to_contain_text("item")
    slow = held_back(page, "**/v1/items?q=gimp*")
    search_box(page).fill("gimp")
    page.keyboard.press("Enter")
    until(page, lambda: slow)
    expect(title_of(page)).to_have_text("Items")
    slow[0].continue_()
    expect(title_of(page)).to_have_text("GIMP")

    slow = held_back(page, "**/v1/users/ada/timeline*")
    search(page, "ada", "user ·")
    until(page, lambda: slow)
    search(page, "fay", "user ·")
    expect(names_in(page, "Timeline")).to_have_text(["krita", "inkscape", "GIMP"])
    with page.expect_response("**/v1/users/ada/timeline*"):
        slow[0].continue_()
    page.wait_for_timeout(100)
    assert names_in(page, "Timeline").all_text_contents() == ["krita", "inkscape", "GIMP"]


def test_a_live_update_moves_neither_the_focus_nor_what_is_under_the_pointer(shop, page):
    user = shop.new_user("gimp")
    shop.open(page, f"users?id={user}")
    (why := page.get_by_role("link", name="Why krita?")).focus()
    shop.post([{"user": user, "item": item} for item in ("krita", "git")])
    expect(names_in(page, "Recommendations").first).to_have_text(re.compile("tmux|Vim|krita"))
    expect(names_in(page, "Timeline")).to_have_text(["Git", "krita", "GIMP"])
    expect(why).to_be_focused()

    (menu := page.get_by_label("Category")).focus()
    for key, category in (("ArrowDown", "Editors"), ("ArrowUp", "")):
        page.keyboard.press(key)
        expect(menu).to_have_value(category)
        expect(names_in(page, "Recommendations").filter(has_text="tmux")).to_have_count(0 if category else 1)
        expect(menu).to_be_focused()
    expect(why).to_have_count(0)

    (pointed := names_in(page, "Recommendations").filter(has_text="tmux")).hover()
    box = pointed.bounding_box()
    shop.post([{"user": user, "item": "tmux"}])
    expect(names_in(page, "Timeline").first).to_have_text("tmux")
    expect(card(page, "Recommendations")).to_have_attribute("data-held", "")
    assert pointed.bounding_box() == box
    page.mouse.move(0, 0)
    expect(pointed).to_have_count(0)


def test_what_the_visitor_asked_for_shows_under_the_pointer_if_a_live_update_asked_first(shop, page):
    shop.open(page, "users?id=gus")
    (why := page.get_by_role("link", name="Why inkscape?")).hover()
    slow = held_back(page, "**/explanations/*")
    why.evaluate("link => history.pushState(null, '', link.href)")  # as between a click and its `hashchange`
    until(page, lambda: slow)
    page.evaluate("dispatchEvent(new Event('hashchange'))")
    slow[0].continue_()
    expect(page.locator(".why .total")).to_be_visible()


def test_a_double_click_adds_one_item(shop, page):
    shop.open(page, "visit")
    card(page, "Recommendations").get_by_role("button").first.dblclick(delay=200)
    expect(names_in(page, "The visit")).to_have_count(1)


def test_one_failed_request_spoils_one_part(shop, page):
    page.route("**/similar?*", lambda route: route.fulfill(status=502, body="Bad gateway"))
    shop.open(page, "users?id=ada")
    expect(card(page, "Similar users")).to_contain_text("status 502")
    expect(names_in(page, "Timeline")).to_have_text(["Git", "Vim"])
    page.unroute("**/similar?*")
    expect(names_in(page, "Similar users").first).to_be_visible()

    shop.new_user("dotted", ".")
    shop.open(page, "items?id=dotted")
    expect(card(page, "Neighborhood").get_by_role("link")).to_have_text(["."])
    names_in(page, "Similar").click()
    expect(card(page, "Similar")).to_contain_text("A browser cannot ask for this id")


def test_an_outage_shows_and_all_recovers(shop, page):
    shop.open(page, "visit")
    page.route("**/v1/**", lambda route: route.abort())
    card(page, "Recommendations").get_by_role("button").first.click()
    search_box(page).fill("photosh")
    expect(page.get_by_role("listbox")).to_contain_text("does not answer")
    expect(page.locator("#status")).to_have_text("The server does not answer.")
    expect(page.locator("#visit-size")).to_have_text("1")
    expect(names_in(page, "The visit")).to_have_count(1)
    page.wait_for_timeout(2500)  # the shortest gap that a chart shows
    page.unroute("**/v1/**")
    page.mouse.move(0, 0)
    expect(matches(page)).to_have_text([re.compile("Photoshop")])
    expect(page.locator(".live")).to_be_visible()
    expect(page.locator(".failure")).to_have_count(0)
    expect(page.locator(".tile.lag polyline").nth(1)).to_be_attached()


def test_the_page_agrees_with_its_address(shop, page):
    user, peer, _ = (shop.new_user(item, platform="mac") for item in ("xcode", "xcode", "finder"))
    shop.open(page, f"users?id={user}&category=tools&free_only=false")
    expect(page.get_by_label("Category")).to_have_value("tools")
    assert page.get_by_role("link", name="Free only").get_attribute("aria-current") is None
    expect(card(page, "Recommendations")).to_contain_text("Nothing to offer here is in the category “tools”.")
    expect(names_in(page, "Similar users")).to_have_attribute("href", f"#users?id={peer}&platform=mac")
    for view in ("users", "items"):
        shop.open(page, f"{view}?id=unheard-of")
        expect(page.locator(".heading")).to_contain_text(f"Unknown {view[:-1]}")

    page.set_viewport_size({"width": 800, "height": 400})
    shop.open(page, "items")
    (link := names_in(page, "Most used").last).scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    link.click()
    expect(card(page, "Attributes")).to_be_attached()
    assert page.evaluate("scrollY") == 0 < scrolled
    page.go_back()
    expect(title_of(page)).to_have_text("Items")
    assert page.evaluate("scrollY") == scrolled
