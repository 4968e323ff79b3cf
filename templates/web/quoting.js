"use strict";
// Turns a selection in the text into a comment.

const composer = byId("composer"), offer = byId("quote"), quoting = byId("on-words");
const IN_A_WORD = /^(?=[\0-\u0dff])[\p{L}\p{N}]$/u;

function selectedRange() {
  const selection = getSelection();
  const range = selection.rangeCount > 0 && selection.toString().trim() && selection.getRangeAt(0);
  return range && byId("text").contains(range.startContainer) ? range : null;
}

// People's selections often start or end inside a word. A triple click ends after its paragraph.
function tidied(range) {
  if (!byId("text").contains(range.endContainer)) range.setEnd(byId("text"), byId("text").childNodes.length);
  const splitsWord = (node, at) => [at - 1, at].every((place) => IN_A_WORD.test(node.data?.[place] ?? ""));
  while (splitsWord(range.startContainer, range.startOffset)) range.setStart(range.startContainer, range.startOffset - 1);
  while (splitsWord(range.endContainer, range.endOffset)) range.setEnd(range.endContainer, range.endOffset + 1);
  return range;
}

const topInMargin = (range) => range.getBoundingClientRect().top - byId("margin").getBoundingClientRect().top;

function compose(top, field) {
  Object.assign(composer, { hidden: false, wantedTop: top });
  offer.hidden = true;
  arrangeMargin();
  field.focus();
}

function quoteSelection() {
  const range = selectedRange();
  if (!range) return;
  const before = tidied(range).cloneRange();
  before.setEnd(range.startContainer, range.startOffset);
  before.setStart(byId("text"), 0);
  quoting.elements.on.value = getSelection().toString().trim().replace(/\s+/g, " ");
  quoting.elements.follows.value = `…${before.toString().slice(-200)}`.toWellFormed();
  compose(topInMargin(range), quoting.elements.text);
  if (quoting.elements.text.value) keepDraft(quoting);
}

document.addEventListener("selectionchange", () => {
  const range = selectedRange();
  if (!range && offer.hidden) return;
  Object.assign(offer, { hidden: !range, wantedTop: range && topInMargin(range) });
  arrangeMargin();
});
// A press would otherwise end the selection before the click.
offer.addEventListener("pointerdown", (event) => event.preventDefault());
offer.addEventListener("mousedown", (event) => event.preventDefault());
offer.addEventListener("click", quoteSelection);
addEventListener("click", ({ target }) => target.id === "type-quotation" && compose(0, quoting.elements.on));
// Words that were typed have no place that tells them from the same words elsewhere.
quoting.elements.on.addEventListener("input", () => { quoting.elements.follows.value = ""; });
quoting.addEventListener("reset", () => {
  composer.hidden = true;
  arrangeMargin();
});
quoting.addEventListener("keydown", (event) => event.key === "Escape" && !quoting.elements.text.value && quoting.reset());
