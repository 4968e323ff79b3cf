"use strict";
// What every page needs. Text from the ledger only ever enters a page as a text node.

const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const fold = (text) => text.normalize("NFKC").toLowerCase();
const inOrder = (a, b) => a.localeCompare(b, "en", { numeric: true });
const stamp = (time) => new Date(time).toISOString().slice(0, 16).replace("T", " ");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}

function span(length) {
  if (length < MINUTE) return "under a minute";
  if (length < 2 * HOUR) return count(Math.round(length / MINUTE), "minute");
  if (length < 2 * DAY) return count(Math.round(length / HOUR), "hour");
  return count(Math.round(length / DAY), "day");
}

// The view lives in the address, so that it survives a reload and can be shared.
const address = {
  get: (key) => new URLSearchParams(location.hash.slice(1)).get(key) ?? "",

  // Typing and pointing replace the address; other changes are a step that Back undoes.
  set(changes, { isStep = true } = {}) {
    const view = new URLSearchParams(location.hash.slice(1));
    for (const [key, value] of Object.entries(changes)) {
      if (value === "") view.delete(key); else view.set(key, value);
    }
    history[isStep ? "pushState" : "replaceState"](null, "", `#${view}`);
  },
};

// `task 4` is TASK-004, and `#12` is ISSUE-12.
const plainId = (text) => fold(text).trim().replace(/^#/, "issue-").replace(/^([a-z]+)[-_ ]*0*(?=\d+$)/, "$1-");

// Whether the query is this ID, or else all its words are in the text.
function isNamedBy(query, id, text) {
  if (plainId(query) === plainId(id)) return true;
  const isAnotherId = /^[a-z]+-\d+$/.test(plainId(query)) && plainId(query).split("-")[0] === plainId(id).split("-")[0];
  return !isAnotherId && fold(query).split(/\s+/).every((word) => fold(text).includes(word));
}

// A choice that an address names is shown even if this page has nothing of it.
function setControl(control, value) {
  const isMissing = control.options && ![...control.options].some((option) => option.value === value);
  if (isMissing) control.append(new Option(value, value));
  if (control.value !== value) control.value = value;
}

// For a page whose `show` draws what its controls have put in the address.
function followControls(show) {
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("controls").addEventListener("input", ({ target }) => {
    address.set({ [target.name]: target.value }, { isStep: target.type !== "search" });
    show();
  });
  for (const kind of ["hashchange", "pageshow", "refreshed"]) addEventListener(kind, show);
}

document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  byId("main").focus();
});
