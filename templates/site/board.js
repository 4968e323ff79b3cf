"use strict";
// Filters the board, and keeps its columns short.

const MOST_AT_FIRST = 12;
const controls = byId("controls").elements;
const unfolded = new Set();

function show() {
  const [query, container] = ["q", "in"].map(address.get);
  setControl(controls.q, query);
  setControl(controls.in, container);
  const matches = (work) => (!container || work.dataset.inside.split(" ").includes(container))
    && (!query || isNamedBy(query, work.id.slice("work-".length), work.textContent));
  let total = 0;
  for (const column of byId("columns").children) {
    const most = unfolded.has(column.id) ? Infinity : MOST_AT_FIRST;
    let found = 0;
    for (const work of column.querySelectorAll(".work")) {
      const isMatch = matches(work);
      if (isMatch) found += 1;
      work.hidden = !isMatch || found > most;
    }
    column.querySelector(".count").textContent = found;
    Object.assign(column.querySelector(".more"), { hidden: found <= most, textContent: `Show ${found - most} more` });
    total += found;
  }
  byId("empty").hidden = total > 0;
}

byId("columns").addEventListener("click", ({ target }) => {
  if (!target.matches(".more")) return;
  const column = target.parentElement;
  const lastShown = [...column.querySelectorAll(".work:not([hidden]) a")].at(-1);
  unfolded.add(column.id);
  show();
  lastShown?.focus();
});
followControls(show);
