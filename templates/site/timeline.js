"use strict";
// Who held what: the filters, the chart and the tables, all drawn from the address.

const MOST_BARS = 600, PAGE_ROWS = 25, SHORTEST_RANGE = 10 * MINUTE;
const data = JSON.parse(byId("data").textContent);
const controls = byId("controls").elements;
const chart = byId("chart");

const actions = data.actions.map((action) => ({ ...action, at: Date.parse(action.at) }));
const claims = data.claims.map((held, number) => {
  const claim = { notes: [], ...held, number, from: Date.parse(held.from), to: Date.parse(held.to) };
  claim.isTakeover = Boolean(claim.taken_over_from) && !claim.is_passed;
  claim.story = `${claim.id}: ${holderOf(claim)}, from ${stamp(claim.from)}; ${endOf(claim)}`;
  return claim;
}).reverse();

function holderOf(claim) {
  const from = claim.taken_over_from;
  if (claim.is_passed) return `${claim.agent}, passed on by ${claim.actor}`;
  return claim.agent + (claim.actor ? ` (run by ${claim.actor})` : "") + (from ? `, took it over from ${from}` : "");
}

function endOf(claim) {
  const after = `after ${span(claim.to - claim.from)}`;
  switch (claim.ending) {
    case "live": return `held when this page was written, until ${stamp(claim.to)}`;
    case "forced": return `release forced by ${claim.ended_by} ${after}`;
    case "submitted": return `submitted for review ${after}`;
    case "replaced": return `passed on or replaced ${after}`;
    default: return `${claim.ending} ${after}`;
  }
}

// `rfc-1` is RFC-001.
const plainId = (id) => id.trim().toUpperCase().replace(/-0+(?=\d)/, "-");

function filtered() {
  const [agent, id, show] = ["agent", "id", "show"].map(address.get);
  const isWanted = (item, names) => (!agent || names.includes(agent)) && (!id || plainId(item.id ?? "") === plainId(id));
  const isShown = (claim) => !show || (show === "takeover" ? claim.isTakeover : claim.ending === show);
  return {
    claims: claims.filter((claim) => isShown(claim) && isWanted(claim, [claim.agent, claim.ended_by])),
    actions: actions.filter((action) => isWanted(action, [action.agent, action.actor])),
  };
}

// The range in the address, or else one that has all that passes the filters.
function rangeOf(found) {
  const times = [...found.claims.flatMap((claim) => [claim.from, claim.to]), ...found.actions.map((action) => action.at)];
  const first = times.reduce((a, b) => Math.min(a, b), times[0] ?? WRITTEN);
  const last = times.reduce((a, b) => Math.max(a, b), first);
  const margin = Math.max((last - first) / 100, SHORTEST_RANGE / 2);
  const [from, to] = ["from", "to"].map((key) => Date.parse(`${address.get(key)}Z`));
  return { from: from || first - margin, to: to || last + margin };
}

const inAddress = (time) => stamp(time).replace(" ", "T");
const timeOf = (time) => element("time", {}, stamp(time));

function nameOf(id) {
  const name = element("span", { className: "id" }, id ?? "");
  if (!Object.hasOwn(data.titles, id)) return name;
  const parts = [name, ` ${data.titles[id]}`];
  return data.has_pages ? element("a", { href: `artifacts/${id}.html` }, ...parts) : element("span", {}, ...parts);
}

function notesOf(claim) {
  const items = claim.notes.map(({ author, at, text }) =>
    element("li", {}, element("span", { className: "dim" }, `${author}, ${stamp(Date.parse(at))}: `), text));
  return items.length > 0 ? element("ul", { className: "notes" }, ...items) : null;
}

// One page of a table. The section's ID is also the address's key for the page.
function showTable(key, items, columns) {
  const pages = Math.ceil(items.length / PAGE_ROWS);
  const page = Math.min(Math.max(parseInt(address.get(key)) || 1, 1), pages);
  const rows = items.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map((item) =>
    element("tr", {}, ...Object.entries(columns).map(([heading, cellOf]) => {
      const cell = element("td", {}, cellOf(item));
      cell.dataset.heading = heading;
      return cell;
    })));
  const headings = Object.keys(columns).map((heading) => element("th", { scope: "col" }, heading));
  const turn = (label, to) => element("button", {
    id: `${key}-${label}`,
    disabled: to < 1 || to > pages,
    onclick() { change({ [key]: to }); byId(this.id).focus(); },
  }, label);
  byId(key).hidden = items.length === 0;
  byId(key).lastChild.replaceChildren(
    element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows)),
    element("div", { className: "buttons", hidden: pages < 2 }, turn("Newer", page - 1), turn("Older", page + 1), `Page ${page} of ${pages}`),
  );
}

