"use strict";
// Puts each comment beside the words that it is about, where the screen has room for that.

const GAP = 8;
const markOf = (note) => byId("text").querySelector(`mark[data-entries~="${note.dataset.number}"]`);

function arrangeMargin() {
  const margin = byId("margin");
  const origin = margin.getBoundingClientRect().top;
  const wantedTop = (note) => note.wantedTop ?? (markOf(note)?.getBoundingClientRect().top ?? Infinity) - origin;
  const notes = [...margin.children].filter((note) => !note.hidden).map((note) => ({ note, top: wantedTop(note) }));
  // Those that have no place in the text come last.
  notes.sort((a, b) => a.top === b.top ? 0 : a.top - b.top);
  let free = 0;
  for (const { note, top } of notes) {
    const start = isFinite(top) ? Math.max(top, free) : free;
    note.style.setProperty("--top", `${start}px`);
    free = start + note.offsetHeight + GAP;
  }
  margin.style.setProperty("--height", `${free}px`);
}

// A note and its words light up together.
function highlight(number) {
  for (const mark of byId("text").querySelectorAll("mark")) {
    mark.classList.toggle("chosen", mark.dataset.entries.split(" ").includes(number));
  }
  for (const note of byId("margin").children) note.classList.toggle("chosen", Boolean(number) && note.dataset.number === number);
}

const sizes = new ResizeObserver(() => requestAnimationFrame(arrangeMargin));
function watchMargin() {
  for (const part of [byId("text"), ...byId("margin").children]) sizes.observe(part);
  arrangeMargin();
}

byId("text").addEventListener("click", ({ target }) => {
  const number = target.closest("mark")?.dataset.entries.split(" ")[0];
  if (!number || !getSelection().isCollapsed) return highlight(undefined);
  byId(`discussion-${number}`).open = true;
  byId(`discussion-${number}`).querySelector("summary").focus();
});
for (const kind of ["focusin", "mouseover"]) {
  byId("margin").addEventListener(kind, ({ target }) => highlight(target.closest(".discussion")?.dataset.number));
}
addEventListener("refreshed", watchMargin);
watchMargin();
