"""The page, in headless Chromium, against the real `serve` command."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import SHOP, python

from searchstore import SearchStore

HOSTILE = {
    "id": "<img src=x onerror=alert(1)>",
    "title": "🎉 <script>alert(2)</script>",
    "text": "🎉🎉 <b>hostile</b> markup",
    "tags": ["<i>tag</i>"],
}


@contextmanager
def serving(path, *arguments):
    process = python("from searchstore.commands import main; main()", "serve", "--db", path, "--port", 0, *arguments)
    try:
        yield re.search(r"http://\S+", process.stderr.readline())[0]
    finally:
        process.terminate()
        process.communicate()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    with SearchStore(tmp_path_factory.mktemp("web") / "shop.db", {"title": 2, "text": 1}) as store:
        store.add_many(
            [
                *SHOP,
                HOSTILE,
                *({"id": f"c{n:02}", "title": "Cable", "text": "copper " * n, "tags": ["wire"]} for n in range(25)),
            ]
        )
    return store.database.path


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def url(path):
    with serving(path) as address:
        yield address


@pytest.fixture
def page(browser, url):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    page.goto(url)
    expect(page.locator("#welcome")).to_be_visible()
    yield page
    page.close()
    assert faults == []


def titles(page):
    return expect(page.locator("#hits strong"))


def test_results_follow_typing_facets_and_the_address(page):
    page.keyboard.type("headph")
    expect(page.locator("#summary")).to_have_text("3 results")
    expect(page.locator("mark").first).to_have_text("headphones")
    page.get_by_role("button", name="home").click()
    titles(page).to_have_text(["Speaker"])
    page.reload()
    titles(page).to_have_text(["Speaker"])
    expect(page.locator("#q")).to_have_value("headph")
    page.go_back()
    expect(page.locator("#summary")).to_have_text("3 results")


def test_pages_respelling_and_errors(page):
    page.fill("#q", "coppre")
    expect(page.locator("#summary")).to_contain_text("No results")
    page.get_by_role("button", name="copper").click()
    page.click("#next")
    expect(page.locator("#page")).to_have_text("Page 2 of 3")
    expect(page.locator(".rank").first).to_have_text("11")
    page.fill("#filter", "price")
    page.press("#filter", "Enter")
    expect(page.locator("#error")).to_contain_text("cannot read the filter")
    page.route("**/api/search?*", lambda route: route.abort())
    page.click("#filters button")
    expect(page.locator("#error")).to_contain_text("does not answer")


def test_a_korean_input_method_is_never_interrupted(page):
    session = page.context.new_cdp_session(page)
    for steps in (["ㅇ", "이"], ["ㅇ", "어"], ["ㅍ", "포", "폰"]):
        for text in steps:
            session.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})
            titles(page).to_have_text(["무선 이어폰"])
            page.wait_for_timeout(120)
        session.send("Input.insertText", {"text": steps[-1]})
    expect(page.locator("#q")).to_have_value("이어폰")


def test_a_late_reply_never_overwrites_a_newer_one(page):
    held = []
    page.route("**/api/search?q=speaker*", lambda route: held.append(route))
    with page.expect_request("**/api/search?q=speaker*"):
        page.fill("#q", "speaker")
    page.fill("#q", "lamp")
    titles(page).to_have_text(["Desk lamp"])
    held[0].continue_()
    page.wait_for_timeout(300)
    titles(page).to_have_text(["Desk lamp"])


def test_a_hit_opens_by_keyboard_and_sliders_rerank(page):
    page.keyboard.type("wireless sound")
    expect(page.locator("#summary")).to_have_text("4 results")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".bar span")).to_have_text(["sound", "wireless"])
    score, curve = page.locator(".score").first.inner_text(), page.locator("#length polyline").get_attribute("points")
    page.fill("#b", "0")
    expect(page.locator(".score").first).not_to_have_text(score)
    expect(page.locator("#length polyline")).not_to_have_attribute("points", curve)
    expect(page.locator(".bar")).to_be_visible()
    page.select_option("#model", "tfidf")
    expect(page.locator("#k1")).to_be_disabled()
    page.click("#show-sql")
    expect(page.locator("#ranking-sql")).to_contain_text("GROUP BY")


def test_documents_and_queries_stay_text(page):
    page.fill("#q", "hostile -<u>x</u>")
    expect(page.locator("mark")).to_have_text("hostile")
    page.click("summary")
    expect(page.locator(".why pre")).to_contain_text("<script>")
    expect(page.locator("main :is(img, script, b, u, i:not(.dot))")).to_have_count(0)


def test_inspect_shows_statistics_postings_and_a_console(page):
    page.click("#tab-inspect")
    expect(page.locator("#stats dd").first).to_have_text("31")
    page.fill("#word", "Lamps")
    page.press("#word", "Enter")
    expect(page.locator("#term td").first).to_have_text("b1")
    for example in page.locator("#examples button").all():
        with page.expect_response("**/api/sql?") as reply:
            example.click()
        assert reply.value.json()["rows"]
    page.fill("#sql", "DELETE FROM terms")
    page.press("#sql", "Control+Enter")
    expect(page.locator("#rows")).to_contain_text("only reading")


def test_a_narrow_dark_screen_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.fill("#q", "hostile")
    page.click("summary")
    expect(page.locator(".bar")).to_be_visible()
    assert page.evaluate("[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]") == [
        340,
        "rgb(17, 20, 27)",
    ]


def test_the_page_asks_for_a_token(page, path):
    with serving(path, "--token", "sesame") as address:
        page.goto(address + "?q=lamp")
        page.fill("#token", "sesame")
        page.press("#token", "Enter")
        titles(page).to_have_text(["Desk lamp"])
