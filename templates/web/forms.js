"use strict";
// Sends forms to the server, and keeps what is typed in them until it is stored.

const fieldsOf = (form) => [...form.elements].filter((field) => field.name && !field.matches("button"));
const actionForm = (event) => event.target.closest("form[data-action]");

// A form that has been typed in has a key in `data-typed`. By that key the server knows a second
// try at the same request, and the browser keeps the draft. The tab that shows a draft holds a lock on
// it, so that no other tab takes it up meanwhile.
const newKey = () => `${document.body.dataset.sequence} ${crypto.randomUUID()}`;
const HERE = `${document.body.dataset.ledger} ${location.pathname} `;
const placeOf = (form) => `${HERE}${form.getAttribute("id")} `;
const untilDropped = (form) => new Promise((resolve) => form.addEventListener("dropped", resolve, { once: true }));
const knownDrafts = new Set();

function keepDraft(form) {
  const name = placeOf(form) + (form.dataset.typed ??= newKey());
  if (!knownDrafts.has(name)) navigator.locks.request(name, () => localStorage.getItem(name) && untilDropped(form));
  knownDrafts.add(name);
  try {
    localStorage.setItem(name, JSON.stringify(Object.fromEntries(fieldsOf(form).map((field) => [field.name, field.value]))));
  } catch {
    showFault(form, "The browser has no room to keep this over a reload.");
  }
}

function takeUp(form, name) {
  const values = JSON.parse(localStorage.getItem(name));
  if (!values || form.dataset.typed) return;
  form.dataset.typed = name.slice(placeOf(form).length);
  for (const field of fieldsOf(form)) field.value = values[field.name] ?? field.value;
  for (let part = form; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
    if (part.matches("#composer")) part.hidden = false;
  }
  form.dispatchEvent(new Event("restored"));
  return untilDropped(form);
}

// Its form has gone, as when a colleague has answered first or deleted the artifact.
function showUnsent(name) {
  const { title, body, text, message, reason } = JSON.parse(localStorage.getItem(name)) ?? {};
  const words = [title, body, text, message, reason].filter(Boolean).join("\n\n");
  if (!words) return;
  const box = element("div", { className: "notice" },
    element("p", {}, "What you typed was not sent, and its place on this page is gone. Copy what you want to keep."),
    element("textarea", { value: words, rows: 3, ariaLabel: "Unsent text" }),
    element("p", { className: "buttons" }, element("button", { onclick: () => [localStorage.removeItem(name), box.remove()] }, "Discard")));
  byId("unsent").append(box);
  if (document.activeElement === document.body) box.querySelector("textarea").focus();
}

let lastForms = [];
function restoreDrafts() {
  const forms = [...document.querySelectorAll("form[data-action]")];
  for (const form of lastForms.filter((form) => !form.isConnected && form.dataset.typed)) {
    showUnsent(placeOf(form) + form.dataset.typed);
  }
  lastForms = forms;
  for (const name of Object.keys(localStorage).filter((name) => name.startsWith(HERE) && !knownDrafts.has(name))) {
    const form = forms.find((form) => name.startsWith(placeOf(form)));
    knownDrafts.add(name);
    navigator.locks.request(name, () => form ? takeUp(form, name) : showUnsent(name));
  }
}

function dropDraft(form) {
  localStorage.removeItem(placeOf(form) + form.dataset.typed);
  delete form.dataset.typed;
  form.dispatchEvent(new Event("dropped"));
  showFault(form, "");
}

function showFault(form, words) {
  Object.assign(form.querySelector(".fault"), { textContent: words, hidden: !words });
}

const READERS = {
  text: (text) => text.trim() === "" ? undefined : text,
  clearable: (text) => text,
  number: Number,
  flag: () => true,
  list: (text) => text.split(",").map((name) => name.trim()).filter(Boolean),
  local: () => undefined,
};

function requestFrom(form, button) {
  const fields = [...fieldsOf(form), ...button?.name ? [button] : []];
  const values = fields.map((field) => [field.name, READERS[field.dataset.type ?? "text"](field.value)]);
  return { arguments: Object.fromEntries(values), shown: {} };
}

// The form that had the focus may now be folded away, or gone.
function keepFocusNear(comment) {
  if (document.activeElement !== document.body && document.activeElement.checkVisibility()) return;
  const discussion = byId(`discussion-${comment?.resolves ?? comment?.number}`);
  (discussion?.querySelector("summary") ?? byId("main")).focus({ preventScroll: true });
}

// Other scripts hear of the request while it is `sending`, when they may add to it or object,
// and when it is `stored` or `refused`.
async function send(form, button) {
  const tell = (kind, detail) => form.dispatchEvent(new CustomEvent(kind, { detail, bubbles: true }));
  const hadDraft = "typed" in form.dataset;
  const request = requestFrom(form, button);
  tell("sending", request);
  if (request.objection) return showFault(form, request.objection);
  request.key = form.dataset.typed ??= newKey();
  request.since = parseInt(request.key);
  form.ariaBusy = true;
  showFault(form, "");
  const texts = [...form.querySelectorAll("input, textarea")];
  for (const text of texts) text.readOnly = true;
  try {
    const answer = await post(`/do/${form.dataset.action}`, request);
    form.reset();
    const warnings = (answer.warnings ?? []).map((warning) => warning.message ?? warning);
    say("news", warnings.join(". "));
    tell("stored", { answer, warnings, request });
    await refresh().catch(() => {});
    keepFocusNear(answer.comment);
  } catch (error) {
    if (!hadDraft && error.code && error.code !== "outcome_unknown") delete form.dataset.typed;
    showFault(form, error.message);
    tell("refused", error);
  } finally {
    for (const text of texts) text.readOnly = false;
    form.ariaBusy = null;
  }
}

addEventListener("input", (event) => actionForm(event) && keepDraft(actionForm(event)));
addEventListener("reset", (event) => actionForm(event) && dropDraft(actionForm(event)));
addEventListener("submit", (event) => {
  const form = actionForm(event);
  event.preventDefault();
  if (form && !form.ariaBusy) send(form, event.submitter);
});
// The second click of a double click may come after the first has been stored.
addEventListener("click", (event) => event.detail > 1 && event.target.form && event.target.matches("button") && event.preventDefault());
addEventListener("keydown", (event) => {
  const form = event.key === "Enter" && (event.ctrlKey || event.metaKey) && actionForm(event);
  if (form) form.requestSubmit();
  if (event.key === "Escape") say("news", "");
});
byId("news").addEventListener("click", () => say("news", ""));

addEventListener("refreshed", restoreDrafts);
restoreDrafts();
say("news", sessionStorage.getItem("news") ?? "");
sessionStorage.removeItem("news");
