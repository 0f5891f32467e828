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

NOTE = "# Trip\n\n" + "\n\n".join(
    f"## Day {n}\n\nWe walked.\nWe saw {'a heron' if n == 30 else 'nothing'}." for n in range(1, 41)
)
PRODUCTS = "상품명,price,brand,color,currency,in_stock,category,rating,band\n" + "".join(
    f"비타민 vitamin {['D', 'drops', 'drops', 'daily'][n % 4]},{10 * (n + 1)},brand{n % 12:02},"
    f"{['red', 'blue'][n % 2]},USD,{n % 3 > 0},health,{n % 5 + 1},{['<$50', '$50+'][n > 3]}\n"
    for n in range(36)
)
SERVE_WITH_EMBEDDER = """
    import sys
    from searchstore import SearchStore
    from searchstore.web.server import serve

    def topics(texts):
        return [
            [9 * ("dog" in text or "beagle" in text), *(ord(text[0]) % 32 == n for n in range(32))] for text in texts
        ]

    store = SearchStore(sys.argv[1], embedder=topics)
    store.add_many({"id": text, "text": text} for text in ("my beagle", "a dog", "old sedan"))
    serve(store, "127.0.0.1", 0, None, lambda url: print(url, file=sys.stderr))
"""


def serving(path, *arguments):
    return listening(
        python("from searchstore.commands import main; main()", "serve", "--db", path, "--port", 0, *arguments)
    )


@contextmanager
def listening(process):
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
    return store._unscoped.path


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


@pytest.fixture(scope="module")
def mixed_url(tmp_path_factory):
    """A store of a synced note, and of a table that has no ids."""
    folder = tmp_path_factory.mktemp("mixed")
    (folder / "notes").mkdir()
    (folder / "notes/trip.md").write_text(NOTE, "utf-8")
    (folder / "products.csv").write_text(PRODUCTS, "utf-8")
    with SearchStore(folder / "mixed.db") as store:
        store.sync(folder / "notes", chunk=200)
        store.add_files(folder / "products.csv")
    with serving(folder / "mixed.db") as address:
        yield address


@pytest.fixture
def tab(browser):
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


def opened(page, address):
    page.goto(address)
    expect(page.locator("#welcome")).to_be_visible()
    return page


@pytest.fixture
def page(tab, url):
    return opened(tab, url)


@pytest.fixture
def mixed(tab, mixed_url):
    return opened(tab, mixed_url)


def search(page, query):
    page.fill("#q", query)
    page.press("#q", "Enter")
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")


def explain(page, rank=1):
    hit = page.locator("#hits > li").nth(rank - 1)
    hit.locator("summary").click()
    hit.get_by_role("button", name="Why this score").click()
    expect(hit.locator(".bar")).to_be_visible()
    return hit


def facet(page, key, value):
    return page.get_by_role("group", name=key, exact=True).get_by_role("button", name=value)


def count(page):
    return expect(page.locator("#summary strong"))


def titles(page):
    return expect(page.locator("#hits strong"))


@pytest.mark.slow
def test_results_follow_typing_facets_and_the_address(page):
    page.keyboard.type("headph")
    expect(page.locator("#summary")).to_have_text("3 results")
    expect(page.locator("mark").first).to_have_text("headphones")
    page.get_by_role("button", name="home 1").click()
    titles(page).to_have_text(["Speaker"])
    page.reload()
    titles(page).to_have_text(["Speaker"])
    expect(page.locator("#q")).to_have_value("headph")
    page.go_back()
    expect(page.locator("#summary")).to_have_text("3 results")


@pytest.mark.slow
def test_pages_respelling_and_errors(page):
    page.fill("#q", "coppre")
    expect(page.locator("#summary")).to_contain_text("No results")
    page.get_by_role("button", name="copper").click()
    page.click("#next")
    expect(page.locator("#page")).to_have_text("Page 2 of 3")
    expect(page.locator(".rank").first).to_have_text("11")
    page.goto(page.url.replace("page=2", "page=99"))
    expect(page.locator("#page")).to_have_text("Page 3 of 3")
    search(page, "lmap")
    page.get_by_role("button", name="Try allowing typos").click()
    titles(page).to_have_text(["Desk lamp"])
    page.route("**/api/page/results?*", lambda route: route.abort())
    page.check("#all")
    expect(page.locator("#error")).to_contain_text("does not answer")


