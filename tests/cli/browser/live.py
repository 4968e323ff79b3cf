"""Ana and Ben, each with a clone and `forgeplan web`, take an RFC to acceptance and run a fleet.

Given a second argument, it leaves screenshots in that folder.
"""

import atexit
import http.server
import json
import pathlib
import shutil
import subprocess
import sys
import threading

from looks import check_legible
from playwright.sync_api import expect, sync_playwright

WORLD = pathlib.Path(sys.argv[1])
PICTURE = b'<svg xmlns="http://www.w3.org/2000/svg" width="80" height="40"><rect width="80" height="40" fill="teal"/></svg>'
RFC = """## Summary

We now run three servers, so a session that lives in memory is lost whenever a request lands on another.
Each session becomes a row in [PostgreSQL](https://www.postgresql.org), and the cookie holds only its key.

## Proposed Direction

```mermaid
flowchart LR
  Browser -->|cookie| App
  App --> Rows[(sessions)]
```

A row expires after thirty days. Each request makes one more query, which takes under a millisecond.

## Options Considered

| Option | Survives a restart | New servers |
|---|:-:|--:|
| Sticky routing | no | 0 |
| Redis | yes | 1 |
| **PostgreSQL** | yes | 0 |

## Motivation

Support gets a dozen complaints a week from people who were logged out. A row expires without harm.

## Implementation Phases

1. Write sessions to both places.
2. Read them from the database.
"""

# Selects the last place where the text has these words, which may cross elements.
SELECT = "words => { getSelection().collapse(document.getElementById('margin'), 0); return find(words, true, true); }"


