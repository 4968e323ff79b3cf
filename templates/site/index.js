"use strict";
// Filters the list of artifacts.

const controls = byId("controls").elements;
const cards = [...byId("cards").children];
const usualKind = controls.kind.options[0].value;
const fold = (text) => text.normalize("NFKC").toLowerCase();

// The words of every body are many, so they are loaded at the first search. A page that is
// opened from a file may load a script, but may not fetch.
let wordsOf = null;
function loadWords() {
  wordsOf = {};
  document.head.append(element("script", { src: "words.js" }));
}
function wordsLoaded(words) {
  wordsOf = words;
  show();
}

function isOfKind(card, kind) {
  if (kind === "decisions") return "decision" in card.dataset;
  return kind === "all" || card.dataset.kind === kind;
}

function show() {
  const [query, status, tag] = ["q", "status", "tag"].map(address.get);
  const kind = address.get("kind") || usualKind;
  for (const [name, value] of Object.entries({ q: query, kind, status, tag })) {
    setControl(controls[name], value);
  }
  const words = fold(query).match(/[\p{L}\p{N}]+/gu) ?? [];
  if (words.length > 0 && !wordsOf) loadWords();

  const has = (card, word) => {
    card.folded ??= fold(card.textContent);
    return card.folded.includes(word) || wordsOf[card.dataset.id]?.includes(word);
  };
  let shown = 0, ofOtherKinds = 0;
  for (const card of cards) {
    const matches = (!status || card.dataset.status === status)
      && (!tag || card.dataset.tags.split(",").includes(tag))
      && words.every((word) => has(card, word));
    card.hidden = !(matches && isOfKind(card, kind));
    if (!card.hidden) shown += 1;
    else if (matches) ofOtherKinds += 1;
  }
  byId("count").textContent = shown > 0
    ? `${count(shown, "artifact")}, newest first.`
    : "Nothing matches. Try fewer words, or another filter.";
  byId("widen").hidden = ofOtherKinds === 0;
  byId("widen").textContent = `Show ${ofOtherKinds} of other kinds`;
}

byId("controls").addEventListener("submit", (event) => event.preventDefault());
byId("controls").addEventListener("input", ({ target }) => {
  address.set({ [target.name]: target.value }, { isStep: target.name !== "q" });
  show();
});
byId("widen").addEventListener("click", () => {
  address.set({ kind: "all" });
  show();
});
addEventListener("hashchange", show);
addEventListener("pageshow", show);