@pytest.mark.slow
def test_a_korean_input_method_is_never_interrupted(page):
    session = page.context.new_cdp_session(page)
    for steps in (["ㅇ", "이"], ["ㅇ", "어"], ["ㅍ", "포", "폰"]):
        for text in steps:
            session.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})
            titles(page).to_have_text(["무선 이어폰"])
            page.wait_for_timeout(120)
        session.send("Input.insertText", {"text": steps[-1]})
    expect(page.locator("#q")).to_have_value("이어폰")


@pytest.mark.slow
def test_a_late_reply_never_overwrites_a_newer_one(page):
    held = []
    page.route("**/api/page/results?q=speaker*", lambda route: held.append(route))
    with page.expect_request("**/api/page/results?q=speaker*"):
        page.fill("#q", "speaker")
    page.fill("#q", "lamp")
    titles(page).to_have_text(["Desk lamp"])
    held[0].continue_()
    page.wait_for_timeout(300)
    titles(page).to_have_text(["Desk lamp"])


@pytest.mark.slow
def test_a_hit_opens_by_keyboard_and_sliders_rerank(page):
    search(page, "wireless sound")
    expect(page.locator("#summary")).to_have_text("4 results")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator(".document")).to_contain_text("Wireless sound for the kitchen")
    page.get_by_role("button", name="Why this score").click()
    expect(page.locator(".bar span")).to_have_text(["sound", "wireless", re.compile("together")])
    page.click("#ranking-panel summary")
    score, curve = page.locator(".score").first.inner_text(), page.locator("#length polyline").get_attribute("points")
    page.fill("#b", "0")
    expect(page.locator(".score").first).not_to_have_text(score)
    expect(page.locator("#length polyline")).not_to_have_attribute("points", curve)
    expect(page.locator(".bar")).to_be_visible()
    page.select_option("#model", "tfidf")
    expect(page.locator("#k1")).to_be_disabled()
    expect(page.locator(".formulas")).to_contain_text("gain = tf / length")


@pytest.mark.slow
def test_documents_and_queries_stay_text(page):
    page.fill("#q", "hostile -<u>x</u>")
    expect(page.locator("mark")).to_have_text("hostile")
    explain(page)
    page.get_by_role("button", name="Document", exact=True).click()
    expect(page.locator(".document")).to_contain_text("<script>")
    expect(page.locator(".document mark")).to_have_text("hostile")
    expect(page.locator("main :is(img, script, b, u, i:not(.dot))")).to_have_count(0)


@pytest.mark.slow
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
    page.fill("#sql", "SELECT 0.00003, 1234567890123456789, 2024")
    page.press("#sql", "Control+Enter")
    expect(page.locator("#rows td")).to_have_text(["0.00003", "1234567890123456789", "2024"])
    page.fill("#sql", "DELETE FROM terms")
    page.press("#sql", "Control+Enter")
    expect(page.locator("#rows")).to_contain_text("only reading")


@pytest.mark.slow
def test_a_narrow_dark_screen_does_not_scroll_sideways(page):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    search(page, "hostile")
    expect(explain(page).get_by_role("columnheader", name="boost")).to_be_visible()
    page.click("#ranking-panel summary")
    tops = [page.locator(each).bounding_box()["y"] for each in ("#sort", "#filter", "#k1", "#facets", "#hits")]
    assert tops == sorted(tops)
    assert page.evaluate("[document.documentElement.scrollWidth, getComputedStyle(document.body).backgroundColor]") == [
        340,
        "rgb(17, 20, 27)",
    ]


@pytest.mark.slow
def test_the_page_asks_for_a_token_until_it_is_right(tab, path):
    with serving(path, "--token", "sesame") as address:
        tab.goto(address + "?q=lamp")
        tab.fill("#token", "“참깨”")
        tab.press("#token", "Enter")
        expect(tab.locator("#failure")).to_have_text("That is not the token.")
        tab.reload()
        expect(tab.locator("#token")).to_be_focused()
        tab.fill("#token", "sesame")
        tab.press("#token", "Enter")
        titles(tab).to_have_text(["Desk lamp"])