class Person:
    def __init__(self, browser, clone, **screen):
        self.clone, self.faults = WORLD / clone, []
        self.page = browser.new_context(**screen).new_page()
        self.page.on("pageerror", lambda error: self.faults.append(error))
        self.page.on("console", lambda said: "Failed to load" in said.text or self.faults.append(said.text))
        self.start_server()
        self.page.goto(self.address)

    def start_server(self):
        self.server = subprocess.Popen(["forgeplan", "web", "--no-open"], cwd=self.clone, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        atexit.register(self.server.kill)
        self.address = self.server.stdout.readline().strip()
        self.top = self.address.split("/?")[0]

    def plan(self, *arguments):
        return json.loads(subprocess.run(["forgeplan", "--json", *arguments], cwd=self.clone, capture_output=True).stdout)

    def press(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=name).first.click()

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def edit(self, old, new):
        source = self.page.locator("#source")
        assert old in source.input_value()
        source.fill(source.input_value().replace(old, new))

    def look(self, name):
        check_legible(self.page)
        if sys.argv[2:]:
            self.page.screenshot(path=f"{sys.argv[2]}/{name}.png", full_page=True)


def write_and_ask(ana):
    ana.sees("main", "Nothing needs Ana")
    assert "token" not in ana.page.url
    ana.follow("New")
    ana.page.get_by_label("Kind").select_option("rfc")
    ana.page.get_by_label("Title").fill("Keep sessions in the database")
    ana.page.locator("#source").fill(RFC)
    ana.page.locator("#picture").set_input_files({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"text"})
    ana.sees("#writing .fault", "is not a PNG")
    ana.page.locator("#picture").set_input_files({"name": "rows.svg", "mimeType": "image/svg+xml", "buffer": PICTURE})
    expect(ana.page.locator("#preview img")).to_have_count(2)
    ana.look("new")
    ana.page.get_by_role("button", name="Create").dblclick()
    ana.sees("h1", "Keep sessions in the database")
    assert len(ana.plan("list")) == 1
    ana.page.get_by_text("Ask for a review…").click()
    ana.page.get_by_label("Who is to review it").fill("Ben")
    ana.page.keyboard.press("Enter")
    ana.sees("#standing", "Waiting for Ben")


def comment_on_words(ana, ben):
    ben.sees("#items", "Ana asks")
    ben.look("inbox")
    ben.follow("Keep sessions")
    widths = ben.page.locator("#text img").evaluate_all("all => all.map(picture => picture.naturalWidth)")
    assert widths[0] > 300 and widths[1] == 80, widths
    expect(ben.page.locator("#text td .right").first).to_have_css("text-align", "right")

    for words, text in [("a row in PostgreSQL, and the cookie", "Is the key random?"), ("row expir", "Who clears out\n*old* rows?")]:
        assert ben.page.evaluate(SELECT, words)
        ben.press("Comment on these words")
        ben.page.keyboard.type(text)
        ben.look("quoting")
        ben.page.get_by_role("button", name="Add comment").dblclick()
        ben.sees("#margin", text)
        expect(ben.page.locator("#composer")).to_be_hidden()
    expect(ben.page.locator("p:has(mark[data-entries='2'])")).to_contain_text("without harm")
    assert len(ben.plan("get", "rfc-1")["comments"]) == 2

    # They reach Ana's open page, beside their words, while she types.
    ana.page.locator("#reply-1 textarea").press_sequentially("Yes, 128 ")
    ben.page.get_by_label("Your comment").fill("Say how long a session lasts.")
    ben.press("Ask for changes")
    ana.sees("#thread", "Say how long")
    ana.page.keyboard.type("random bits.")
    expect(ana.page.locator("#reply-1 textarea")).to_have_value("Yes, 128 random bits.")
    mark, note = (ana.page.locator(part).first.bounding_box() for part in ["mark[data-entries='2']", "#discussion-2"])
    assert abs(mark["y"] - note["y"]) < 30 and note["x"] > mark["x"] + mark["width"], (mark, note)
    ana.page.keyboard.press("Control+Enter")
    ben.sees("#discussion-1", "128 random bits")
    ana.sees("#entry-4", "128 random bits")
    ana.look("document")
    ben.look("phone")
    ben.press("Resolve", "#discussion-1")
    expect(ben.page.locator("#discussion-1 summary")).to_be_focused()
    ana.sees("#discussion-1 summary", "resolved")
    expect(ana.page.locator("mark[data-entries='1']")).to_have_count(0)


def edit_at_once(ana, ben):
    for person in ana, ben:
        person.follow("Edit")
    ana.edit("thirty days", "seven days")
    ben.edit("thirty days", "ninety days")
    ben.edit("both places", "memory and the database")
    ben.press("Save")
    ben.sees("#text", "ninety days")
    ana.sees("#news", "changed this text meanwhile")
    ana.page.reload()
    ana.sees("#preview", "seven days")
    ana.press("Save")
    ana.sees("#mine", "seven days")
    ana.sees("#theirs", "ninety days")
    ana.look("conflict")
    ana.press("Save, with mine where we clash")
    ana.sees("#text", "seven days")
    ana.sees("#text", "memory and the database")
    ben.sees("#news", "has just changed")


def approve_what_is_shown(ana, ben):
    ben.follow("Changes since your review")
    expect(ben.page.locator("ins")).to_contain_text(["seven"])
    ben.look("changes")
    ben.follow("Back to the text")

    # His page does not learn of her change before he approves.
    ben.page.route("**/pulse", lambda route: None)
    ana.plan("update", "rfc-1", "--title", "Keep sessions in PostgreSQL")
    ben.press("Approve")
    ben.sees("#verdict .fault", "has changed since you last read it")
    ben.page.unroute_all(behavior="ignoreErrors")
    ben.page.reload()
    ben.sees("h1", "PostgreSQL")
    ben.press("Approve")
    # He has edited the text too, so it takes both of them.
    ana.sees("#thread", "own approval")
    ana.plan("get", "rfc-1")
    ana.plan("comment", "rfc-1", "--approve")
    ana.sees(".about", "Approved byBen, Ana")
    ana.plan("update", "rfc-1", "--section", "Motivation", "--body", "People are logged out.")
    ana.sees("#thread", "lapsed approval")
    ana.sees("#discussion-2 summary", "outdated")
    expect(ana.page.get_by_role("button", name="Accept")).to_be_disabled()
    ben.sees("#notices", "Your approval has lapsed")
    ana.plan("get", "rfc-1")
    ana.plan("comment", "rfc-1", "--approve")
    for person, button, form in [(ben, "Approve", "#verdict"), (ana, "Accept", "#accept")]:
        person.press(button)
        person.sees(f"{form} .fault", "changed while the page was open")
        person.press(button)
    ben.sees("#heading .facts", "active")
    assert "Ben" in ben.plan("get", "rfc-1")["deciders"]
    assert "Forgeplan-Signature: " in subprocess.getoutput(f"git -C {WORLD}/remote.git log -2 --grep='approve RFC' refs/forgeplan/main")

    ben.plan("new", "adr", "Offer GraphQL")
    ben.follow("New")
    ben.page.get_by_label("Kind").select_option("adr")
    ben.page.get_by_label("Title").fill("Offer GraphQL")
    ben.press("Create")
    expect(ben.page.locator("#preview h2").first).to_have_text("Context")
    ben.sees("#news", "nearly the same title")
    ben.page.keyboard.press("Escape")
    ben.follow("Back")
    ben.page.get_by_text("Reject…").click()
    ben.page.get_by_label("Why it is rejected").fill("One API is enough")
    ben.press("Reject")
    ben.sees("#heading .facts", "rejected")


def run_a_fleet(ana, ben):
    ana.follow("Board")
    ben.plan("new", "epic", "Sessions")
    for title in ["Add the table", "Clear out old rows"]:
        ben.plan("new", "task", title, "--in", "epic-1")
    ana.sees("#column-ready", "Clear out old rows")
    agent = '[ $FORGEPLAN_ID = TASK-001 ] || exit 3; echo "create table <sessions>" > rows.sql'
    ben.plan("run", "--jobs", "1", "--agent", "m1", "--commit", "--check", "true", "--", "sh", "-c", agent)
    ana.sees("#column-review", "Add the table")
    ana.sees("#column-held", "Clear out old rows")
    ana.look("board")

    ana.follow("Add the table")
    ana.sees("#code ins", "+create table <sessions>")
    ana.look("code")
    ana.press("Approve")
    ana.sees(".about", "Approved byAna")
    ana.page.get_by_text("Show what happened").click()
    ana.sees("#history", "submit")

    ana.follow("Board")
    ana.follow("Clear out old rows")
    ana.sees("#thread", "exit")
    ana.look("held")
    ana.page.get_by_label("Your answer").fill("Yes")
    ben.plan("update", "task-2", "--hold", "May I delete the backups?")
    ana.sees("#hold", "delete the backups")
    for _ in ["now", "after a reload"]:
        expect(ana.page.get_by_label("Your answer")).to_have_value("")
        expect(ana.page.locator("#unsent textarea")).to_have_value("Yes")
        ana.page.reload()
    ana.press("Discard")
    ana.page.get_by_label("Your answer").fill("Run it at night.")
    ana.press("Answer and let it go")
    ana.sees("#heading .facts", "ready")
    ana.page.locator("#prioritize select").select_option("0")
    ana.press("Set the priority")
    ana.sees(".about", "Priority0")
    ana.page.get_by_label("Assignee").fill("Ben")
    ana.press("Assign")
    ana.sees(".about", "Assigned toBen")
    task = ben.plan("get", "task-2")
    assert (task["priority"], task["assignee"], task["comments"][-1]["text"]) == (0, "Ben", "Run it at night.")

    ana.follow("Decisions")
    ana.page.get_by_role("searchbox").fill("task-2")
    expect(ana.page.locator("#cards li").first).to_contain_text("Clear out old rows")
    ana.follow("Timeline")
    expect(ana.page.locator(".bar")).to_have_count(4)
    ben.plan("claim", "task-2")
    expect(ana.page.locator(".bar")).to_have_count(5)


def lose_the_remote_and_the_server(ana):
    ana.page.goto(f"{ana.top}/artifacts/RFC-001.html")
    comment = ana.page.get_by_label("Your comment")
    (WORLD / "remote.git").rename(WORLD / "away.git")
    ana.sees("#trouble", "cannot reach origin")
    comment.fill("Typed during an outage")
    ana.press("Comment", "#verdict")
    expect(ana.page.locator("#verdict .fault")).to_be_visible()
    ana.look("outage")
    ana.page.reload()
    expect(comment).to_have_value("Typed during an outage")
    (WORLD / "away.git").rename(WORLD / "remote.git")
    expect(ana.page.locator("#trouble")).to_be_hidden()

    # Another tab neither shows this draft nor spoils it.
    tab = ana.page.context.new_page()
    tab.goto(ana.page.url)
    tab.get_by_label("Your comment").press_sequentially("From another tab")
    tab.keyboard.press("Control+Enter")
    expect(ana.page.locator(".note", has_text="another tab")).to_have_text("From another tab")
    tab.close()

    ana.server.kill()
    ana.sees("#trouble", "The server does not answer")
    ana.press("Comment", "#verdict")
    ana.sees("#verdict .fault", "What you typed is kept")
    ana.start_server()
    ana.sees("#trouble", "started again")
    ana.page.goto(ana.address)
    ana.page.goto(f"{ana.top}/artifacts/RFC-001.html")
    expect(comment).to_have_value("Typed during an outage")
    ana.press("Comment", "#verdict")
    expect(ana.page.locator(".note", has_text="Typed during an outage")).to_have_count(1)
    ana.page.reload()
    expect(comment).to_have_value("")


class Neighbour(http.server.BaseHTTPRequestHandler):
    """Another program's page on this machine, to which the browser sends our cookie too."""

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def be_refused(browser, ana):
    assert browser.new_page().goto(f"{ana.top}/inbox.html").status == 401
    other = ana.page.context.new_page()
    assert other.goto(ana.address.replace("127.0.0.1", "localhost")).status == 403

    neighbour = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour)
    threading.Thread(target=neighbour.serve_forever, daemon=True).start()
    other.goto(f"http://127.0.0.1:{neighbour.server_port}/")
    other.set_content(f'<form method="post" action="{ana.top}/do/comment"><button>Send</button></form>')
    with other.expect_response("**/do/comment") as answer:
        other.get_by_role("button").click()
    assert answer.value.status == 403

    ana.follow("Edit")
    ana.page.locator("#picture").set_input_files({"name": "huge.png", "mimeType": "image/png", "buffer": bytes(7 << 20)})
    ana.sees("#writing .fault", "too large")


expect.set_options(timeout=30_000)
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    ana = Person(browser, "clone0", viewport={"width": 1400, "height": 900}, color_scheme="light")
    ben = Person(browser, "clone1", viewport={"width": 390, "height": 800}, color_scheme="dark")
    write_and_ask(ana)
    comment_on_words(ana, ben)
    edit_at_once(ana, ben)
    approve_what_is_shown(ana, ben)
    run_a_fleet(ana, ben)
    lose_the_remote_and_the_server(ana)
    be_refused(browser, ana)
    assert not ana.faults + ben.faults, ana.faults + ben.faults
