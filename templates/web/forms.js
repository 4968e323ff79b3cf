"use strict";
// Sends forms to the server, and keeps what is typed in them until it is stored.

const draftName = (form) => `${document.body.dataset.ledger} ${location.pathname} ${form.getAttribute("id")}`;
const fieldsOf = (form) => [...form.elements].filter((field) => field.name && !field.matches("button"));
const actionForm = (event) => event.target.closest("form[data-action]");

// `data-typed` holds the key by which the server knows a second try at the same deed.
function keepDraft(form) {
  form.dataset.typed ??= crypto.randomUUID();
  const values = Object.fromEntries(fieldsOf(form).map((field) => [field.name, field.value]));
  try {
    localStorage.setItem(draftName(form), JSON.stringify({ key: form.dataset.typed, values }));
  } catch {
    showFault(form, "The browser has no room to keep this over a reload.");
  }
}

function restoreDraft(form) {
  const draft = JSON.parse(localStorage.getItem(draftName(form)));
  if (!draft || form.dataset.typed) return;
  form.dataset.typed = draft.key;
  for (const field of fieldsOf(form)) field.value = draft.values[field.name] ?? field.value;
  for (let part = form; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
    if (part.matches("#composer")) part.hidden = false;
  }
}

function dropDraft(form) {
  localStorage.removeItem(draftName(form));
  delete form.dataset.typed;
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

function deedOf(form, button) {
  const fields = [...fieldsOf(form), ...button?.name ? [button] : []];
  const values = fields.map((field) => [field.name, READERS[field.dataset.type ?? "text"](field.value)]);
  const reading = byId("text")?.dataset.reading;
  return { arguments: Object.fromEntries(values), shown: { reading: reading && JSON.parse(reading) } };
}

// Other scripts hear of the deed before it is `sending`, and when it is `stored` or `refused`.
async function send(form, button) {
  const tell = (kind, detail) => form.dispatchEvent(new CustomEvent(kind, { detail, bubbles: true }));
  const hadDraft = "typed" in form.dataset;
  const deed = deedOf(form, button);
  tell("sending", deed);
  deed.key = form.dataset.typed ??= crypto.randomUUID();
  form.ariaBusy = true;
  showFault(form, "");
  const texts = [...form.querySelectorAll("input, textarea")];
  for (const text of texts) text.readOnly = true;
  try {
    const answer = await post(`/do/${form.dataset.action}`, deed);
    form.reset();
    const warnings = (answer.warnings ?? []).map((warning) => warning.message ?? warning);
    say("news", warnings.join(". "));
    tell("stored", { answer, warnings, deed });
    await refresh().catch(() => {});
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

const restoreDrafts = () => document.querySelectorAll("form[data-action]").forEach(restoreDraft);
addEventListener("refreshed", restoreDrafts);
restoreDrafts();
say("news", sessionStorage.getItem("news") ?? "");
sessionStorage.removeItem("news");