@pytest.mark.slow
def test_a_passage_opens_as_text_and_leads_to_its_file(mixed):
    search(mixed, "heron")
    line = NOTE[: NOTE.index("heron")].count("\n") + 1
    expect(mixed.locator(".place")).to_contain_text(f"trip.md:{line}")
    mixed.click("#hits summary")
    expect(mixed.locator(".document mark")).to_have_text("heron")
    assert "We walked.\nWe saw a heron." in mixed.locator(".document").inner_text()
    mixed.get_by_role("button", name="Read the whole file").click()
    expect(mixed.locator(".document")).to_contain_text("Day 40")
    frame, match = (mixed.locator(each).bounding_box() for each in (".document", ".document mark"))
    assert frame["y"] < match["y"] < frame["y"] + frame["height"]


@pytest.mark.slow
def test_a_row_without_an_id_is_headed_by_its_name_and_shows_its_price(mixed):
    search(mixed, "비타민")
    expect(mixed.locator("#hits strong").first.locator("mark")).to_have_text("비타민")
    expect(mixed.locator(".values > span").first).to_have_text(re.compile(r"price \d+"))
    expect(mixed.locator(".place")).to_have_count(0)


@pytest.mark.slow
def test_a_mistyped_filter_is_explained_beside_its_box(page):
    for text, reason in {
        "price": "cannot read the filter",
        "price<=": "has no value",
        "price<=50$": "'price' holds numbers",
        "Price<=50": "No document has the key 'Price'. Did you mean 'price'?",
        "prcie!=50": "No document has the key 'prcie'. Did you mean 'price'?",
    }.items():
        page.fill("#filter", text)
        page.press("#filter", "Enter")
        expect(page.locator("#filter-error")).to_contain_text(reason)
        expect(page.locator("#filter")).to_have_value(text)
    page.fill("#filter", "price<=50")
    page.press("#filter", "Enter")
    titles(page).to_have_text(["Desk lamp"])
    page.goto(page.url.replace("price", "prize"))
    expect(page.locator("#filter-error")).to_contain_text("No document has the key 'prize'")


@pytest.mark.slow
def test_facets_expand_combine_and_keep_the_focus(mixed):
    search(mixed, "vitamin")
    expect(facet(mixed, "rating", "5 7")).to_be_visible()
    facet(mixed, "brand", "Show more").click()
    facet(mixed, "brand", "brand11").press("Enter")
    count(mixed).to_have_text("3 results")
    expect(facet(mixed, "brand", "brand11")).to_be_focused()
    facet(mixed, "brand", "brand00").click()
    count(mixed).to_have_text("6 results")
    facet(mixed, "band", "<$50").click()
    count(mixed).to_have_text("1 result")
    facet(mixed, "color", "Hide the facet").click()
    expect(mixed.get_by_role("group", name="color")).to_have_count(0)
    mixed.select_option("#add-facet", "color")
    mixed.click("#facet-form button")
    expect(facet(mixed, "color", "red")).to_be_visible()


@pytest.mark.slow
def test_numbers_have_ranges_and_results_can_be_sorted(mixed):
    search(mixed, "vitamin")
    facet(mixed, "price", re.compile("^under 80")).click()
    count(mixed).to_have_text("7 results")
    mixed.get_by_label("Lowest price").fill("100")
    mixed.get_by_label("Highest price").fill("120")
    mixed.keyboard.press("Enter")
    count(mixed).to_have_text("3 results")
    mixed.select_option("#sort", "-price")
    expect(mixed.locator(".values > span:first-child")).to_have_text(["price 120", "price 110", "price 100"])


@pytest.mark.slow
def test_a_completion_is_labelled_and_enter_finishes_the_word(mixed):
    mixed.fill("#q", "vitamin dr")
    count(mixed).to_have_text("36 results")
    expect(explain(mixed).locator("small")).to_have_text("dr: completed")
    search(mixed, "vitamin D")
    row = explain(mixed).get_by_role("row", name=re.compile("^d "))
    expect(row.get_by_role("cell").nth(2)).to_have_text("9")


