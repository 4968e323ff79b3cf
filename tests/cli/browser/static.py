"""Clicks through the site and the report of `fortnight.sh`, at desktop and phone width."""

import functools
import http.server
import pathlib
import json
import re
import shutil
import subprocess
import sys
import threading
from datetime import datetime, timedelta

from looks import check_legible
from playwright.sync_api import expect, sync_playwright

WORLD = pathlib.Path(sys.argv[1])
WRITTEN = datetime.fromisoformat((WORLD / "clock").read_text())
BOXES = "all => all.map(one => one.getBoundingClientRect().toJSON())"


def check_apart(page, selector):
    boxes = page.locator(selector).evaluate_all(BOXES)
    assert len(boxes) > 1
    for at, a in enumerate(boxes):
        for b in boxes[:at]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert across <= 0 or down <= 0, (a, b)
    return boxes


def follow(link):
    with link.page.expect_navigation():
        link.click()


def read_the_site(page, top):
    page.goto(f"{top}/index.html")
    cards = page.locator("#cards li:visible")
    expect(cards).to_have_count(11)
    check_legible(page)
    page.get_by_label("Status").select_option("rejected")
    expect(cards).to_contain_text(["GraphQL"])
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")

    page.get_by_label("State").select_option("held")
    expect(cards.locator(".badge")).to_have_text(["held"] * 6)
    page.go_back()

    page.get_by_role("searchbox").fill("coupon guests")
    expect(cards.first).to_contain_text("coupon codes for guests")
    for query in ["coupon guests", "ADR-001", "task 26", "TASK-026", "C++", "chloe", "sessions, Redis"]:
        found = json.loads(subprocess.check_output(["forgeplan", "search", query, "-n", "200", "--json"]))
        page.get_by_role("searchbox").fill(query)
        expect(cards.locator(".id")).to_have_text([hit["id"] for hit in found["results"]])
    page.get_by_role("searchbox").fill("JANITOR")  # Only a comment has this word.
    expect(cards).to_have_count(1)
    page.reload()
    expect(cards).to_have_count(1)

    follow(cards.get_by_role("link"))
    expect(page.locator("h1")).to_have_text("Keep sessions in the database")
    expect(page.locator("article td strong")).to_have_text("PostgreSQL")
    expect(page.locator("#thread")).to_contain_text("Who clears out")
    expect(page.locator("#history")).to_contain_text("activate")
    check_legible(page)
    follow(page.locator(".about").get_by_role("link", name="ADR-001"))
    expect(page.locator(".notice")).to_contain_text("superseded by ADR-007")

    follow(page.get_by_role("link", name="Board"))
    check_legible(page)
    expect(page.locator("#columns h2 .badge").first).to_have_text("held")
    page.get_by_role("searchbox").fill("task 300")
    expect(page.locator(".work:visible")).to_contain_text(["in EPIC-001 Checkout"])
    follow(page.locator(".work:visible").get_by_role("link", name="TASK-277"))
    follow(page.locator(".about").get_by_role("link", name="EPIC-002"))
    expect(page.locator(".group").first).to_contain_text("held: Which countries do we serve?")
    assert page.evaluate("document.documentElement.scrollHeight") < 2500
    check_legible(page)
    follow(page.get_by_role("link", name="on the board"))
    expect(page.locator(".work:visible", has_text="EPIC-001")).to_have_count(0)
    page.get_by_label("Inside").select_option("")
    follow(page.locator("#column-claimed .work", has_text="worker-10").locator(".title"))
    follow(page.get_by_role("link", name="on the timeline"))
    expect(page.locator(".bar")).to_have_text(["TASK-280"])