function showChoice() {
  const chosen = address.get("claim");
  const bars = [...chart.querySelectorAll(".bar")];
  const stop = bars.find((bar) => bar.dataset.number === chosen) ?? bars[0];
  for (const bar of bars) {
    bar.ariaPressed = bar.dataset.number === chosen;
    bar.tabIndex = bar === stop ? 0 : -1;
  }
  const claim = claims.find((claim) => String(claim.number) === chosen);
  byId("details").hidden = !claim;
  if (!claim) return;
  const margin = Math.max(claim.to - claim.from, SHORTEST_RANGE);
  const zoom = () => change({ from: inAddress(claim.from - margin), to: inAddress(claim.to + margin) });
  const close = () => { choose(""); stop?.focus(); };
  const branch = claim.branch ? ` on the branch ${claim.branch}` : "";
  byId("details").replaceChildren(element("div", {},
    element("h2", {}, nameOf(claim.id)),
    element("p", {}, `Held by ${holderOf(claim)}.`),
    element("p", {}, `Claimed at ${stamp(claim.from)}${branch}; ${count(claim.renewals, "renewal")}; ${endOf(claim)}.`),
    notesOf(claim),
    element("p", { className: "buttons" }, element("button", { onclick: zoom }, "Zoom to it"), element("button", { onclick: close }, "Close")),
  ));
}

function whyEmpty(range) {
  if (claims.length === 0) return "Nobody has claimed anything yet. Take work with “forgeplan next”, and write this page again.";
  if (range.from >= range.to) return "From is not before To. Change one of them, or press Reset.";
  return "No claim matches. Widen the dates, change a filter, or press Reset.";
}

function show() {
  const found = filtered();
  const range = rangeOf(found);
  for (const key of ["agent", "id", "show", "lanes"]) setControl(controls[key], address.get(key));
  for (const key of ["from", "to"]) setControl(controls[key], inAddress(range[key]));

  const shown = found.claims.filter((claim) => range.from < range.to && claim.to >= range.from && claim.from <= range.to);
  const takeovers = count(shown.filter((claim) => claim.isTakeover).length, "takeover");
  const forced = count(shown.filter((claim) => claim.ending === "forced").length, "forced release");
  const cut = shown.length > MOST_BARS ? ` The chart has the latest ${MOST_BARS}; zoom in or filter to see the others.` : "";
  byId("count").textContent = `${count(shown.length, "claim")}, with ${takeovers} and ${forced}.${cut}`;
  byId("empty").textContent = whyEmpty(range);
  byId("empty").hidden = shown.length > 0;
  byId("drawing").hidden = shown.length === 0;

  const labels = [(claim) => claim.agent, (claim) => claim.id];
  if (address.get("lanes") === "artifact") labels.reverse();
  if (shown.length > 0) drawChart(chart, shown.slice(0, MOST_BARS), range, ...labels);
  else chart.replaceChildren();
  showChoice();
  showTable("claims", shown, {
    From: (claim) => timeOf(claim.from),
    Artifact: (claim) => nameOf(claim.id),
    Holder: holderOf,
    End: endOf,
    Notes: notesOf,
  });
  showTable("actions", found.actions.filter(({ at }) => at >= range.from && at <= range.to), {
    Time: (action) => timeOf(action.at),
    Action: (action) => action.action.replace("_", " "),
    Artifact: (action) => element("span", { className: "id" }, action.id ?? ""),
    Who: (action) => action.agent + (action.actor ? ` (run by ${action.actor})` : ""),
    Detail: (action) => action.detail || null,
  });
}

function change(changes) {
  address.set({ claims: "", actions: "", ...changes });
  show();
}

function choose(number) {
  address.set({ claim: number }, { isStep: false });
  showChoice();
}

// Moves the range by a share of its length, and scales it about its middle.
function move(share, scale) {
  const { from, to } = rangeOf(filtered());
  const middle = (from + to) / 2 + (to - from) * share;
  const half = Math.min(Math.max((to - from) * scale, SHORTEST_RANGE), 3650 * DAY) / 2;
  change({ from: inAddress(middle - half), to: inAddress(middle + half) });
}

const agents = new Set([...claims, ...actions].map((item) => item.agent));
for (const agent of [...agents].sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
  controls.agent.append(new Option(agent, agent));
}
byId("controls").onsubmit = (event) => event.preventDefault();
byId("controls").onchange = ({ target }) => {
  // A date that is half typed is empty, and must not be written over.
  if (!target.validity.badInput) change({ [target.name]: target.value, claim: "" });
};
byId("earlier").onclick = () => move(-0.5, 1);
byId("later").onclick = () => move(0.5, 1);
byId("zoom-in").onclick = () => move(0, 0.5);
byId("zoom-out").onclick = () => move(0, 2);
byId("reset").onclick = () => change({ agent: "", id: "", show: "", from: "", to: "", claim: "" });
chart.onclick = ({ target }) => choose(target.closest(".bar")?.dataset.number ?? "");
chart.onkeydown = (event) => {
  const bar = barAfterKey(chart, event.target, event.key);
  if (event.key === "Escape") choose("");
  if (!bar) return;
  event.preventDefault();
  choose(bar.dataset.number);
  bar.focus();
};

// A phone also resizes when its address bar slides away, which changes nothing here.
let drawnWidth = innerWidth;
addEventListener("resize", () => {
  if (innerWidth !== drawnWidth) show();
  drawnWidth = innerWidth;
});
addEventListener("hashchange", show);
addEventListener("pageshow", show);
