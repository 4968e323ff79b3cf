"""Clicks through the site and the report of `fortnight.sh`, at desktop and phone width."""

import functools
import http.server
import pathlib
import shutil
import sys
import threading
from datetime import datetime, timedelta

from playwright.sync_api import expect, sync_playwright

WORLD = pathlib.Path(sys.argv[1])
WRITTEN = datetime.fromisoformat((WORLD / "clock").read_text())
BOXES = "all => all.map(one => one.getBoundingClientRect().toJSON())"

# The least contrast between any visible text and what is behind it, as WCAG 2 defines it.
LEAST_CONTRAST = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  const light = (colour) => { const [r, g, b] = channels(colour).map(linear); return 0.2126 * r + 0.7152 * g + 0.0722 * b; };
  const behind = (node) => {
    const colour = getComputedStyle(node.closest(".bar.inside")?.firstChild ?? node).backgroundColor;
    return channels(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.data?.trim());
  const texts = [...document.querySelectorAll("body *")].filter((node) => hasText(node) && node.checkVisibility());
  return Math.min(...texts.map((node) => {
    const [a, b] = [light(getComputedStyle(node).color) + 0.05, light(behind(node)) + 0.05];
    return Math.max(a / b, b / a);
  }));
}"""


def check_legible(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    assert page.evaluate(LEAST_CONTRAST) >= 4.5, page.url


def check_apart(page, selector):
    boxes = page.locator(selector).evaluate_all(BOXES)
    assert len(boxes) > 1
    for at, a in enumerate(boxes):
        for b in boxes[:at]:
            across = min(a["right"], b["right"]) - max(a["left"], b["left"])
            down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
            assert across <= 0 or down <= 0, (a, b)
    return boxes


def read_the_site(page, top):
    page.goto(f"{top}/index.html")
    cards = page.locator("#cards li:visible")
    expect(cards).to_have_count(11)
    check_legible(page)
    page.get_by_label("Status").select_option("rejected")
    expect(cards).to_contain_text(["GraphQL"])
    page.go_back()
    expect(page.get_by_label("Status")).to_have_value("")

    page.get_by_role("searchbox").fill("coupon guests")
    expect(page.locator("#count")).to_contain_text("Nothing matches")
    page.get_by_role("button", name="Show 8 of other kinds").click()
    expect(cards).to_have_count(8)
    page.get_by_role("searchbox").fill("JANITOR")  # Only a comment has this word.
    expect(cards).to_have_count(1)
    page.reload()
    expect(cards).to_have_count(1)

    cards.get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("Keep sessions in the database")
    expect(page.locator("article td strong")).to_have_text("PostgreSQL")
    expect(page.locator("#thread")).to_contain_text("Who clears out")
    expect(page.locator("#history")).to_contain_text("activate")
    check_legible(page)
    page.locator("aside").get_by_role("link", name="ADR-001").click()
    expect(page.locator(".notice")).to_contain_text("superseded by ADR-007")

    page.get_by_role("link", name="Board").click()
    check_legible(page)
    page.locator(".work", has_text="worker-10").get_by_role("link").click()
    page.get_by_role("link", name="on the timeline").click()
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

    page.get_by_role("textbox", name="Artifact").fill("task-999")
    page.keyboard.press("Enter")
    expect(page.locator("#empty")).to_contain_text("No claim matches")

    # The chart is one tab stop, with a focus that shows.
    page.get_by_role("button", name="Reset").click()
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    expect(bars.nth(1)).to_be_focused()
    expect(bars.nth(1)).to_have_css("outline-style", "solid")
    expect(details).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.locator(".bar:focus")).to_have_count(0)
    page.get_by_role("button", name="Older").first.click()
    expect(page.locator("#claims")).to_contain_text("Page 2 of 12")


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