def read_the_timeline(page, address):
    page.goto(address)
    bars, count, details = page.locator(".bar"), page.locator("#count"), page.locator("#details")
    expect(count).to_have_text("287 claims, with 7 takeovers and 7 forced releases.")
    expect(page.locator("#age")).to_contain_text("2 days ago")
    check_legible(page)
    check_apart(page, ".axis span")
    boxes = check_apart(page, ".bar")
    assert len(boxes) == 287 and all(min(box["width"], box["height"]) >= 24 for box in boxes)

    # Each note has its author and time, and force is told apart from a takeover.
    page.get_by_label("Show").select_option("forced")
    expect(bars).to_have_count(7)
    bars.filter(has_text="✕ TASK-021").click()
    expect(details).to_contain_text("(run by Ana)")
    expect(details).to_contain_text("release forced by Ana")
    notes = details.locator("li").all_inner_texts()
    assert notes[0].startswith("Chloe, 2026-04-13 ") and notes[0].endswith("the address form"), notes
    assert notes[1].startswith("Ana, 2026-04-13 ") and notes[1].endswith("machine is down"), notes
    expect(details).to_contain_text(re.compile(r"forced by Ana at 2026-04-13 \d\d:\d\d, after"))
    expect(page.locator("#actions")).not_to_contain_text("finish")
    page.get_by_label("Show").select_option("takeover")
    expect(bars.filter(has_text="⇄")).to_have_count(7)
    expect(page.locator("#claims")).to_contain_text("took it over from")
    page.go_back()
    expect(page.get_by_label("Show")).to_have_value("forced")
    expect(details).to_be_visible()
    page.get_by_role("button", name="Reset").click()

    page.get_by_label("Agent").first.select_option("worker-1")
    expect(page.locator(".lane h3")).to_have_text(["worker-1"])
    expect(page.locator("#actions")).to_contain_text("finish")
    expect(page.locator("#actions")).not_to_contain_text("worker-10")

    # A claim of ten days ago.
    page.get_by_label("From", exact=True).fill("2026-04-16T00:00")
    page.get_by_label("To", exact=True).fill("2026-04-17T00:00")
    in_a_day = bars.count()
    assert 0 < in_a_day < 10
    expect(page.locator("#claims tbody tr")).to_have_count(in_a_day)
    page.get_by_role("button", name="Zoom out").click()
    assert bars.count() > in_a_day
    page.get_by_role("button", name="Zoom in").click()
    shared = page.url
    page.goto("about:blank")
    page.goto(shared)
    expect(bars).to_have_count(in_a_day)
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-04-16T00:00")

    # One moment, with its date typed straight through, is one step of Back.
    page.get_by_role("button", name="Reset").click()
    steps = page.evaluate("history.length")
    page.get_by_label("From", exact=True).fill("2025-01-01T01:01")
    page.get_by_label("From", exact=True).focus()
    page.keyboard.type("041220261100")
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-04-12T11:00")
    assert page.evaluate("history.length") <= steps + 1
    page.get_by_label("To", exact=True).fill("2026-04-12T11:00")
    expect(page.locator("#claims tbody tr")).to_contain_text(["TASK-002"])

    page.get_by_role("button", name="Reset").click()
    for name in ["task 4", "translate THE basket total on the web"]:
        page.get_by_role("textbox", name="Artifact").fill(name)
        page.keyboard.press("Enter")
        expect(bars.first).to_have_text("TASK-004" if name == "task 4" else "TASK-003")
    page.get_by_role("textbox", name="Artifact").fill("task-999")
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("No claim matches")

    # The chart is one tab stop, with a focus that shows.
    page.get_by_role("button", name="Reset").click()
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(bars.nth(1)).to_be_focused()
    expect(bars.nth(1)).to_have_css("outline-style", "solid")
    expect(details).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.locator(".bar:focus")).to_have_count(0)
    assert details.bounding_box()["y"] >= bars.nth(1).bounding_box()["y"] + 24
    page.keyboard.press("Escape")
    expect(details).to_be_hidden()
    expect(bars.nth(1)).to_be_focused()
    page.locator("#claims-page").select_option("11")
    page.get_by_role("button", name="Older").first.click()
    expect(page.locator("#claims-page")).to_have_value("12")
    expect(page.locator("#claims-page")).to_be_focused()


def find_an_old_id(page):
    for query in ["bd-7", "BD 007", "bd7"]:
        page.goto("about:blank")
        page.goto((WORLD / "served/moved/index.html").as_uri())
        page.get_by_role("searchbox").fill(query)
        expect(page.locator("#cards li:visible .id")).to_have_text(["TASK-007"])


def lose_the_index(page, top):
    page.route("**/words.js", lambda route: route.abort())
    page.goto(f"{top}/index.html#q=janitor")
    expect(page.locator("#count")).to_contain_text("The search failed")
    page.unroute("**/words.js")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#cards li")).to_have_count(1)


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


handler = functools.partial(Quiet, directory=WORLD / "served")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
served = f"http://127.0.0.1:{server.server_port}/under/a/path"
on_disk = (WORLD / "served/under/a/path").as_uri()

expect.set_options(timeout=30_000)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    for width, scheme, top, timeline in [
        (1280, "light", served, f"{served}/timeline.html"),
        (390, "dark", on_disk, (WORLD / "report.html").as_uri()),
    ]:
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.clock.set_fixed_time(WRITTEN + timedelta(days=2))
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda request: request.url.startswith((top, "file:")) or faults.append(request.url))
        read_the_site(page, top)
        read_the_timeline(page, timeline)
        page.goto((WORLD / "empty.html").as_uri())
        expect(page.locator("#empty")).to_contain_text("Nobody has claimed anything yet")
        assert not faults, faults
    find_an_old_id(browser.new_page())
    lose_the_index(browser.new_page(), served)