@pytest.mark.slow
def test_explanations_show_every_step_and_keep_a_terms_colour(page):
    search(page, "wireless headphones")
    page.click("#ranking-panel summary")
    page.select_option("#boost", "popularity:price")
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    first, second = explain(page, 1), explain(page, 2)
    terms = ("N, all documents", "gain from tf", "at weight 2")
    for step in (*terms, "'wireless' and 'headphon'", "1 / distance", "the field 'title'", "value of 'price'", "pivot"):
        expect(first.locator(".steps")).to_contain_text(step)
    expect(first.locator(".formulas")).to_contain_text("k1 = 1.2, b = 0.75")
    for hit in (first, second):
        *parts, total = (float(each) for each in hit.locator(".why td:last-child").all_inner_texts())
        assert (sum(parts), total) == pytest.approx([float(hit.locator(".score").inner_text())] * 2, abs=0.005)
    colors = [hit.locator(".bar span", has_text="headphon").get_attribute("class") for hit in (first, second)]
    assert colors[0] == colors[1] != first.locator(".bar span").last.get_attribute("class")


@pytest.mark.slow
def test_back_returns_to_each_earlier_search(page):
    search(page, "lamp")
    for query, total in (("speak", "1 result"), ("speaker", "1 result"), ("copper", "24 results")):
        page.fill("#q", query)
        expect(page).to_have_title(f"{query} – searchstore")
        count(page).to_have_text(total)
    for query in ("speaker", "lamp", ""):
        page.go_back()
        expect(page.locator("#q")).to_have_value(query)


