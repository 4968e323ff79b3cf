"use strict";
// Filters the list of artifacts. `search(query)` gives IDs, best first: from the server if there
// is one, and otherwise from search.js.

const STEP = 200;
const controls = byId("controls").elements;
let cards = [...byId("cards").children];
let most = STEP;
// The last search, with the IDs that it found or else why it failed.
let found = { query: "" };

async function lookFor(query) {
  const asked = { ...found, query };
  found = asked;
  try {
    Object.assign(asked, { ids: await search(query), fault: null });
  } catch (error) {
    Object.assign(asked, { ids: [], fault: error.message });
  }
  if (found === asked) show();
}

function isOfKind(card, kind) {
  if (kind === "decisions") return "decision" in card.dataset;
  return kind === "all" || card.dataset.kind === kind;
}

function ranked() {
  const cardOf = new Map(cards.map((card) => [card.dataset.id, card]));
  return (found.ids ?? []).map((id) => cardOf.get(id)).filter(Boolean);
}

function tally(query, shown) {
  if (query && found.fault) return `The search failed: ${found.fault}.`;
  if (query && !found.ids) return "Searching…";
  if (shown === 0) return cards.length > 0 ? "Nothing matches. Try other words, or another filter." : "";
  return `${count(shown, "artifact")}, ${query ? "best" : "newest"} first.`;
}

function show() {
  const [typed, status, state, tag] = ["q", "status", "state", "tag"].map(address.get);
  const query = typed.trim();
  // A search, and a state, go across kinds until one is chosen.
  const kind = address.get("kind") || (query || state ? "all" : controls.kind.options[0].value);
  for (const [name, value] of Object.entries({ q: typed, kind, status, state, tag })) {
    setControl(controls[name], value);
  }
  if (query && found.query !== query) lookFor(query);

  const matching = (query ? ranked() : cards).filter(({ dataset }) => (!status || dataset.status === status)
    && (!state || dataset.state === state)
    && (!tag || dataset.tags.split(",").includes(tag)));
  const shown = matching.filter((card) => isOfKind(card, kind));
  byId("cards").replaceChildren(...shown.slice(0, most));
  byId("count").textContent = tally(query, shown.length);
  byId("more").hidden = shown.length <= most;
  byId("retry").hidden = !(query && found.fault);
  byId("widen").hidden = matching.length === shown.length;
  byId("widen").textContent = `Show ${matching.length - shown.length} of other kinds`;
}

byId("widen").addEventListener("click", () => {
  address.set({ kind: "all" });
  show();
  controls.kind.focus();
});
byId("retry").addEventListener("click", () => {
  lookFor(found.query);
  controls.q.focus();
});
byId("more").addEventListener("click", () => {
  most += STEP;
  show();
  byId("cards").children[most - STEP].querySelector("a").focus();
});
addEventListener("refreshed", () => {
  cards = [...byId("cards").children];
  found.query = "";
});
followControls(show);
