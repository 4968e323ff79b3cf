"use strict";
// Keeps a page current. It asks the server for its pulse, and when the ledger has moved it gets
// the page again and changes only what differs.

const PULSE_PAUSE = 1500, PATIENCE = 8000, OLDEST_SECONDS = 20;
const SERVER_GONE = "The server does not answer. What you typed is kept. Start “forgeplan web” again, and open its address.";

// Throws an error with the server's own words, and its `code` if it gave one.
async function ask(path, options) {
  const response = await fetch(path, options).catch(() => null);
  if (!response) throw new Error(SERVER_GONE);
  const isJson = response.headers.get("content-type")?.includes("json");
  const answer = await (isJson ? response.json() : response.text());
  if (response.ok) return answer;
  if (response.status === 413) throw new Error("That is too large: a text may have 1 MiB, and a picture 5 MiB.");
  const words = isJson ? answer.message : parsed(answer).getElementById("error")?.textContent ?? answer;
  const plainly = answer.revision ? `${answer.id} has changed meanwhile, so nothing was written.` : words;
  throw Object.assign(new Error(plainly), { code: answer.error, status: response.status, page: response.status === 404 ? answer : null });
}

const post = (path, value) => ask(path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(value) });
const search = (query) => ask(`/search?${new URLSearchParams({ q: query })}`);
// The server has made ledger text harmless, and the content policy would stop what it missed.
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");

function say(id, ...parts) {
  const line = byId(id);
  const text = parts.map((part) => part.textContent ?? part).join("");
  if (line.textContent !== text) line.replaceChildren(...parts);
  line.hidden = text === "";
}

function copyAttributes(old, fresh) {
  // Whether something is unfolded is the reader's choice, until a discussion is resolved or reopened.
  const keepsFold = old.dataset.state === fresh.dataset.state || old.querySelector("[data-typed]");
  const isOurs = (name) => ["style", "data-typed", "aria-busy"].includes(name) || (name === "open" && keepsFold);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !isOurs(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value && !isOurs(name)) old.setAttribute(name, value);
  }
}

function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) return void (old.data = fresh.data);
  if (old.matches("[data-keep], [data-typed] :is(input, textarea, select)")) return;
  copyAttributes(old, fresh);
  if (!old.matches("[data-part]")) morphChildren(old, fresh);
}

// Not `node.id`, which for a form is its field of that name.
const idOf = (node) => node instanceof Element ? node.getAttribute("id") : null;

// Pairs each fresh child with an old one: by its ID, or else with the next of its kind that has none.
function twinsOf(parent, freshChildren) {
  const nameOf = (node) => `${node.nodeName} ${idOf(node)}`;
  const unpaired = Map.groupBy([...parent.childNodes].reverse(), nameOf);
  return freshChildren.map((child) => unpaired.get(nameOf(child))?.pop());
}

function morphChildren(parent, fresh) {
  const freshChildren = [...fresh.childNodes];
  const twins = twinsOf(parent, freshChildren);
  const staying = new Set(twins);
  for (const child of [...parent.childNodes]) {
    if (!staying.has(child)) child.remove();
  }
  // Moving an element would take its focus, so the others are put around that one.
  const focused = twins.find((twin) => twin?.contains(document.activeElement));
  let last = null;
  freshChildren.forEach((child, at) => {
    const node = twins[at] ?? child;
    const next = last ? last.nextSibling : parent.firstChild;
    if (node !== next && node !== focused) parent.insertBefore(node, next);
    if (twins[at]) morph(node, child);
    last = node;
  });
}

// The parts that take long, such as a diff, are asked for once they can be seen.
async function loadParts() {
  for (const part of document.querySelectorAll("[data-part]")) {
    const path = part.dataset.part;
    if (part.loaded === path || part.closest("details:not([open])")) continue;
    part.loaded = path;
    // Older code must not pass for what an approval would now be of.
    if (part.querySelector("[data-commit]")) part.replaceChildren(element("p", { className: "dim" }, "Loading…"));
    const fresh = await ask(path).then((html) => parsed(html).body, (error) => {
      part.loaded = null;
      return element("div", {}, element("p", { className: "notice" }, `It cannot be shown: ${error.message}`));
    });
    if (part.dataset.part === path) morphChildren(part, fresh);
  }
}

let refreshes = Promise.resolve();
function refresh() {
  const again = async () => {
    const html = await ask(location.pathname).catch((error) => error.page ?? Promise.reject(error));
    const fresh = parsed(html);
    // Another kind of page needs other scripts.
    if (fresh.querySelector("main").className !== byId("main").className) return location.reload();
    const focused = document.activeElement;
    document.title = fresh.title;
    Object.assign(document.body.dataset, fresh.body.dataset);
    morphChildren(byId("main"), fresh.getElementById("main"));
    dispatchEvent(new Event("refreshed"));
    if (focused.isConnected && document.activeElement !== focused) focused.focus({ preventScroll: true });
    loadParts();
  };
  return refreshes = refreshes.then(again, again);
}

function showPulse({ as_of, seconds_old, fault }) {
  const asOf = as_of ? `${as_of.slice(0, 19).replace("T", " ")} UTC` : "an unknown time";
  const isOld = seconds_old === null || seconds_old > OLDEST_SECONDS;
  byId("age").textContent = fault || isOld ? `As of ${asOf}` : "Live";
  byId("age").className = fault || isOld ? "old" : "current";
  say("trouble", fault ? `This may not be current: ${fault}. What you type is kept.` : "");
}

async function keepCurrent() {
  const started = performance.now();
  try {
    if (document.hidden) return;
    const pulse = await ask("/pulse", { signal: AbortSignal.timeout(PATIENCE) });
    if (pulse.version !== document.body.dataset.version) await refresh();
    showPulse(pulse);
  } catch (error) {
    say("trouble", error.status === 401 ? "The server has been started again. Open its new address; what you typed is kept." : error.message);
    Object.assign(byId("age"), { textContent: "Not live", className: "old" });
  } finally {
    // A page that takes long to make is asked for less often.
    setTimeout(keepCurrent, Math.max(PULSE_PAUSE, 2 * (performance.now() - started)));
  }
}

addEventListener("toggle", loadParts, true);
addEventListener("DOMContentLoaded", () => {
  loadParts();
  keepCurrent();
});