@pytest.mark.slow
def test_the_ranking_sql_can_be_copied_and_run(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    search(page, "lamp")
    page.click("#show-sql")
    page.get_by_role("button", name="Copy", exact=True).click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.locator("#ranking-sql pre").text_content()
    page.get_by_role("button", name="Run in the console").click()
    expect(page.locator("#rows")).to_contain_text("b1")


@pytest.mark.slow
def test_the_page_follows_a_store_that_changes(tab, tmp_path):
    with SearchStore(tmp_path / "live.db") as store, serving(tmp_path / "live.db") as address:
        tab.clock.install()
        tab.goto(address + "?q=oak")
        expect(tab.locator("#empty")).to_contain_text("no documents yet")
        store.add_many({"id": n, "text": "oak", "room": f"room{n % 2}"} for n in range(120))
        tab.clock.fast_forward(3000)
        expect(tab.locator("#store")).to_contain_text("120 documents")
        expect(facet(tab, "room", "room1 60")).to_be_visible()

        tab.locator("#hits summary").first.click()
        store.add({"text": "elm"})
        tab.get_by_role("button", name="Why this score").click()
        expect(tab.locator(".why .notice")).to_contain_text("has changed")
        tab.locator(".why").get_by_role("button", name="Search again").click()
        expect(tab.locator(".why .notice")).to_have_count(0)

        tab.goto(address + "?view=inspect&word=oak")
        expect(tab.locator("#term")).to_contain_text("the 100 postings of highest frequency")
        tab.get_by_role("button", name="Show more").click()
        expect(tab.locator("#term tbody tr")).to_have_count(120)
        expect(tab.locator("#stats dd").first).to_have_text("121")
        store.add({"text": "ash"})
        tab.clock.fast_forward(3000)
        expect(tab.locator("#stats dd").first).to_have_text("122")


@pytest.mark.slow
def test_a_page_break_is_shown_as_a_line_break(tab, tmp_path):
    with SearchStore(tmp_path / "deck.db") as store, serving(tmp_path / "deck.db") as address:
        store.add({"title": "Deck", "text": "Budget\fClaims rose"})
        tab.goto(address + "?q=claims")
        expect(tab.locator(".snippet mark")).to_have_text("Claims")
        assert tab.locator(".snippet").text_content() == "Budget\nClaims rose"


@pytest.mark.slow
def test_nothing_is_counted_that_is_hidden_or_already_known(tab, url):
    asked = []
    tab.on("request", lambda request: asked.append(request.url))
    tab.set_viewport_size({"width": 390, "height": 800})
    search(opened(tab, url), "cable")
    count(tab).to_have_text("26 results")
    assert not [each for each in asked if "facet=" in each]
    tab.click("#facet-panel summary")
    expect(facet(tab, "tags", "wire 25")).to_be_visible()

    tab.click("#tab-inspect")
    expect(tab.locator("#stats dd").first).to_have_text("31")
    tab.get_by_role("button", name="Commonest terms").click()
    expect(tab.locator("#rows")).to_contain_text("20 rows")
    assert sum("/api/stats" in each for each in asked) == 1


@pytest.mark.slow
def test_meaning_is_offered_only_by_a_store_with_an_embedder(page, tmp_path):
    expect(page.locator("#meaning")).to_be_hidden()
    with listening(python(SERVE_WITH_EMBEDDER, tmp_path / "pets.db")) as address:
        search(opened(page, address), "dog")
        titles(page).to_have_text(["a dog", "my beagle"])
        expect(explain(page).locator("table")).to_contain_text(re.compile("scale.*similarity of meaning"))
        expect(page.locator(".steps")).to_contain_text(re.compile("cosine of the query.*baseline"))
        page.select_option("#meaning", label="words only")
        titles(page).to_have_text(["a dog"])


@pytest.fixture
def dated(tab, tmp_path):
    with SearchStore(tmp_path / "dated.db") as store:
        store.add_many(
            {"id": n, "text": "lamp", "price": 10 * n, "day": f"202{n % 3}-05-01", "maker": f"m{n % 9}" if n else None}
            for n in range(30)
        )
        store.add({"id": "long", "text": "oak first\n" + "filler\n" * 300 + "oak walnut together\n" + "filler\n" * 300})
    with serving(tmp_path / "dated.db") as address:
        yield opened(tab, address)


def test_the_reader_opens_at_the_hits_own_place(dated):
    search(dated, "oak walnut")
    dated.locator("#hits summary").click()
    expect(dated.locator(".document mark", has_text="walnut")).to_be_in_viewport()


def test_a_range_keeps_both_ends_and_a_date_has_years(dated):
    search(dated, "lamp")
    for name, value, total in (("Lowest price", "100", "20 results"), ("Highest price", "150", "6 results")):
        dated.get_by_label(name).fill(value)
        dated.get_by_label(name).press("Enter")
        expect(dated.locator("#summary")).to_contain_text(total)
    facet(dated, "day", "2021").click()
    expect(dated.locator("#summary")).to_contain_text("2 results")
    dated.reload()
    expect(dated.get_by_label("Lowest price")).to_have_value("100")
    expect(dated.get_by_label("Highest day")).to_have_value("2021-12-31")


def test_a_ticked_value_stays_after_a_reload_and_null_has_a_name(dated):
    search(dated, "lamp")
    facet(dated, "maker", "Show more").click()
    facet(dated, "maker", "(no value)").click()
    dated.reload()
    expect(facet(dated, "maker", "(no value)")).to_have_attribute("aria-pressed", "true")


def test_browsing_reports_no_change_of_score_and_sort_is_near_the_box(dated):
    dated.click("#browse")
    dated.locator("#hits summary").first.click()
    dated.get_by_role("button", name="Why this score").click()
    expect(dated.locator(".why")).to_have_text("No word was searched for, so nothing is scored.")
    dated.focus("#q")
    for _ in range(4):
        dated.keyboard.press("Tab")
    expect(dated.locator("#sort")).to_be_focused()


def test_on_a_phone_the_next_page_begins_at_its_hits(dated):
    dated.set_viewport_size({"width": 375, "height": 600})
    search(dated, "lamp")
    dated.click("#next")
    expect(dated.locator("#page")).to_contain_text("Page 2")
    expect(dated.locator("#hits > li").first).to_be_in_viewport()


def test_the_page_recovers_when_the_server_is_back_and_keeps_a_statement(dated):
    dated.route("**/api/**", lambda route: route.abort())
    search(dated, "lamp")
    expect(dated.locator("#error")).to_contain_text("does not answer")
    dated.unroute("**/api/**")
    expect(dated.locator("#summary")).to_contain_text("30 results", timeout=15_000)
    dated.click("#show-sql")
    dated.get_by_role("button", name="Run in the console").click()
    expect(dated.locator("#rows table")).to_be_in_viewport()
    dated.reload()
    expect(dated.locator("#sql")).to_have_value(re.compile("WITH typed"))
