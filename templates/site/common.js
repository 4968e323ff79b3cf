"use strict";
// What every page needs. Text from the ledger only ever enters a page as a text node.

const MINUTE = 60e3, HOUR = 60 * MINUTE, DAY = 24 * HOUR;
const WRITTEN = Date.parse("{{ now }}");

const byId = (id) => document.getElementById(id);
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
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

// A choice that an address names is shown even if this page has nothing of it.
function setControl(control, value) {
  const isMissing = control.options && ![...control.options].some((option) => option.value === value);
  if (isMissing) control.append(new Option(value, value));
  if (control.value !== value) control.value = value;
}

function showAge() {
  const age = Date.now() - WRITTEN;
  byId("age").textContent = `As of ${stamp(WRITTEN)} UTC, ${span(age)} ago`;
  byId("age").classList.toggle("old", age > DAY);
}

showAge();
setInterval(showAge, MINUTE);
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault();
  Object.assign(byId("main"), { tabIndex: -1 }).focus();
});
